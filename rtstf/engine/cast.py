"""What the finder tells a model."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rtstf.engine.wiring import Wiring

NO_COLUMN = -1


class Role(NamedTuple):
    """A source. A spare one, with no column, is modelled all the same, to keep it out of the others."""

    key: int  # the same for as long as it is the same source
    column: int
    reference: int  # the microphone, from 0, at which its output is heard
    presence: float  # a factor on its prior
    proven: bool  # surely a talker


class Progress(NamedTuple):
    steps: int  # how often the source has moved
    learning: bool


@dataclass(frozen=True, eq=False)
class Cast:
    """The sources, with their signatures in the slots of `wiring`."""

    wiring: Wiring
    roles: tuple[Role, ...]
    progress: tuple[Progress, ...]
    delay: NDArray[np.float32]  # (sources, slots) in ms
    gain: NDArray[np.float32]  # (sources, slots), of unit length

    @classmethod
    def nobody(cls, wiring: Wiring) -> Self:
        empty = np.zeros((0, len(wiring)), np.float32)
        return cls(wiring, (), (), empty, empty)

    def by_column(self) -> list[int]:
        """The index of the role in each column that has been claimed."""
        claimed = [n for n, role in enumerate(self.roles) if role.column != NO_COLUMN]
        return sorted(claimed, key=lambda n: self.roles[n].column)

    def rewired(self, wiring: Wiring) -> Self:
        if wiring == self.wiring:
            return self
        slots, factors = wiring.carried_from(self.wiring)
        gain = (self.gain[:, slots] * factors).astype(np.float32)
        gain /= np.linalg.norm(gain, axis=1, keepdims=True) + 1e-20
        roles = tuple(
            role if role.reference in wiring.microphones else role._replace(reference=wiring.microphones[row.argmax()])
            for role, row in zip(self.roles, abs(gain), strict=True)
        )
        return replace(self, wiring=wiring, roles=roles, delay=self.delay[:, slots], gain=gain)
