"""The localiser: short frames in, a signature of the direct sound out."""

from rtstf.engine.frontend.selection import Selection
from rtstf.engine.frontend.stft import Fourier, backward
from rtstf.engine.localise.tdoa import Tdoa, correlate, estimate
from rtstf.engine.tuning import Tuning

DEAF_FRAMES = 3  # after a change of microphones, when every bin seems an onset


class Localiser:
    def __init__(self, selection: Selection, rate: int, size: int, hop: int, tuning: Tuning) -> None:
        self._setup = rate, size, hop / rate, tuning
        self._frames = 0
        self.select(selection)

    def select(self, selection: Selection) -> None:
        self._tdoa = Tdoa(selection, *self._setup)
        self._deaf_until = self._frames and self._frames + DEAF_FRAMES

    def pass_silence(self, seconds: float) -> None:
        self._tdoa.pass_silence(seconds)

    def locate(self, short: Fourier) -> Tdoa | None:
        """Return the frame's estimate, if it has enough onsets for one."""
        tdoa, self._frames = self._tdoa, self._frames + 1
        if not correlate(tdoa, short) or self._frames <= self._deaf_until:
            return None
        backward(tdoa.correlations)
        estimate(tdoa)
        return tdoa
