"""Who is a talker, and where the speech of every other class goes.

A talker's tracks always feed that talker's voice. Speech in any other class opens a provisional voice at once, which is
later confirmed as a new talker, or closed and left to the talker whose speech it most likely was.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations

from rtstf.engine.config import Config
from rtstf.engine.snapshot import BACKGROUND, Label
from rtstf.engine.track.register import Register
from rtstf.engine.track.strays import Likeness, gather_strays
from rtstf.engine.track.tracks import Track, Tracker
from rtstf.engine.tuning import Tuning
from rtstf.engine.voices import Verdict, Voice
from rtstf.engine.warm import KnownSource


@dataclass
class Case:
    """What is known of a class that is no talker's."""

    conviction: float = 0.0  # recent seconds in which it was a person whom no other class held
    noise_s: float = 0.0  # and in which it held other sound
    opened: float = math.inf  # when its provisional voice was
    speech_s: float = 0.0  # since then,
    company: defaultdict[Voice, float] = field(default_factory=lambda: defaultdict(float))  # and how long with whom
    routed: float = -math.inf  # until when its sound goes to that voice


class Census:
    def __init__(self, tracker: Tracker, config: Config, step_s: float, tuning: Tuning) -> None:
        self._register = Register(config.columns)
        self.voices, self.talkers = self._register.voices, self._register.talkers
        self.searching = False  # whether the background or a noise holds speech, whose direction is yet to be found
        self._tracker, self._config, self._step_s, self._tuning = tracker, config, step_s, tuning
        self._cases: defaultdict[int, Case] = defaultdict(Case)
        self._same: defaultdict[tuple[int, int], float] = defaultdict(float)  # evidence, by two keys, the lower first
        self._routes: dict[int, Voice | None] = {}
        self._background = Track(BACKGROUND, BACKGROUND, tracker.common, -math.inf)
        self._adrift: Voice | None = None  # a talker whose direction was never found
        self._changed = False

    def seat(self, source: KnownSource) -> None:
        """Add a talker who is known from a profile."""
        if voice := self._register.open(source.reference):
            self._register.confirm(voice)
            self._tracker.seat(source.delays_ms, source.gains, voice)

    def routes(self, awake: Sequence[Label]) -> list[Voice | None]:
        """The voice that each class is added to, the background first."""
        routes = self._routes
        return [routes.get(BACKGROUND), *[routes.get(label.key, label.voice) for label in awake]]

    def leader(self) -> Voice | None:
        """Who is speaking most."""
        leader = max((v for v in self.voices if v.kind != "sound"), key=lambda voice: voice.loudness, default=None)
        return leader if leader and leader.loudness > self._tuning.least_lead else None

    def hear(self, awake: Sequence[Label], verdicts: Sequence[Verdict], likeness: Likeness, now: float) -> bool:
        """Take in a verdict on each class, the background's first. Return whether the tracks changed."""
        tuning, self._changed, self.searching = self._tuning, False, False
        tracks = [self._background, *[self._tracker.tracks[label.key] for label in awake]]
        rate, speaking = self._step_s / tuning.lead_memory_s, []
        for voice in self.voices:
            voice.activity, voice.loudness = 0.0, voice.loudness * (1 - rate)
        for k, (track, verdict) in enumerate(zip(tracks, verdicts, strict=True)):
            if verdict.speech > tuning.maybe_speech:
                track.spoke = now
                speaking.append(k)
            if (own := track.voice) and own.kind != "sound":
                own.activity = max(own.activity, verdict.speech)
                own.loudness += rate * verdict.speech * verdict.share
        for one, other in combinations(speaking, 2):
            distinct = (
                tracks[one].settled
                and tracks[other].settled
                and verdicts[one].shared + verdicts[other].shared < tuning.maybe_shared
            )
            if one and not distinct and tracks[one].voice is not tracks[other].voice:
                self._compare(tracks[one], tracks[other], verdicts[one], verdicts[other], likeness(one, other))
        routes = [
            track.voice if track.talks else self._examine(track, verdict, now)
            for track, verdict in zip(tracks, verdicts, strict=True)
        ]
        gather_strays(routes, verdicts, likeness, tuning)
        self._routes = {track.key: route for track, route in zip(tracks, routes, strict=True)}
        return self._changed

    def review(self) -> None:
        """Forget the tracks that have gone, and hear each voice where its oldest track is heard."""
        tracks, common = self._tracker.tracks, self._tracker.common
        for key in self._cases.keys() - tracks.keys() - {BACKGROUND}:
            del self._cases[key]
        for pair in [pair for pair in self._same if pair[0] not in tracks or pair[1] not in tracks]:
            del self._same[pair]
        self._background.reference = common
        fed = {track.voice: track.reference for track in reversed([*tracks.values(), self._background])}
        for voice in list(self.voices):
            voice.reference = fed.get(voice, common)
            if voice not in fed and voice.kind != "talker":
                self._register.close(voice)

    def conclude(self) -> None:
        """The input has ended, and nothing more will be learned of the provisional voices."""
        for track in *self._tracker.tracks.values(), self._background:
            if track.voice and track.voice.kind == "provisional":
                self._decide(track, track.voice, math.inf)

    def _compare(self, one: Track, other: Track, first: Verdict, second: Verdict, likeness: float) -> None:
        """Two tracks that keep speaking the same words are one talker."""
        if not one.voice or not other.voice or "sound" in (one.voice.kind, other.voice.kind):
            return
        tuning, pair = self._tuning, (min(one.key, other.key), max(one.key, other.key))
        excess = likeness + tuning.alike_shared * min(first.shared, second.shared) - tuning.alike
        excess -= tuning.alike_apart * self._tracker.apart(one, other)
        needed = tuning.same_talkers_s if one.talks and other.talks else tuning.same_s
        self._same[pair] = max(self._same[pair] + self._step_s * first.speech * second.speech * excess, -needed)
        if self._same[pair] > needed:
            (keeper, kept), (leaver, track) = sorted(
                [(one.voice, one), (other.voice, other)],
                key=lambda pair: (
                    pair[0].talker or math.inf,
                    self._holds_noise(pair[1]),
                    -self._cases[pair[1].key].conviction,
                ),
            )
            case, own = self._cases[kept.key], self._cases[track.key]
            leaver.heir, case.conviction, own.conviction = keeper, max(case.conviction, own.conviction), 0.0
            self._hand_over(leaver, keeper if leaver.talker else None)

    def _examine(self, track: Track, verdict: Verdict, now: float) -> Voice | None:
        """Weigh a class that is no talker's, and return where its sound goes."""
        if track is self._background and not track.voice and verdict.speech < self._tuning.search_speech:
            self._cases.pop(BACKGROUND, None)
            return None
        tuning, case, step, (speech, person, _, shared, share) = (
            self._tuning,
            self._cases[track.key],
            self._step_s,
            verdict,
        )
        evidence = speech * max(0.0, person - tuning.likely_person) / (1 - tuning.likely_person)
        if evidence:  # it counts for less if the same person is in the class of a talker, or of a surer candidate
            surer = (
                other.voice
                for other in self._tracker.tracks.values()
                if other.talks or self._cases[other.key].conviction > case.conviction
            )
            evidence *= 1 - shared * max((voice.activity for voice in surer if voice), default=0.0)
        case.conviction += step * (evidence - case.conviction / tuning.conviction_memory_s)
        case.noise_s += step * (share * (1 - verdict.human) * (1 - person) - case.noise_s / tuning.noise_memory_s)
        track.share += (share * (1 - verdict.human) - track.share) * step / tuning.sound_memory_s
        if track is not self._background:
            heard = self._tracker.clusters.heard.item(track.cluster) > now - 2 * step
            track.voiced_s += step * (heard * (2 * verdict.human - 1) - track.voiced_s / tuning.noise_memory_s)
        self.searching |= speech > tuning.search_speech and self._holds_noise(track)
        if track.voice and track.voice.kind == "closed":
            track.voice, self._changed = None, True
        if (voice := track.voice) and voice.kind == "sound":
            voice.activity, voice.loudness = (
                max(voice.activity, share > tuning.sound_share),
                max(voice.loudness, track.share),
            )
            if case.conviction < tuning.conviction_s:
                return voice
            self._hand_over(voice, None)
        if speech > tuning.speech and (person > tuning.maybe_person or not self._overshadowed(track, speech)):
            case.routed = now + (tuning.provisional_gap_s if person > tuning.likely_person else tuning.rescue_s)
            if not track.voice:
                track.voice, self._changed = self._register.open(track.reference), True
                case.opened, case.speech_s = now, 0.0
                case.company.clear()
        if voice := track.voice:
            self._follow(track, voice, speech, now)
        elif self._config.told and track.share > tuning.sound_share and track is not self._background:
            sounds = (other for other in self._tracker.tracks.values() if other.settled and not other.talks)
            twin = next(
                (other.voice for other in sounds if self._tracker.apart(track, other) < tuning.same_sound), None
            )
            track.voice = twin or self._register.open_sound(track.reference, track.share, tuning.louder)
            self._changed |= bool(track.voice)
        return track.voice if track.settled or now < case.routed else None

    def _overshadowed(self, track: Track, speech: float) -> bool:
        return any(
            voice.activity > speech for voice in self.voices if voice is not track.voice and voice.kind != "sound"
        )

    def _holds_noise(self, track: Track) -> bool:
        return track is self._background or self._cases[track.key].noise_s > self._tuning.noise_s

    def _follow(self, track: Track, voice: Voice, speech: float, now: float) -> None:
        """Keep a provisional voice's likeliest owner up to date, and settle it when the time has come."""
        tuning, case = self._tuning, self._cases[track.key]
        if track.spoke == now:
            case.speech_s += self._step_s * speech
            for other in self.voices:
                if other.activity and other is not voice and other.kind != "sound":
                    case.company[other] += self._step_s * speech * other.activity
            voice.heir = self._likeliest(track, case)
        if now > min(track.spoke + tuning.provisional_gap_s, case.opened + tuning.provisional_s):
            self._decide(track, voice, now)
        elif case.conviction > tuning.conviction_s * self._doubt(track, now):
            self._settle(track, voice)

    def _decide(self, track: Track, voice: Voice, now: float) -> None:
        """Its speech is over, or has gone on for too long. With nobody to inherit it, less evidence will do."""
        case = self._cases[track.key]
        voice.heir = self._likeliest(track, case)
        needed = max(
            self._tuning.brief_conviction_s * self._doubt(track, min(now, track.spoke)),
            self._tuning.conviction_rate * min(case.speech_s, 2),
        )
        if not voice.heir:  # with `told`, its sound gets an output even if it is nobody's
            needed = self._tuning.brief_conviction_s if self._config.told else self._tuning.orphan_conviction_s
        if case.conviction > needed:
            self._settle(track, voice)
        else:
            self._hand_over(voice, None)

    def _doubt(self, track: Track, now: float) -> float:
        """How many times the usual conviction it takes to call this class a new talker."""
        tuning, tracker = self._tuning, self._tracker
        if track is self._background:
            return math.inf if self.talkers else tuning.noise_doubt
        doubts = [1.0, tuning.noise_doubt * self._holds_noise(track)]
        if rivals := [other for other in tracker.tracks.values() if other.talks]:
            nearest = min(rivals, key=lambda other: tracker.apart(track, other))
            if (closeness := 1 - tracker.apart(track, nearest) / tuning.clear) > 0:
                doubts.append(1 + (tuning.near_doubt - 1) * closeness)
                self._changed |= tracker.wake(nearest, now)  # so that the two compete for the speech
        if any(evidence > 0 for pair, evidence in self._same.items() if track.key in pair):
            doubts.append(tuning.alike_doubt)
        opened, evidence = self._cases[track.key].opened, tracker.clusters.evidence
        for other in tracker.tracks.values():  # its speech may have passed to a track with a better direction
            if other.voice and opened < other.born < track.spoke + tuning.rescue_s and other.spoke >= track.spoke:
                doubts.append(tuning.relay_doubt * (evidence.item(other.cluster) > evidence.item(track.cluster)))
        full = self._config.told and len(self.talkers) >= self._config.columns
        return max(doubts) * (tuning.doubt_when_full if full else 1.0)

    def _likeliest(self, track: Track, case: Case) -> Voice | None:
        """Whoever spoke along with it, or else the nearest talker, or else the last to speak."""
        company = {voice: time for voice, time in case.company.items() if voice.owner() not in (None, track.voice)}
        if company and max(company.values()) > self._tuning.least_company * case.speech_s:
            return max(company, key=company.__getitem__)
        others = [other for other in self._tracker.tracks.values() if other.talks]
        if others and track is not self._background:
            return min(others, key=lambda other: self._tracker.apart(track, other)).voice
        return max(self.talkers, key=lambda voice: voice.heard, default=None)

    def _settle(self, track: Track, voice: Voice) -> None:
        """It is a person: a talker who is known already, or a new one. A noise's class only lends itself to them."""
        case, known, self._changed = self._cases[track.key], self._known_talker(track), True
        if known or self._register.full:
            voice.heir = known or voice.heir
            self._hand_over(voice, voice.heir and voice.heir.owner())
        else:
            self._register.confirm(voice)
        if track is self._background or (self._holds_noise(track) and case.conviction < self._tuning.sure_conviction_s):
            self._adrift, track.voice, case.conviction = track.voice, None, 0.0
        elif known is self._adrift:
            self._adrift = None

    def _known_talker(self, track: Track) -> Voice | None:
        """One who has only leant aside, or who has had no track so far."""
        tracker, tuning = self._tracker, self._tuning
        for other in tracker.tracks.values() if track is not self._background else ():
            if other.talks and tracker.apart(track, other) < tuning.clear and tracker.angle(track, other) < tuning.lean:
                return other.voice
        return self._adrift

    def _hand_over(self, voice: Voice, successor: Voice | None) -> None:
        """Give a voice's tracks to another, or to nobody. A talker keeps their number all the same."""
        for track in *self._tracker.tracks.values(), self._background:
            if track.voice is voice:
                track.voice = successor
        if not voice.talker:
            self._register.close(voice)
        self._changed = True
