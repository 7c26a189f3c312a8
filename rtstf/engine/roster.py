"""Which places are sources: admit them, follow them, merge them and let them go."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, count

import numpy as np

from rtstf.engine import tuning
from rtstf.engine.cast import NO_COLUMN, Cast, Progress, Role
from rtstf.engine.model import SPARE_CLASSES
from rtstf.engine.places import FREE, HELD, KEPT, Places, distance
from rtstf.engine.wiring import Wiring


@dataclass
class Source:
    key: int
    place: int
    reference: int  # a microphone
    since: float  # when it last became a spare
    column: int = NO_COLUMN
    proven: bool = False
    steps: int = 0
    counted_steps: int = 0  # of its place, at the last review
    pace: float = 0.0  # recent steps
    voice: float = 0.0  # recent evidence that it is one
    loudness: float = 0.0  # the recent energy of its voiced frames
    spoke: float = -math.inf  # when its voice last led the mixture


class Roster:
    def __init__(self, wiring: Wiring) -> None:
        self.places, self.wiring = Places(len(wiring)), wiring
        self.sources: list[Source] = []
        self.claimed = 0  # columns
        self._keys = count()
        self._common: int | None = None  # the microphone at which sources are heard, unless they have their own
        self._reviewed = 0.0

    def cast(self) -> Cast:
        places, lately = self.places, self._reviewed - tuning.ABSENT_S
        rows = [source.place for source in self.sources]
        roles = [Role(s.key, s.column, s.reference, self._presence(s), s.proven) for s in self.sources]
        progress = [
            Progress(s.steps, s.column == NO_COLUMN or places.heard.item(s.place) > lately) for s in self.sources
        ]
        return Cast(self.wiring, tuple(roles), tuple(progress), places.delay.take(rows, 0), places.gain.take(rows, 0))

    def owned(self) -> set[int]:
        """The microphones that alone hear some source."""
        gains = abs(self.places.gain[[source.place for source in self.sources]])
        return {self.wiring.microphones[m] for m in np.nonzero(gains > tuning.ALONE)[1]}

    def vacant(self, source: Source) -> bool:
        """Whether it only keeps a column open, for whoever speaks next."""
        return not source.proven and not self.places.gain[source.place].any()

    def seat(self, delays_ms: Sequence[float], gains: Sequence[float], reference: int) -> None:
        """Give the next column to a place that is known from a profile."""
        self.places.keep(self.claimed, delays_ms, gains)
        self.sources.append(Source(next(self._keys), self.claimed, reference, 0.0, column=self.claimed))
        self.claimed += 1

    def rewire(self, wiring: Wiring) -> None:
        slots, factors = wiring.carried_from(self.wiring)
        for place in self.places.unheard_by(slots[factors > 0]):
            if self.places.held[place] == FREE:
                self.places.release(place)
            for source in [s for s in self.sources if s.place == place and s.column == NO_COLUMN]:
                self._drop(source)
        self.places, self.wiring = self.places.rewired(slots, factors), wiring
        for source in self.sources:
            source.reference = self._reference(source.place, source.reference)

    def propose(self, place: int, now: float) -> bool:
        """Consider a place that has gathered votes. Return whether the cast changed."""
        places = self.places
        if places.held[place] == KEPT:  # its seat wakes
            places.held[place] = HELD
            return True
        others = [(distance(places, source.place, place), source) for source in self.sources]
        for apart, source in sorted(others, key=lambda pair: pair[0]):
            reach = tuning.FAR if source.pace > tuning.WALKING_STEPS else tuning.NEAR
            if apart < reach and places.heard[source.place] < min(places.born[place], now - tuning.PAUSE_S):
                return self._move(source, place, apart)
            if apart < tuning.NEAR:
                places.mass[place] *= 0.5
                return False
        return self._admit(place, now)

    def review(self, now: float) -> None:
        """Follow references and steps, and let go of spare sources that have faded."""
        places, fading = self.places, math.exp((self._reviewed - now) / tuning.PACE_S)
        self._reviewed = now
        self._merge_twins()
        for source in [source for source in self.sources if not self.vacant(source)]:
            place = source.place
            if source.column == NO_COLUMN and places.mass.item(place) < tuning.DROP_MASS:
                self._drop(source)
                continue
            if source.column != NO_COLUMN and not source.proven and places.proof[place] > tuning.CLAIM_PROOF:
                source.proven = True
            steps = places.steps.item(place) - source.counted_steps
            source.steps, source.counted_steps = source.steps + steps, source.counted_steps + steps
            source.pace = source.pace * (fading if places.heard.item(place) > now - tuning.PAUSE_S else 1.0) + steps
            source.reference = self._reference(place, source.reference)

    def _presence(self, source: Source) -> float:
        if source.proven:
            return 1.0
        if source.column != NO_COLUMN:
            return 1.0 if self.places.mass[source.place] > tuning.TRIAL_MASS else tuning.ASLEEP
        has_room = self.claimed < len(self.wiring)
        return 1.0 if has_room or self._reviewed < source.since + tuning.TRIAL_S else tuning.DOUBTFUL

    def _admit(self, place: int, now: float) -> bool:
        places = self.places
        if len(self.sources) - self.claimed >= SPARE_CLASSES:
            spares = [source for source in self.sources if source.column == NO_COLUMN]
            lightest = min(spares, key=lambda source: places.mass.item(source.place))
            if places.mass[lightest.place] > places.mass[place]:
                return False
            self._drop(lightest)
        places.held[place] = HELD
        reference = self._reference(place, self._common)
        self.sources.append(Source(next(self._keys), place, reference, now, counted_steps=places.steps.item(place)))
        if self._common not in self.wiring.microphones:
            self._common = reference
        return True

    def _move(self, source: Source, place: int, apart: float) -> bool:
        """The source went to another place while it paused."""
        places = self.places
        if source.proven and places.proof[place] < tuning.MOVE_PROOF:
            return False
        places.release(source.place)
        places.held[place], source.place, source.counted_steps = HELD, place, places.steps.item(place)
        source.steps += round(math.sqrt(max(apart, 0) / tuning.STEP))
        return True

    def _merge_twins(self) -> None:
        """Of two sources at one place, a spare, a walker or else the later one goes."""
        places = self.places
        for a, b in combinations(self.sources, 2):
            if (
                distance(places, a.place, b.place) < tuning.TWINS
                and places.held[a.place] == places.held[b.place] == HELD
            ):
                twin = max(a, b, key=lambda s: (s.column == NO_COLUMN, s.pace > 2 * tuning.WALKING_STEPS, s.column))
                if twin.column == NO_COLUMN:
                    self._drop(twin)
                else:
                    twin.proven = False
                    places.keep(twin.place, places.delay[twin.place].tolist(), [0.0] * len(self.wiring))
                return

    def _drop(self, source: Source) -> None:
        self.sources.remove(source)
        self.places.release(source.place)

    def _reference(self, place: int, preferred: int | None) -> int:
        """Keep the preferred microphone, unless it is gone or another is much stronger."""
        microphones, places = self.wiring.microphones, self.places
        slots = zip(places.gain[place].tolist(), places.unsure[place].tolist(), strict=True)
        gains = [0.0 if unsure else abs(gain) for gain, unsure in slots]
        enough = max(gains) / tuning.OWN_MICROPHONE
        if preferred is not None and preferred in microphones and gains[microphones.index(preferred)] >= enough:
            return preferred
        strong = [m for m, gain in enumerate(gains) if gain >= enough]
        return microphones[max(strong, key=lambda m: gains[m] / self.wiring.trims[m])]
