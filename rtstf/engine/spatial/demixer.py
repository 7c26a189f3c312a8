"""What the spatial model asks of a model of the mixing."""

from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from rtstf.engine.snapshot import Label, Snapshot


class Demixer(Protocol):
    """It works on one `Frame`, and so on one selection of microphones. The steps with a body are optional."""

    def demix(self) -> None:
        """Fill `frame.voices` from `frame.mixture`, `measure` them, and learn from the frame."""

    def by_class(self) -> list[NDArray[np.float32]]:
        """The arrays that outlast a frame and have a row for each class."""

    def move(self, tracks: Snapshot) -> None:
        """Take on new signatures."""

    def admit(self, k: int, label: Label, before: Label | None) -> None:
        """Prepare class k, whose rows are zero if it is new, and stale if it has slept."""

    def regroup(self) -> None:
        """Settle after the classes have changed."""

    def trust(self, weights: NDArray[np.float32]) -> None:
        """Weigh what each class learns from the next frames."""

    def gains(self, tracks: Snapshot) -> NDArray[np.float32]:
        """`(tracks, slots)`: the best estimate of each one's gains."""

    def statistics(self, k: int) -> NDArray[np.float32]:
        """`(bins, slots²)`: what a profile keeps of class k, beside its signature."""
        return np.zeros(0, np.float32)

    def recall(self, k: int, statistics: NDArray[np.float32], bin_hz: float) -> None:
        """The reverse of `statistics`."""

    def inherit(self, old: Self, slots: NDArray[np.intp], factors: NDArray[np.float64]) -> None:
        """Keep what can be kept of the same classes on other microphones, as `Selection.carried_from` relates them."""

    def passing(self) -> list[NDArray[Any]]:
        """The arrays that describe the last few frames, rather than the room."""
        return []

    def glimpse(self) -> NDArray[np.float32]:
        """What a later pass may `foresee` of this frame."""
        return np.zeros(0, np.float32)

    def foresee(self, glimpse: NDArray[np.float32]) -> None:
        """Before a frame, take in what an earlier pass saw of the one after it."""

    def settle(self) -> None:
        """Trust what has been learned for as long as the settings' memory."""
