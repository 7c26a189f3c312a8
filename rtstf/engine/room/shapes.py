"""The running estimate of the mixing: for each class and frequency, a Hermitian shape B of trace M."""

import numpy as np
from numpy.typing import NDArray

from rtstf.engine import tuning
from rtstf.engine.compiled.kernels import kernel
from rtstf.engine.compiled.lanes import WIDTH, complex_row, fill, log2, row, turn
from rtstf.engine.compiled.records import Floats1, Floats2, Floats3, Floats4, Record, zeros
from rtstf.engine.frame import Frame
from rtstf.engine.room.hermitian import diagonal, diagonals, factor, invert, outer, rescale, trace


class Shapes(Record):
    hop_s: float  # between updates
    memory_s: float
    heard_s: float
    settled_s: Floats1  # (classes,): since the cast last changed, or the source moved
    learning: Floats1  # (classes,): 1 or 0
    turn: int  # whose tiles are refreshed next
    delay: Floats2  # (classes, slots): the signatures
    gain: Floats2
    mixture: Floats3  # (tiles, M², WIDTH): the running mean of M z zᴴ
    sums: Floats4  # (classes, tiles, M², WIDTH): S, in seconds of evidence
    shapes: Floats4  # B
    inverses: Floats4
    log_det: Floats2  # (classes, bins)
    scratch: Floats2

    def __init__(self, frame: Frame, hop_s: float, memory_s: float) -> None:
        capacity, size, tiles = len(frame.column), frame.size, frame.tiles
        self.hop_s, self.memory_s = hop_s, memory_s
        self.delay, self.gain = zeros(2, capacity, size)
        self.mixture = zeros(tiles, size * size, WIDTH)
        self.mixture[:, diagonals(size)] = 1
        self.sums, self.shapes, self.inverses = zeros(3, capacity, tiles, size * size, WIDTH)
        self.learning = np.ones(capacity, np.float32)
        self.settled_s = zeros(capacity)
        self.log_det = zeros(capacity, tiles * WIDTH)
        self.scratch = zeros(3, 2 * size * size * WIDTH)

    def loosen(self, k: int, steps: int) -> None:
        """What was learned of a source holds less after it has moved."""
        self.sums[k] *= tuning.MOVED_KEEP**steps
        self.settled_s[k] = min(self.settled_s[k], tuning.MOVED_S / steps)

    def inherit(self, old: "Shapes", slots: NDArray[np.intp], factors: NDArray[np.float64]) -> None:
        """Keep what was learned on another wiring. A new microphone starts unrelated to the others."""
        self.mixture[:], self.sums[:] = rescale(old.mixture, slots, factors), rescale(old.sums, slots, factors)
        self.heard_s, self.settled_s[:] = min(old.heard_s, 1.0), old.settled_s
        if not factors.all():
            self.settled_s[:] = np.minimum(self.settled_s, tuning.REWIRED_S)
            self.sums[:] *= tuning.REWIRED_KEEP

    def by_bin(self, k: int) -> NDArray[np.float32]:
        """A class's S, as `(bins, M²)`."""
        return np.array(self.sums[k].swapaxes(1, 2).reshape(-1, self.sums.shape[2]))

    def recall(self, k: int, sums: NDArray[np.float32]) -> None:
        """The reverse of `by_bin`, with a limit on the evidence."""
        seconds = sums[:, diagonals(self.gain.shape[1])].mean(1, keepdims=True)
        limited = sums * (tuning.RECALLED_S / np.maximum(seconds, tuning.RECALLED_S))
        self.sums[k] = limited.reshape(len(self.mixture), WIDTH, -1).swapaxes(1, 2)
        self.settled_s[:] = tuning.RECALLED_S / tuning.YOUNG_RATE


@kernel
def refresh(s: Shapes, f: Frame, every: int) -> None:
    """B ∝ S + κ ((1 − ε) a aᴴ + ε R), with its inverse, for one tile in `every`. The background has no signature a."""
    size = f.size
    direct, lower, a = row(s.scratch, 0), complex_row(s.scratch, 1), complex_row(s.scratch, 2)
    s.turn = (s.turn + 1) % every
    for t in range(s.turn, f.tiles, every):
        mixture, khz = row(s.mixture, t), row(f.khz)[t]
        for k in range(f.classes):
            sums, shape = row(s.sums, k, t), row(s.shapes, k, t)
            for m in range(size):
                a[m] = turn(khz * -s.delay[k, m]) * s.gain[k, m]
            outer(a, size, direct)
            weight = tuning.SIGNATURE_S * size if k else tuning.BACKGROUND_S
            diffuse = tuning.DIFFUSE * (1.0 - tuning.DIFFUSE_LOW / (1.0 + khz * khz)) if k else fill(1.0)
            of_direct, of_mixture = (weight * size) * (1.0 - diffuse), weight * diffuse
            scale = size / (trace(sums, size) + of_direct + of_mixture * trace(mixture, size) + 1e-6)
            for p in range(size * size):
                shape[p] = (sums[p] + of_direct * direct[p] + of_mixture * mixture[p]) * scale
            for m in range(size):
                shape[diagonal(m)] += tuning.LOADING
            row(s.log_det, k)[t] = -2.0 * log2(factor(shape, size, lower))
            invert(lower, size, row(s.inverses, k, t))
