"""Whether a stream holds two different microphones, or is mono in disguise."""

import numpy as np
from numpy.typing import NDArray

from rtstf.errors import Error

DITHER = 4 / 32768  # full scale; the most by which two dithered 16-bit copies of one signal differ
COPY_RATIO = 1e-3  # of the peak; two real microphones never agree to 60 dB


class DistinctChannels:
    """Feed it blocks of the microphones until `certain`, or until they end; then call `check`."""

    def __init__(self, microphones: int) -> None:
        self._peak = np.zeros(microphones, np.float32)
        self._difference = np.zeros(microphones, np.float32)  # the largest, from the reference
        self._reference: int | None = None

    @property
    def heard(self) -> bool:
        """Whether anything but digital silence has arrived."""
        return self._reference is not None

    @property
    def certain(self) -> bool:
        """Whether two microphones differ so plainly that no later block can change the verdict."""
        return self._differ(DITHER)

    def feed(self, block: NDArray[np.float32]) -> None:
        """Take in `(frames, microphones)`, with full scale at 1."""
        if self.certain or not block.any():
            return
        rows = np.nan_to_num(np.array(block.T, order="C"), copy=False, posinf=0, neginf=0)
        self._peak = np.maximum(self._peak, np.abs(rows).max(axis=1))
        if self._reference is None and self._peak.any():
            self._reference = int(self._peak.argmax())
        if self._reference is not None:
            with np.errstate(over="ignore"):
                self._difference = np.maximum(self._difference, np.abs(rows - rows[self._reference]).max(axis=1))

    def check(self) -> None:
        """Refuse a stream in which all the microphones that were heard are one and the same. Silence passes."""
        if self.heard and not self._differ(min(DITHER, COPY_RATIO * float(self._peak.max()))):
            heard = np.count_nonzero(self._peak)
            fault = "all channels but one are silent" if heard == 1 else "the channels carry the same signal"
            raise Error(f"two different microphones are needed, and {fault}: record each microphone's own channel")

    def _differ(self, tolerance: float) -> bool:
        return bool(((self._peak > 0) & (self._difference > tolerance)).any())
