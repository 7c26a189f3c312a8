"""A resampler with a short, constant delay. soxr's works in bursts, and holds back up to 85 ms of audio at 16 kHz."""

from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

LOBES = 16  # of the sinc, on each side: the delay in frames, at the lower rate
KAISER_BETA = 8.0  # an 80 dB stop band
LONGEST_CYCLE = 441  # input frames, which is exact between all the usual rates


class Polyphase:
    """Resamples one channel, block by block."""

    def __init__(self, rate: int, output_rate: int) -> None:
        from scipy.signal import firwin, upfirdn  # late: the import takes half a second

        self._filter = upfirdn
        self._up, self._down = Fraction(output_rate, rate).limit_denominator(LONGEST_CYCLE).as_integer_ratio()
        wider = max(self._up, self._down)
        taps = firwin(2 * LOBES * wider + 1, 1 / wider, window=("kaiser", KAISER_BETA)) * self._up
        self._taps = taps.astype(np.float32)
        self._past = -(-len(taps) // (self._up * self._down))  # the whole cycles that the filter reaches back
        self._held: NDArray[np.float32] = np.zeros(self._past * self._down, np.float32)

    def __call__(self, block: NDArray[np.float32]) -> NDArray[np.float32]:
        held = np.concatenate([self._held, block])
        cycles = len(held) // self._down
        self._held = held[(cycles - self._past) * self._down :]
        return self._filter(self._taps, held, self._up, self._down)[self._past * self._up : cycles * self._up]
