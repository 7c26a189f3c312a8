"""The running estimate of the mixing: for each class and frequency, a spatial covariance matrix B of trace M."""

import numpy as np
from numpy.typing import NDArray

from rtstf.engine.frame import Frame
from rtstf.engine.simd.hermitian import diagonal, diagonals, factor, invert, outer, rescale, trace
from rtstf.engine.simd.kernels import kernel
from rtstf.engine.simd.lanes import complex_row, fill, log2, row, turn
from rtstf.engine.simd.options import TILES_A_BAND, WIDTH
from rtstf.engine.simd.records import Floats1, Floats2, Floats3, Floats4, Record, zeros
from rtstf.engine.tuning import Tuning


class Covariances(Record):
    tuning: Tuning
    hop_s: float  # between updates
    memory_s: float
    heard_s: float
    settled_s: Floats1  # (classes,): since a track last took an output, or the source moved
    learning: Floats1  # (classes,): the weight of what it learns
    turn: int  # whose bands are refreshed next
    delay: Floats2  # (classes, slots): the signatures
    gain: Floats2
    mixture: Floats3  # (tiles, M², WIDTH): the running mean of M z zᴴ
    sums: Floats4  # (classes, tiles, M², WIDTH): S, in seconds of evidence
    scm: Floats4  # B
    inverses: Floats4
    log_det: Floats2  # (classes, bins)
    scratch: Floats2

    def __init__(self, frame: Frame, hop_s: float, memory_s: float) -> None:
        capacity, size, tiles = len(frame.level), frame.size, frame.tiles
        self.hop_s, self.memory_s, self.tuning = hop_s, memory_s, frame.tuning
        self.delay, self.gain = zeros(2, capacity, size)
        self.mixture = zeros(tiles, size * size, WIDTH)
        self.mixture[:, diagonals(size)] = 1
        self.sums, self.scm, self.inverses = zeros(3, capacity, tiles, size * size, WIDTH)
        self.learning = np.ones(capacity, np.float32)
        self.settled_s = zeros(capacity)
        self.log_det = zeros(capacity, tiles * WIDTH)
        self.scratch = zeros(3, 2 * size * size * WIDTH)

    def loosen(self, k: int, steps: int) -> None:
        """What was learned of a source holds less after it has moved."""
        self.sums[k] *= self.tuning.moved_keep**steps
        self.settled_s[k] = min(self.settled_s[k], self.tuning.moved_s / steps)

    def inherit(self, old: "Covariances", rows: int, slots: NDArray[np.intp], factors: NDArray[np.float64]) -> None:
        """Keep what was learned on another selection. A new microphone starts unrelated to the others."""
        self.mixture[:] = rescale(old.mixture, slots, factors)
        self.sums[:rows] = rescale(old.sums[:rows], slots, factors)
        self.heard_s, self.settled_s[:] = min(old.heard_s, 1.0), old.settled_s
        if not factors.all():
            self.settled_s[:] = np.minimum(self.settled_s, self.tuning.rewired_s)
            self.sums[:rows] *= self.tuning.rewired_keep

    def by_bin(self, k: int) -> NDArray[np.float32]:
        """A class's S, as `(bins, M²)`."""
        return np.array(self.sums[k].swapaxes(1, 2).reshape(-1, self.sums.shape[2]))

    def recall(self, k: int, sums: NDArray[np.float32]) -> None:
        """The reverse of `by_bin`, with a limit on the evidence."""
        seconds = sums[:, diagonals(self.gain.shape[1])].mean(1, keepdims=True)
        limited = sums * (self.tuning.recalled_s / np.maximum(seconds, self.tuning.recalled_s))
        self.sums[k] = limited.reshape(len(self.mixture), WIDTH, -1).swapaxes(1, 2)
        self.settled_s[:] = self.tuning.recalled_s / self.tuning.young_rate


@kernel
def refresh(s: Covariances, f: Frame, every: int) -> None:
    """B ∝ S + κ ((1 − ε) a aᴴ + ε R), with its inverse, for one band in `every`. The background has no signature a."""
    tuning = f.tuning
    size = f.size
    direct, lower, a = row(s.scratch, 0), complex_row(s.scratch, 1), complex_row(s.scratch, 2)
    s.turn = (s.turn + 1) % every
    for t in range(f.tiles):
        if t // TILES_A_BAND % every != s.turn:
            continue
        mixture, khz = row(s.mixture, t), row(f.khz)[t]
        for k in range(f.classes):
            sums, scm = row(s.sums, k, t), row(s.scm, k, t)
            for m in range(size):
                a[m] = turn(khz * -s.delay[k, m]) * s.gain[k, m]
            outer(a, size, direct)
            weight = tuning.signature_s * size if k else tuning.background_s
            diffuse = tuning.diffuse * (1.0 - tuning.diffuse_low / (1.0 + khz * khz)) if k else fill(1.0)
            of_direct, of_mixture = (weight * size) * (1.0 - diffuse), weight * diffuse
            scale = size / (trace(sums, size) + of_direct + of_mixture * trace(mixture, size) + 1e-6)
            for p in range(size * size):
                scm[p] = (sums[p] + of_direct * direct[p] + of_mixture * mixture[p]) * scale
            for m in range(size):
                scm[diagonal(m)] += tuning.loading
            row(s.log_det, k)[t] = -2.0 * log2(factor(scm, size, lower))
            invert(lower, size, row(s.inverses, k, t))
