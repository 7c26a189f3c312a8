"""What the tracker tells the other stages."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rtstf.engine.frontend.selection import Selection

NO_COLUMN = -1
SPARE_TRACKS = 2  # with no column: newcomers on trial, noises, and talkers beyond the number asked for
REVIEW_S = 0.125  # between snapshots, when nothing happens


class Label(NamedTuple):
    """A track. A spare one, with no column, is modelled all the same, to keep it out of the others."""

    key: int  # the same for as long as it is the same source
    column: int
    reference: int  # the microphone, from 0, at which its output is heard
    presence: float  # a factor on its prior
    proven: bool  # surely a talker


class Motion(NamedTuple):
    steps: int  # how often the source has moved
    learning: bool


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The tracks, with their signatures in the slots of `selection`."""

    selection: Selection
    labels: tuple[Label, ...]
    motion: tuple[Motion, ...]
    delay: NDArray[np.float32]  # (sources, slots) in ms
    gain: NDArray[np.float32]  # (sources, slots), of unit length

    @classmethod
    def nobody(cls, selection: Selection) -> Self:
        empty = np.zeros((0, len(selection)), np.float32)
        return cls(selection, (), (), empty, empty)

    def by_column(self) -> list[int]:
        """The index of the label in each column that has been claimed."""
        claimed = [n for n, label in enumerate(self.labels) if label.column != NO_COLUMN]
        return sorted(claimed, key=lambda n: self.labels[n].column)

    def reselected(self, selection: Selection) -> Self:
        if selection == self.selection:
            return self
        slots, factors = selection.carried_from(self.selection)
        gain = (self.gain[:, slots] * factors).astype(np.float32)
        gain /= np.linalg.norm(gain, axis=1, keepdims=True) + 1e-20
        labels = tuple(
            label
            if label.reference in selection.microphones
            else label._replace(reference=selection.microphones[row.argmax()])
            for label, row in zip(self.labels, abs(gain), strict=True)
        )
        return replace(self, selection=selection, labels=labels, delay=self.delay[:, slots], gain=gain)


class Entry(NamedTuple):
    time: float
    tracks: Snapshot
