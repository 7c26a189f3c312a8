"""Which places are sources, and which source has which output."""

import math
from dataclasses import dataclass
from itertools import count

import numpy as np

from rtstf.engine.cast import NO_COLUMN, Cast, Role
from rtstf.engine.model import SPARE_CLASSES
from rtstf.engine.places import Places, distance, rewired, settle
from rtstf.engine.tuning import Tuning
from rtstf.engine.wiring import Wiring
from rtstf.settings.schema import Settings

R = dict(own_microphone=1.78, loud_s=5.0, voice_s=2.0, pause_s=2.0, louder=2.0, much_louder=8.0, trial_s=1.0, drop=0.3, pace_s=4.0, walking=1.5, quiet=0.01, v0=0.3, unvoiced=0.0, told_unvoiced=0.05, evict=2.0, bp=2.0, floor=0.5)
TRACE=None

@dataclass
class Source:
    key: int
    place: int
    reference: int
    since: float
    column: int = NO_COLUMN
    loudness: float = 0.0  # mean energy over the last seconds
    voice: float = 0.0  # recent seconds in which it was both voiced and the loudest
    steps: int = 0
    counted_steps: int = 0  # of its place, at the last review
    pace: float = 0.0  # recent steps


class Roster:
    def __init__(self, settings: Settings, tuning: Tuning, wiring: Wiring) -> None:
        self.places, self.wiring = Places(tuning, len(wiring)), wiring
        self.sources: list[Source] = []
        self.claimed = 0  # columns
        self._tuning, self._columns, self._told = tuning, settings.columns, settings.sources is not None
        self._keys = count()
        self._common: int | None = None  # the microphone at which sources are heard, unless they have their own
        self._loudest = 0.0
        self._reviewed = 0.0

    def cast(self) -> Cast:
        rows, places = [source.place for source in self.sources], self.places
        roles = tuple([Role(source.key, source.column, source.reference) for source in self.sources])
        steps = [source.steps for source in self.sources]
        return Cast(self.wiring, roles, places.delay.take(rows, 0), places.gain.take(rows, 0), steps)

    def rewire(self, wiring: Wiring) -> None:
        self.places, self.wiring = rewired(self.places, *wiring.carried_from(self.wiring)), wiring
        for source in self.sources:
            source.reference = self._reference(source.place, source.reference)

    def propose(self, place: int, now: float) -> bool:
        """Consider a place that has gathered votes. Return whether the cast changed."""
        places, tuning = self.places, self._tuning
        for apart, _, source in sorted((distance(places, s.place, place), s.key, s) for s in self.sources):
            reach = tuning.far if source.pace > R["walking"] else tuning.near
            if apart < reach and places.heard[source.place] < places.born[place]:  # it went there in a pause
                if places.mass[place] < tuning.claim_mass and source.column != NO_COLUMN:
                    return False
                self._release(source.place)
                places.held[place], source.place, source.counted_steps = 1, place, int(places.steps[place])
                source.steps += round(math.sqrt(max(apart, 0) / tuning.moved))
                return True
            if apart < tuning.near:
                places.mass[place] *= 0.5
                return False
        spare = [source for source in self.sources if source.column == NO_COLUMN]
        if len(spare) >= SPARE_CLASSES:
            lightest = min(spare, key=lambda source: places.mass[source.place])
            if places.mass[lightest.place] > places.mass[place]:
                return False
            self._drop(lightest)
        self._add(place, now)
        return True

    def hear(self, levels: list[float], voicing, hop_s: float, now: float) -> bool:
        """Take in a frame's energies, the mixture's first. Return whether a source has claimed an output."""
        claims = False
        self._loudest = max(self._loudest * (1 - hop_s / 10), levels[0])
        for n, source in enumerate(self.sources):
            source.loudness += (levels[n + 1] - source.loudness) * hop_s / R["loud_s"]
            if source.column == NO_COLUMN:
                voiced, band = voicing(n + 1)
                if TRACE is not None: TRACE.append((now, source.key, voiced, band, levels[n+1]/(self._loudest+1e-30), self.places.mass[source.place]))
                heard = min(1.0, levels[n + 1] / (R["quiet"] * self._loudest + 1e-30))
                source.voice += hop_s * (heard * band**R["bp"] * (max(voiced - R["v0"], 0) + R["told_unvoiced" if self._told else "unvoiced"]) - source.voice / R["voice_s"])
                claims = self._claim(source, now) or claims
        return claims

    def review(self, now: float) -> None:
        """Follow references and steps, and let go of spare sources that have faded."""
        places, fading = self.places, math.exp((self._reviewed - now) / R["pace_s"])
        self._reviewed = now
        for source in list(self.sources):
            if source.column == NO_COLUMN and places.mass[source.place] < R["drop"] * self._tuning.class_mass:
                self._drop(source)
                continue
            steps = places.steps.item(source.place) - source.counted_steps
            source.steps, source.counted_steps = source.steps + steps, source.counted_steps + steps
            source.pace = source.pace * fading + steps
            source.reference = self._reference(source.place, source.reference)

    def seat(self, delay, gain, reference) -> None:
        """Give the next output to a place that is known from a profile."""
        place, places = self.claimed, self.places
        places.delay[place], places.gain[place], places.weight[place] = delay, gain, np.not_equal(gain, 0)
        places.mass[place], places.heard[place] = 1e-6, -math.inf
        settle(places, place)
        source = self._add(place, 0.0)
        source.column, source.reference = self.claimed, reference
        self.claimed += 1

    def _add(self, place: int, now: float) -> Source:
        self.places.held[place] = 1
        source = Source(next(self._keys), place, self._reference(place, self._common), now)
        source.counted_steps = int(self.places.steps[place])
        if self._common not in self.wiring.microphones:
            self._common = source.reference
        self.sources.append(source)
        return source

    def _drop(self, source: Source) -> None:
        self.sources.remove(source)
        self._release(source.place)

    def _release(self, place: int) -> None:
        self.places.held[place] = self.places.mass[place] = 0

    def _reference(self, place: int, preferred: int | None) -> int:
        gains, microphones = [abs(gain) for gain in self.places.gain[place].tolist()], self.wiring.microphones
        if preferred in microphones and max(gains) < R["own_microphone"] * gains[microphones.index(preferred)]:
            return preferred
        strong = [m for m, gain in enumerate(gains) if gain * R["own_microphone"] >= max(gains)]
        return microphones[max(strong, key=lambda m: gains[m] / self.wiring.trims[m])]

    def _claim(self, source: Source, now: float) -> bool:
        places, tuning = self.places, self._tuning
        proof = min(
            places.mass.item(source.place) / (tuning.told_mass if self._told else tuning.claim_mass),
            source.voice / tuning.claim_voice,
        )
        if proof < 1:
            return False
        holders = [other for other in self.sources if other.column != NO_COLUMN]
        if any(distance(places, other.place, source.place) < tuning.near for other in holders):
            return False
        if self.claimed < self._columns:
            source.column, self.claimed = self.claimed, self.claimed + 1
            return True
        louder = R["louder"] if now > source.since + R["trial_s"] else R["much_louder"]
        yielding = [
            other
            for other in holders
            if source.loudness > louder * other.loudness or (proof > R["evict"] and places.heard[other.place] < now - R["pause_s"])
        ]
        if not yielding:
            return False
        leaver = min(yielding, key=lambda other: places.heard[other.place])
        source.column, leaver.column, leaver.since, leaver.voice = leaver.column, NO_COLUMN, now, 0.0
        return True
