"""The localiser: short frames in, a signature of the direct sound out."""

from rtstf.engine.frontend.selection import Selection
from rtstf.engine.frontend.stft import Fourier, backward
from rtstf.engine.localise.tdoa import Tdoa, correlate, correlate_pool, estimate, pool
from rtstf.engine.tuning import Tuning

POOLED_EVERY = 4  # frames between estimates from the pool
DEAF_FRAMES = 3  # after a change of microphones, when every bin seems an onset


class Localiser:
    def __init__(self, selection: Selection, rate: int, size: int, hop: int, tuning: Tuning) -> None:
        self._setup = rate, size, hop / rate, tuning
        self._frames = 0
        self.select(selection)

    def select(self, selection: Selection) -> None:
        self._tdoa, self._pool = Tdoa(selection, *self._setup), Tdoa(selection, *self._setup)
        self._pool.pooling = True
        self._deaf_until = self._frames and self._frames + DEAF_FRAMES

    def pass_silence(self, seconds: float) -> None:
        self._tdoa.pass_silence(seconds)

    def locate(self, short: Fourier) -> Tdoa | None:
        """Return the frame's estimate, if it has enough onsets for one."""
        tdoa, self._frames = self._tdoa, self._frames + 1
        return _estimate(tdoa) if correlate(tdoa, short) and self._frames > self._deaf_until else None

    def locate_pooled(self) -> Tdoa | None:
        """Once the tracker has seen the frame's estimate, pool what it left unexplained, and estimate from the pool."""
        if self._frames > self._deaf_until:
            pool(self._pool, self._tdoa)
        return _estimate(self._pool) if self._frames % POOLED_EVERY == 0 and correlate_pool(self._pool) else None


def _estimate(tdoa: Tdoa) -> Tdoa:
    backward(tdoa.correlations)
    estimate(tdoa)
    return tdoa
