"""What the finder tells a model."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from rtstf.engine.wiring import Wiring

NO_COLUMN = -1


@dataclass(frozen=True)
class Role:
    """A source. One with no column is modelled all the same, to keep it out of the others."""

    key: int  # the same for as long as it is the same source
    column: int
    reference: int  # the microphone, from 0, at which its output is heard


@dataclass(frozen=True, eq=False)
class Cast:
    """The sources, with their signatures in the slots of `wiring`."""

    wiring: Wiring
    roles: tuple[Role, ...]
    delay: NDArray[np.float32]  # (sources, slots) in ms
    gain: NDArray[np.float32]  # (sources, slots), of unit length
    steps: list[int]  # how often each source has moved

    @classmethod
    def nobody(cls, wiring: Wiring) -> "Cast":
        empty = np.zeros((0, len(wiring)), np.float32)
        return cls(wiring, (), empty, empty, [])

    def rewired(self, wiring: Wiring) -> "Cast":
        if wiring == self.wiring:
            return self
        slots, factors = wiring.carried_from(self.wiring)
        gain = self.gain[:, slots] * factors
        gain /= np.linalg.norm(gain, axis=1, keepdims=True) + 1e-20
        roles = tuple(
            role if role.reference in wiring.microphones else replace(role, reference=wiring.microphones[row.argmax()])
            for role, row in zip(self.roles, abs(gain), strict=True)
        )
        return Cast(wiring, roles, self.delay[:, slots], gain.astype(np.float32), self.steps)
