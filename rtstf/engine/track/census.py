"""Who is a talker, and where the speech of every other class goes.

A talker's tracks always feed that talker's voice. Speech in any other class opens a provisional voice at once, which is
later confirmed as a new talker, or closed and left to the talker whose speech it most likely was.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import combinations

from rtstf.engine.config import Config
from rtstf.engine.snapshot import Label
from rtstf.engine.track.tracks import Track, Tracker
from rtstf.engine.tuning import Tuning
from rtstf.engine.voices import RESIDUAL_ROW, Verdict, Voice
from rtstf.engine.warm import KnownSource
from rtstf.limits import MAX_SOURCES

BACKGROUND = -1  # its key, beside the tracks'


@dataclass
class Case:
    """What is known of a class that is no talker's."""

    conviction: float = 0.0  # recent seconds in which it was a person
    loudness: float = 0.0  # its recent share of the energy, when it was not speech
    noise_s: float = 0.0  # how long it has held such sound
    opened: float = math.inf  # when its provisional voice was
    spoke: float = -math.inf
    speech_s: float = 0.0  # since then,
    company: defaultdict[Voice, float] = field(default_factory=lambda: defaultdict(float))  # and how long with whom
    routed: float = -math.inf  # until when its sound goes to that voice


class Census:
    def __init__(self, tracker: Tracker, config: Config, step_s: float, tuning: Tuning) -> None:
        self.voices: list[Voice] = []  # those that are open, in the order opened
        self.talkers: list[Voice] = []
        self._tracker, self._config, self._step_s, self._tuning = tracker, config, step_s, tuning
        self._free_rows = list(range(RESIDUAL_ROW))
        self._cases: defaultdict[int, Case] = defaultdict(Case)
        self._same: defaultdict[tuple[int, int], float] = defaultdict(float)  # by two keys, the lower first
        self._background = Track(BACKGROUND, BACKGROUND, tracker.common, -math.inf)
        self._adrift: Voice | None = None  # a talker whose direction was never found
        self._changed = False
        self._routes: dict[int, Voice | None] = {}
        self.searching = False

    def seat(self, source: KnownSource) -> None:
        """Add a talker who is known from a profile."""
        voice = self._open(source.reference)
        self._confirm(voice)
        self._tracker.seat(source.delays_ms, source.gains, voice)

    def routes(self, awake: Sequence[Label]) -> list[Voice | None]:
        """The voice that each class is added to, the background first."""
        routes = self._routes
        return [routes.get(BACKGROUND), *[routes.get(label.key, label.voice) for label in awake]]

    def leader(self) -> Voice | None:
        """Who is speaking most."""
        leader = max((v for v in self.voices if v.kind != "sound"), key=lambda voice: voice.loudness, default=None)
        return leader if leader and leader.loudness > self._tuning.least_lead else None

    def hear(
        self, awake: Sequence[Label], verdicts: Sequence[Verdict], likeness: Callable[[int, int], float], now: float
    ) -> bool:
        """Take in a verdict on each class, the background's first. Return whether the tracks changed."""
        tuning, self._changed = self._tuning, False
        tracks = [self._background, *[self._tracker.tracks[label.key] for label in awake]]
        fading = 1 - self._step_s / tuning.lead_memory_s
        for voice in self.voices:
            voice.activity = 0.0
            if voice.kind != "sound":
                voice.loudness *= fading
        for track, (speech, _, share) in zip(tracks, verdicts, strict=True):
            if speech > tuning.maybe_speech:
                track.spoke = now
            if (own := track.voice) and own.kind != "sound":
                own.activity = max(own.activity, speech)
                own.loudness += (1 - fading) * speech * share
        speaking = [k for k, track in enumerate(tracks) if k and track.spoke == now and track.voice]
        for one, other in combinations(speaking, 2):
            if tracks[one].voice is not tracks[other].voice:
                self._compare(tracks[one], tracks[other], likeness(one, other), verdicts[one][0] * verdicts[other][0])
        self.searching = False
        for track, verdict in zip(tracks, verdicts, strict=True):
            if not track.talks:
                self._examine(track, *verdict, now)
        self._routes = {
            track.key: track.voice if track.settled or now < self._cases[track.key].routed else None for track in tracks
        }
        return self._changed

    def review(self) -> None:
        """Forget the tracks that have gone, and hear each voice where its oldest track is heard."""
        tracks = self._tracker.tracks
        for key in self._cases.keys() - tracks.keys() - {BACKGROUND}:
            del self._cases[key]
        for pair in [pair for pair in self._same if pair[0] not in tracks or pair[1] not in tracks]:
            del self._same[pair]
        self._background.reference = self._tracker.common
        fed = {track.voice: track.reference for track in reversed([*tracks.values(), self._background])}
        for voice in list(self.voices):
            voice.reference = fed.get(voice, self._tracker.common)
            if voice not in fed and voice.kind != "talker":
                self._close(voice)

    def conclude(self) -> None:
        """The input has ended, and nothing more will be learned of the provisional voices."""
        for track in *self._tracker.tracks.values(), self._background:
            if track.voice and track.voice.kind == "provisional":
                self._decide(track, track.voice)

    def _compare(self, one: Track, other: Track, likeness: float, weight: float) -> None:
        """Two tracks that keep speaking the same words are one talker."""
        tuning, pair = self._tuning, (min(one.key, other.key), max(one.key, other.key))
        if not one.voice or not other.voice or "sound" in (one.voice.kind, other.voice.kind):
            return
        excess = likeness - tuning.alike - tuning.alike_apart * self._tracker.apart(one, other)
        needed = tuning.same_talkers_s if one.talks and other.talks else tuning.same_s
        self._same[pair] = max(self._same[pair] + self._step_s * weight * excess, -needed)
        if self._same[pair] > needed:
            first, second = sorted((one, other), key=lambda t: (t.voice.talker or math.inf, -self._cases[t.key].conviction))
            keeper, leaver = first.voice, second.voice
            tie = second.talks or (first.talks and self._cases[second.key].noise_s < tuning.x4)
            for track in self._tracker.tracks.values():
                if track.voice is leaver and tie:
                    track.voice = keeper
            leaver.heir, self._changed = keeper, True
            if not leaver.talker:
                self._close(leaver)
                self._cases[second.key].conviction = 0.0

    def _examine(self, track: Track, speech: float, person: float, share: float, now: float) -> None:
        tuning, case, voice, step = self._tuning, self._cases[track.key], track.voice, self._step_s
        evidence = speech * max(0.0, person - tuning.likely_person) / (1 - tuning.likely_person)
        case.conviction += step * (evidence - case.conviction / tuning.conviction_memory_s)
        case.loudness += (share * (1 - speech) - case.loudness) * step / tuning.sound_memory_s
        track.share = case.loudness
        case.noise_s += step * (share * (speech < tuning.maybe_speech and person < tuning.likely_person) - case.noise_s / 10)
        self.searching |= speech > tuning.search_speech and (track is self._background or case.noise_s > tuning.x4 / 2)
        if voice and voice.kind == "sound":
            voice.activity, voice.loudness = float(share > tuning.sound_share), case.loudness
            if case.conviction > tuning.conviction_s:
                self._close(voice)
                self._begin(track, case, now)
            return
        others = [other for other in self.voices if other is not voice and other.kind != "sound"]
        rival = max([other.activity for other in others], default=0.0)
        if speech > tuning.speech and (person > tuning.maybe_person or speech > rival):
            voice = voice or self._begin(track, case, now)
            case.routed = now + tuning.rescue_s
        if not voice:
            if self._config.told and case.loudness > tuning.sound_share and track is not self._background:
                self._give_sound(track)
            return
        if speech > tuning.maybe_speech:
            case.spoke, case.speech_s = now, case.speech_s + step * speech
            for other in others:
                case.company[other] += step * speech * other.activity
            voice.heir = self._likeliest(track, case)
            if person > tuning.likely_person:
                case.routed = now + tuning.provisional_gap_s
        if case.conviction > tuning.conviction_s * self._doubt(track, case, now):
            self._settle(track, voice)
        elif now > min(case.spoke + tuning.provisional_gap_s, case.opened + tuning.provisional_s):
            self._decide(track, voice)

    def _doubt(self, track: Track, case: Case, now: float) -> float:
        """How many times the usual conviction it takes to call this track a new talker."""
        tuning, tracker = self._tuning, self._tracker
        doubt = tuning.doubt_when_full if self._config.told and len(self.talkers) >= self._config.columns else 1
        if track is self._background:
            return doubt * (tuning.x5 if not self.talkers else math.inf)
        doubt *= 1 + min(case.noise_s / tuning.x4, 1) * (tuning.x5 - 1)
        if rivals := [other for other in tracker.tracks.values() if other.talks]:
            nearest = min(rivals, key=lambda other: tracker.apart(track, other))
            if (closeness := 1 - tracker.apart(track, nearest) / tuning.clear) > 0:
                doubt *= 1 + (tuning.near_doubt - 1) * closeness
                self._changed |= tracker.wake(nearest, now)
            if any(self._same.get((min(track.key, o.key), max(track.key, o.key)), 0) > 0 for o in rivals):
                doubt *= tuning.x6
        return doubt

    def _decide(self, track: Track, voice: Voice) -> None:
        """Its speech is over. If that was brief, it is a talker only if nobody else can have said it."""
        case, tuning = self._cases[track.key], self._tuning
        if case.conviction > tuning.x7 * self._doubt(track, case, case.spoke):
            self._settle(track, voice)
        else:
            self._close(voice)

    def _begin(self, track: Track, case: Case, now: float) -> Voice | None:
        if self._free_rows:
            track.voice = self._open(track.reference)
        case.opened, case.spoke, case.speech_s = now, now, 0.0
        case.company.clear()
        return track.voice

    def _likeliest(self, track: Track, case: Case) -> Voice | None:
        """Whoever spoke along with it, or else the nearest talker, or else the last to speak."""
        company = {voice: seconds for voice, seconds in case.company.items() if voice.owner() not in (None, track.voice)}
        if company and max(company.values()) > self._tuning.least_company * case.speech_s:
            return max(company, key=company.__getitem__)
        others = [other for other in self._tracker.tracks.values() if other.talks]
        if others and track is not self._background:
            return min(others, key=lambda other: self._tracker.apart(track, other)).voice
        return max(self.talkers, key=lambda voice: voice.heard, default=None)

    def _settle(self, track: Track, voice: Voice) -> None:
        """It is a person: one who has no track yet, or a new one if there is room."""
        adrift, self._adrift, self._changed = self._adrift, None, True
        if adrift or len(self.talkers) == MAX_SOURCES:
            voice.heir = adrift or voice.heir
            self._close(voice)
            track.voice = voice.owner()
        else:
            self._confirm(voice)
        case = self._cases[track.key]
        if track is self._background or (case.noise_s > self._tuning.x4 and case.conviction < self._tuning.x8):
            case.conviction = 0.0
            self._adrift, track.voice = track.voice, None

    def _give_sound(self, track: Track) -> None:
        """Outputs that no talker needs go to the strongest other sounds."""
        sounds = [voice for voice in self.voices if voice.kind == "sound"]
        if len(self.talkers) + len(sounds) >= self._config.columns:
            weakest = min(sounds, key=lambda voice: voice.loudness, default=None)
            if not weakest or self._cases[track.key].loudness < self._tuning.louder * weakest.loudness:
                return
            self._close(weakest)
        if self._free_rows:
            track.voice = self._open(track.reference)
            track.voice.kind, track.voice.loudness = "sound", self._cases[track.key].loudness

    def _open(self, reference: int) -> Voice:
        self.voices.append(voice := Voice(self._free_rows.pop(0), reference, "provisional"))
        self._changed = True
        return voice

    def _confirm(self, voice: Voice) -> None:
        self.talkers.append(voice)
        voice.kind, voice.talker, voice.heir, self._changed = "talker", len(self.talkers), None, True
        sounds = [other for other in self.voices if other.kind == "sound"]
        if sounds and len(self.talkers) + len(sounds) > self._config.columns:
            self._close(min(sounds, key=lambda other: other.loudness))

    def _close(self, voice: Voice) -> None:
        """Its row goes to the back of the queue, and so has long been silent when it is next used."""
        self.voices.remove(voice)
        self._free_rows.append(voice.row)
        if voice.heir and voice.heir.owner() is voice:
            voice.heir = None
        voice.kind, self._changed = "closed", True
        for track in *self._tracker.tracks.values(), self._background:
            if track.voice is voice:
                track.voice = None
