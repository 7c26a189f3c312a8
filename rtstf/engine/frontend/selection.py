"""Which microphones the model listens to, and at what gain."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

MOST_MICROPHONES = 8  # in the model, whose solves cost the cube of this and whose learning slows with its square


@dataclass(frozen=True)
class Selection:
    """Slot i of the model is `microphones[i]`, counted from 0, times `trims[i]`."""

    microphones: tuple[int, ...]
    trims: tuple[float, ...]
    lags: tuple[int, ...] = ()  # by how many samples each of all the microphones is late, if any is

    def __len__(self) -> int:
        return len(self.microphones)

    @cached_property
    def indices(self) -> NDArray[np.int64]:
        return np.array(self.microphones, np.int64)

    def covers(self, other: "Selection") -> bool:
        """Whether it has all the other's microphones, with the same lags."""
        return set(other.microphones) <= set(self.microphones) and other.lags == self.lags

    def lag(self, microphone: int) -> int:
        return self.lags[microphone] if self.lags else 0

    def carried_from(self, old: "Selection") -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """For each slot: its slot in `old`, and the factor by which its signal changes, which is 0 if it is new.

        One whose lag has changed counts as new.
        """
        slots = np.array([old.microphones.index(m) if m in old.microphones else 0 for m in self.microphones])
        kept = np.array([m in old.microphones and old.lag(m) == self.lag(m) for m in self.microphones])
        return slots, kept * np.array(self.trims) / np.array(old.trims)[slots]


def spread(microphones: list[int], count: int) -> list[int]:
    """Pick up to `count`, evenly."""
    count = min(count, len(microphones))
    return [microphones[n * len(microphones) // count] for n in range(count)]


def first_selection(count: int) -> Selection:
    microphones = tuple(spread(list(range(count)), MOST_MICROPHONES))
    return Selection(microphones, (1.0,) * len(microphones))
