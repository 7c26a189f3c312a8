"""Which clusters are tracks: admit them, follow them, merge them and let them go."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, count

import numpy as np

from rtstf.engine.frontend.selection import Selection
from rtstf.engine.localise.tdoa import Tdoa
from rtstf.engine.snapshot import NO_COLUMN, SPARE_TRACKS, Label, Motion, Snapshot
from rtstf.engine.track.clusters import FREE, HELD, KEPT, Clusters, associate, distance
from rtstf.engine.tuning import Tuning


@dataclass
class Track:
    key: int
    cluster: int
    reference: int  # a microphone
    since: float  # when it last became a spare
    column: int = NO_COLUMN
    proven: bool = False
    steps: int = 0
    counted_steps: int = 0  # of its cluster, at the last review
    pace: float = 0.0  # recent steps
    voice: float = 0.0  # recent evidence that it is one
    loudness: float = 0.0  # the recent energy of its voiced frames
    spoke: float = -math.inf  # when its voice last led the mixture


class Tracker:
    def __init__(self, selection: Selection, tuning: Tuning) -> None:
        self.clusters, self.selection, self.tuning = Clusters(len(selection), tuning), selection, tuning
        self.tracks: list[Track] = []
        self.claimed = 0  # columns
        self._keys = count()
        self._common: int | None = None  # the microphone at which tracks are heard, unless they have their own
        self._reviewed = 0.0

    def snapshot(self) -> Snapshot:
        clusters, lately = self.clusters, self._reviewed - self.tuning.absent_s
        rows = [track.cluster for track in self.tracks]
        labels = [Label(s.key, s.column, s.reference, self._presence(s), s.proven) for s in self.tracks]
        motion = [
            Motion(s.steps, s.column == NO_COLUMN or clusters.heard.item(s.cluster) > lately) for s in self.tracks
        ]
        return Snapshot(
            self.selection, tuple(labels), tuple(motion), clusters.delay.take(rows, 0), clusters.gain.take(rows, 0)
        )

    def references(self) -> set[int]:
        return {track.reference for track in self.tracks}

    def owned(self) -> set[int]:
        """The microphones that alone hear some track."""
        gains = abs(self.clusters.gain[[track.cluster for track in self.tracks]])
        return {self.selection.microphones[m] for m in np.nonzero(gains > self.tuning.alone)[1]}

    def vacant(self, track: Track) -> bool:
        """Whether it only keeps a column open, for whoever speaks next."""
        return not track.proven and not self.clusters.gain[track.cluster].any()

    def seat(self, delays_ms: Sequence[float], gains: Sequence[float], reference: int) -> None:
        """Give the next column to a cluster that is known from a profile."""
        self.clusters.keep(self.claimed, delays_ms, gains)
        self.tracks.append(Track(next(self._keys), self.claimed, reference, 0.0, column=self.claimed))
        self.claimed += 1

    def select(self, selection: Selection) -> None:
        slots, factors = selection.carried_from(self.selection)
        for cluster in self.clusters.unheard_by(slots[factors > 0]):
            if self.clusters.held[cluster] == FREE:
                self.clusters.release(cluster)
            for track in [s for s in self.tracks if s.cluster == cluster and s.column == NO_COLUMN]:
                self._drop(track)
        self.clusters, self.selection = self.clusters.reselected(slots, factors), selection
        for track in self.tracks:
            track.reference = self._reference(track.cluster, track.reference)

    def observe(self, estimate: Tdoa, now: float) -> bool:
        """Take in one of the localiser's estimates. Return whether the tracks changed."""
        cluster = associate(self.clusters, estimate, now)
        return cluster >= 0 and self._propose(cluster, now)

    def _propose(self, cluster: int, now: float) -> bool:
        """Consider a cluster that has gathered estimates."""
        clusters = self.clusters
        if clusters.held[cluster] == KEPT:  # its seat wakes
            clusters.held[cluster] = HELD
            return True
        others = [(distance(clusters, track.cluster, cluster), track) for track in self.tracks]
        for apart, track in sorted(others, key=lambda pair: pair[0]):
            reach = self.tuning.far if track.pace > self.tuning.walking_steps else self.tuning.near
            if apart < reach and clusters.heard[track.cluster] < min(clusters.born[cluster], now - self.tuning.pause_s):
                return self._move(track, cluster, apart)
            if apart < self.tuning.near:
                clusters.mass[cluster] *= 0.5
                return False
        return self._admit(cluster, now)

    def review(self, now: float) -> None:
        """Follow references and steps, and let go of spare tracks that have faded."""
        clusters, fading = self.clusters, math.exp((self._reviewed - now) / self.tuning.pace_s)
        self._reviewed = now
        self._merge_twins()
        for track in [track for track in self.tracks if not self.vacant(track)]:
            cluster = track.cluster
            if track.column == NO_COLUMN and clusters.mass.item(cluster) < self.tuning.drop_mass:
                self._drop(track)
                continue
            if (
                track.column != NO_COLUMN
                and not track.proven
                and clusters.evidence[cluster] > self.tuning.claim_evidence
            ):
                track.proven = True
            steps = clusters.steps.item(cluster) - track.counted_steps
            track.steps, track.counted_steps = track.steps + steps, track.counted_steps + steps
            track.pace = (
                track.pace * (fading if clusters.heard.item(cluster) > now - self.tuning.pause_s else 1.0) + steps
            )
            track.reference = self._reference(cluster, track.reference)

    def _presence(self, track: Track) -> float:
        if track.proven:
            return 1.0
        if track.column != NO_COLUMN:
            return 1.0 if self.clusters.mass[track.cluster] > self.tuning.trial_mass else self.tuning.asleep
        has_room = self.claimed < len(self.selection)
        return 1.0 if has_room or self._reviewed < track.since + self.tuning.trial_s else self.tuning.doubtful

    def _admit(self, cluster: int, now: float) -> bool:
        clusters = self.clusters
        if len(self.tracks) - self.claimed >= SPARE_TRACKS:
            spares = [track for track in self.tracks if track.column == NO_COLUMN]
            lightest = min(spares, key=lambda track: clusters.mass.item(track.cluster))
            if clusters.mass[lightest.cluster] > clusters.mass[cluster]:
                return False
            self._drop(lightest)
        clusters.held[cluster] = HELD
        reference = self._reference(cluster, self._common)
        self.tracks.append(Track(next(self._keys), cluster, reference, now, counted_steps=clusters.steps.item(cluster)))
        if self._common not in self.selection.microphones:
            self._common = reference
        return True

    def _move(self, track: Track, cluster: int, apart: float) -> bool:
        """The track went to another cluster while it paused."""
        clusters = self.clusters
        if track.proven and clusters.evidence[cluster] < self.tuning.move_evidence:
            return False
        clusters.release(track.cluster)
        clusters.held[cluster], track.cluster, track.counted_steps = HELD, cluster, clusters.steps.item(cluster)
        track.steps += round(math.sqrt(max(apart, 0) / self.tuning.step))
        return True

    def _merge_twins(self) -> None:
        """Of two tracks at one cluster, a spare, a walker or else the later one goes."""
        clusters = self.clusters
        for a, b in combinations(self.tracks, 2):
            if (
                distance(clusters, a.cluster, b.cluster) < self.tuning.twins
                and clusters.held[a.cluster] == clusters.held[b.cluster] == HELD
            ):
                twin = max(
                    a, b, key=lambda s: (s.column == NO_COLUMN, s.pace > 2 * self.tuning.walking_steps, s.column)
                )
                if twin.column == NO_COLUMN:
                    self._drop(twin)
                else:
                    twin.proven = False
                    clusters.keep(twin.cluster, clusters.delay[twin.cluster].tolist(), [0.0] * len(self.selection))
                return

    def _drop(self, track: Track) -> None:
        self.tracks.remove(track)
        self.clusters.release(track.cluster)

    def _reference(self, cluster: int, preferred: int | None) -> int:
        """Keep the preferred microphone, unless it is gone or another is much stronger."""
        microphones, clusters = self.selection.microphones, self.clusters
        slots = zip(clusters.gain[cluster].tolist(), clusters.unsure[cluster].tolist(), strict=True)
        gains = [0.0 if unsure else abs(gain) for gain, unsure in slots]
        enough = max(gains) / self.tuning.own_microphone
        if preferred is not None and preferred in microphones and gains[microphones.index(preferred)] >= enough:
            return preferred
        strong = [m for m, gain in enumerate(gains) if gain >= enough]
        return microphones[max(strong, key=lambda m: gains[m] / self.selection.trims[m])]
