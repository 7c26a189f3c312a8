"""Which clusters are tracks: admit them, follow them, let them sleep and wake, and let them go."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, permutations

import numpy as np

from rtstf.engine.frontend.selection import Selection
from rtstf.engine.localise.tdoa import Tdoa
from rtstf.engine.snapshot import MOST_TRACKS, REVIEW_S, Label, Snapshot
from rtstf.engine.track.clusters import PANNED_MS, Clusters, associate, distance
from rtstf.engine.tuning import Tuning
from rtstf.engine.voices import Voice


@dataclass(eq=False)
class Track:
    key: int
    cluster: int
    reference: int  # a microphone
    born: float
    voice: Voice | None = None
    awake: bool = True
    stirred: float = -math.inf  # when it last woke, or had onsets from its direction
    spoke: float = -math.inf  # when its class last held speech
    share: float = 0.0  # of the energy, lately, in sound that is not speech
    voiced_s: float = 0.0  # how long it has lately held speech while its direction was heard
    surest: float = 0.0  # the most evidence that its cluster has had
    steps: int = 0
    counted_steps: int = 0  # of its cluster, at the last review
    pace: float = 0.0  # recent steps

    @property
    def settled(self) -> bool:
        return self.voice is not None and self.voice.kind != "provisional"

    @property
    def talks(self) -> bool:
        return self.voice is not None and self.voice.kind == "talker"


class Tracker:
    def __init__(self, selection: Selection, tuning: Tuning) -> None:
        self.clusters, self.selection, self._tuning = Clusters(len(selection), tuning), selection, tuning
        self.tracks: dict[int, Track] = {}  # by key
        self.common = selection.microphones[0]  # where tracks are heard, unless they have a microphone of their own
        self._keys = count()
        self._reviewed = 0.0

    def snapshot(self) -> Snapshot:
        clusters, tracks, tuning, now = self.clusters, self.tracks.values(), self._tuning, self._reviewed
        crowded = sum(track.awake and track.settled for track in tracks) >= len(self.selection)
        labels, rows = [], [track.cluster for track in tracks]
        for track in tracks:
            settled = track.settled
            proven = settled or track.voiced_s > tuning.proven_s
            doubtful = crowded and not track.voice and not proven and now > track.born + tuning.trial_s
            presence = tuning.doubtful if doubtful else float(track.awake)
            labels.append(Label(track.key, track.voice, track.reference, presence, settled, proven))
        delay, gain = clusters.delay.take(rows, 0), clusters.gain.take(rows, 0)
        return Snapshot(self.selection, tuple(labels), tuple([track.steps for track in tracks]), delay, gain)

    def references(self) -> set[int]:
        return {track.reference for track in self.tracks.values()}

    def owned(self) -> set[int]:
        """The microphones that alone hear some track."""
        gains = abs(self.clusters.gain[[track.cluster for track in self.tracks.values()]])
        return {self.selection.microphones[m] for m in np.nonzero(gains > self._tuning.alone)[1]}

    def apart(self, one: Track, other: Track) -> float:
        return distance(self.clusters, one.cluster, other.cluster)

    def angle(self, one: Track, other: Track) -> float:
        """The difference of two tracks' delays against their size: on a compact ring, the radians between them."""
        delays = self.clusters.delay[[one.cluster, other.cluster]]
        delays -= delays.mean(1, keepdims=True)
        sizes = np.linalg.norm([*delays, delays[0] - delays[1]], axis=1).tolist()
        return sizes[2] / max(sizes[:2]) if len(self.selection) > 2 and max(sizes[:2]) > PANNED_MS else math.inf

    def seat(self, delays_ms: Sequence[float], gains: Sequence[float], voice: Voice) -> None:
        """Add a track for a talker who is known from a profile. It starts awake, since speech may be under way."""
        key = next(self._keys)
        self.clusters.keep(key, delays_ms, gains)
        self.tracks[key] = Track(key, key, voice.reference, 0.0, voice, stirred=0.0, surest=self._tuning.move_evidence)

    def select(self, selection: Selection) -> None:
        slots, factors = selection.carried_from(self.selection)
        for cluster in self.clusters.unheard_by(slots[factors > 0]):
            if not self.clusters.held[cluster]:
                self.clusters.release(cluster)
            for track in [track for track in self.tracks.values() if track.cluster == cluster and not track.settled]:
                self._drop(track)
        self.clusters, self.selection = self.clusters.reselected(slots, factors), selection
        self.common = min(selection.microphones, key=lambda m: (selection.lag(m), m != self.common))
        for track in self.tracks.values():
            self._choose_reference(track)

    def observe(self, estimate: Tdoa, now: float, *, urgent: bool = False) -> bool:
        """Take in one of the localiser's estimates. Return whether the tracks changed.

        An `urgent` one may be of speech that has no track, and counts for more.
        """
        cluster, news = associate(self.clusters, estimate, now, urgent), False
        if self.clusters.roused:
            for track in self.tracks.values():
                if self.clusters.roused >> track.cluster & 1:
                    news |= self.wake(track, now)
        return (cluster >= 0 and self._propose(cluster, now)) or news

    def wake(self, track: Track, now: float) -> bool:
        """Return whether it was asleep."""
        asleep, track.awake, track.stirred = not track.awake, True, now
        return asleep

    def review(self, now: float) -> None:
        """Follow references and steps, put silent talkers to sleep, and let go of spare tracks that have faded."""
        clusters, tuning = self.clusters, self._tuning
        fading, self._reviewed = math.exp((self._reviewed - now) / tuning.pace_s), now
        awake = [track for track in self.tracks.values() if track.awake]
        for track in awake:
            cluster = track.cluster
            if not track.voice and self._weight(track) < tuning.drop_mass:
                self._drop(track)
                continue
            track.surest = max(track.surest, clusters.evidence.item(cluster))
            if track.talks:
                track.awake = now < max(track.spoke + tuning.sleep_s, track.stirred + tuning.stirred_s)
            clusters.wary[cluster] = track.talks and now > track.spoke + REVIEW_S
            steps = clusters.steps.item(cluster) - track.counted_steps
            track.steps, track.counted_steps = track.steps + steps, track.counted_steps + steps
            track.pace = track.pace * (fading if clusters.heard.item(cluster) > now - tuning.pause_s else 1.0) + steps
            self._choose_reference(track)
        self._drop_twin([track for track in awake if track.key in self.tracks])

    def _propose(self, cluster: int, now: float) -> bool:
        """Consider a cluster that has gathered estimates."""
        clusters, tuning = self.clusters, self._tuning
        others = [(distance(clusters, track.cluster, cluster), track) for track in self.tracks.values()]
        for apart, track in sorted(others, key=lambda pair: pair[0]):
            reach = tuning.far if track.pace > tuning.walking_steps else tuning.near
            if apart < reach and clusters.heard[track.cluster] < min(clusters.born[cluster], now - tuning.pause_s):
                return self.wake(track, now) | self._move(track, cluster, apart, now)
            if apart < tuning.near:
                clusters.mass[cluster] *= 0.5
                return self.wake(track, now)
        return self._admit(cluster, now)

    def _admit(self, cluster: int, now: float) -> bool:
        clusters = self.clusters
        spares = [track for track in self.tracks.values() if not track.voice]
        if len(spares) >= self._tuning.spares or len(self.tracks) == MOST_TRACKS:
            lightest = min(spares, key=self._weight, default=None)
            if not lightest or self._weight(lightest) > clusters.mass[cluster]:
                return False
            self._drop(lightest)
        clusters.held[cluster] = True
        heard = abs(clusters.gain[cluster]) / self.selection.trims  # a trim may hide that a microphone is their own
        if not self.tracks and heard.max() > self._tuning.own_microphone * np.median(heard):
            self.common = self.selection.microphones[heard.argmax()]
        track = Track(next(self._keys), cluster, self.common, now, counted_steps=clusters.steps.item(cluster))
        self._choose_reference(track)
        self.tracks[track.key] = track
        return True

    def _weight(self, track: Track) -> float:
        return self.clusters.mass.item(track.cluster) + self._tuning.share_mass * track.share**2

    def _move(self, track: Track, cluster: int, apart: float, now: float) -> bool:
        """The track went to another cluster while it paused."""
        clusters = self.clusters
        silent = track.talks and track.spoke < now - REVIEW_S  # so it is a noise that has turned up beside them
        if silent or (track.settled and clusters.evidence[cluster] < self._tuning.move_evidence):
            return False
        clusters.release(track.cluster)
        clusters.held[cluster], track.cluster, track.counted_steps = True, cluster, clusters.steps.item(cluster)
        track.steps += round(math.sqrt(max(apart, 0) / self._tuning.step))
        return True

    def _drop_twin(self, tracks: list[Track]) -> None:
        """Of two tracks that have drifted onto one position, a spare, a walker or else the later one goes."""
        for a, b in permutations(tracks, 2):
            if a.talks and not b.voice and self._is_truer(b, a):
                a.cluster, b.cluster, a.counted_steps, a.surest = b.cluster, a.cluster, b.counted_steps, b.surest
                self._drop(b)
                return
            two_people = a.talks and b.talks and a.voice is not b.voice  # whose words will tell if they are one
            if not two_people and self.apart(a, b) < self._tuning.twins:
                self._drop(max(a, b, key=lambda t: (not t.settled, t.pace > 2 * self._tuning.walking_steps, t.key)))
                return

    def _is_truer(self, spare: Track, talker: Track) -> bool:
        """Whether a spare track has the direction of a talker whose first estimates were poor."""
        tuning = self._tuning
        surer = spare.surest > tuning.truer * (talker.surest + 1) and spare.share < tuning.sound_share
        return surer and talker.spoke > self._reviewed - REVIEW_S and self.angle(spare, talker) < 2 * tuning.lean

    def _drop(self, track: Track) -> None:
        del self.tracks[track.key]
        self.clusters.release(track.cluster)

    def _choose_reference(self, track: Track) -> None:
        """Keep its microphone, unless that is gone or another is much stronger."""
        microphones, clusters = self.selection.microphones, self.clusters
        slots = zip(clusters.gain[track.cluster].tolist(), clusters.unsure[track.cluster].tolist(), strict=True)
        gains = [0.0 if unsure else abs(gain) for gain, unsure in slots]
        enough = max(gains) / self._tuning.own_microphone
        for preferred in track.reference, self.common:
            if (
                preferred in microphones
                and not self.selection.lag(preferred)
                and gains[microphones.index(preferred)] >= enough
            ):
                track.reference = preferred
                return
        strong = [m for m, gain in enumerate(gains) if gain >= enough]
        track.reference = microphones[max(strong, key=lambda m: gains[m] / self.selection.trims[m])]
