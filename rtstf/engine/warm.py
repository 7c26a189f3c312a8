"""What the engine has learned of a room, and can start from."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtstf.engine.frontend.selection import Selection


class KnownSource(NamedTuple):
    reference: int  # the microphone, from 0, at which it is heard
    delays_ms: tuple[float, ...]  # one a slot
    gains: tuple[float, ...]
    statistics: NDArray[np.float32]  # (bins, slots²), or empty


class Room(NamedTuple):
    selection: Selection
    bin_hz: float
    seats: tuple[KnownSource, ...]  # in the order of their outputs
