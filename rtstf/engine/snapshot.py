"""What the tracker tells the other stages."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rtstf.engine.frontend.selection import Selection
from rtstf.engine.voices import Voice
from rtstf.limits import MAX_SOURCES

BACKGROUND = -1  # its key, beside those of the tracks
MOST_TRACKS = 2 * MAX_SOURCES
REVIEW_S = 0.125  # between snapshots, when nothing happens


class Label(NamedTuple):
    """A track. A spare one, with no voice, is modelled all the same, to keep it out of the others."""

    key: int  # the same for as long as it is the same track
    voice: Voice | None
    reference: int  # the microphone, from 0, at which it is heard
    presence: float  # a factor on its prior. At 0 it sleeps: it is remembered, and takes no part in any frame
    settled: bool  # whether its voice is more than provisional
    proven: bool  # whether it is settled, or has speech from its direction: the other classes must then make room


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The tracks, with their signatures in the slots of `selection`."""

    selection: Selection
    labels: tuple[Label, ...]
    steps: tuple[int, ...]  # how often each has moved
    delay: NDArray[np.float32]  # (tracks, slots) in ms
    gain: NDArray[np.float32]  # (tracks, slots), of unit length

    @classmethod
    def nobody(cls, selection: Selection) -> Self:
        empty = np.zeros((0, len(selection)), np.float32)
        return cls(selection, (), (), empty, empty)

    def first_tracks(self) -> dict[Voice, int]:
        """For each voice, the index of the oldest of its tracks."""
        oldest_last = sorted(enumerate(self.labels), key=lambda pair: -pair[1].key)
        return {label.voice: n for n, label in oldest_last if label.voice and label.settled}

    def take(self, order: list[int]) -> Self:
        labels, steps = tuple([self.labels[n] for n in order]), tuple([self.steps[n] for n in order])
        return type(self)(self.selection, labels, steps, self.delay.take(order, 0), self.gain.take(order, 0))

    def reselected(self, selection: Selection) -> Self:
        if selection == self.selection:
            return self
        slots, factors = selection.carried_from(self.selection)
        gain = (self.gain[:, slots] * factors).astype(np.float32)
        gain /= np.linalg.norm(gain, axis=1, keepdims=True) + 1e-20
        microphones = selection.microphones
        labels = tuple(
            label if label.reference in microphones else label._replace(reference=microphones[row.argmax()])
            for label, row in zip(self.labels, abs(gain), strict=True)
        )
        return replace(self, selection=selection, labels=labels, delay=self.delay[:, slots], gain=gain)
