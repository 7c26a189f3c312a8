"""The running estimate of the mixing: for each class and frequency, a Hermitian shape B of trace M."""

import numpy as np

from rtstf.engine.compiled.kernels import kernel
from rtstf.engine.compiled.lanes import *
from rtstf.engine.compiled.records import *
from rtstf.engine.frame import Frame
from rtstf.engine.room.hermitian import *
from rtstf.engine.room.points import Points
from rtstf.engine.tuning import Tuning

class Shapes(Record):
    tuning: Tuning
    hop_s: float
    memory_s: float
    heard_s: float
    settled_s: float  # since the cast last changed
    turn: int  # whose tiles are refreshed next
    delay: Floats2  # (classes, slots): the signatures
    gain: Floats2
    mixture: Floats3  # (tiles, M², WIDTH): the running mean of M z zᴴ
    sums: Floats4  # (classes, tiles, M², WIDTH): S, in seconds of evidence
    shapes: Floats4  # B
    inverses: Floats4
    log_det: Floats2  # (classes, bins)
    scratch: Floats2

    def __init__(self, tuning: Tuning, frame: Frame, hop_s: float, memory_s: float) -> None:
        capacity, size, tiles = len(frame.column), frame.size, frame.tiles
        self.tuning, self.hop_s, self.memory_s = tuning, hop_s, memory_s
        self.delay, self.gain = zeros(2, capacity, size)
        self.mixture = zeros(tiles, size * size, WIDTH)
        self.mixture[:, [i * i + 2 * i for i in range(size)]] = 1
        self.sums, self.shapes, self.inverses = zeros(3, capacity, tiles, size * size, WIDTH)
        self.log_det = zeros(capacity, tiles * WIDTH)
        self.scratch = zeros(3, 2 * size * size * WIDTH)


@kernel
def refresh(s: Shapes, f: Frame, every: int) -> None:
    """B ∝ S + κ ((1 − ε) a aᴴ + ε R), with its inverse, for one tile in `every`. The background has no signature a."""
    size, tuning = f.size, s.tuning
    direct, lower, a = row(s.scratch, 0), complex_row(s.scratch, 1), complex_row(s.scratch, 2)
    s.turn = (s.turn + 1) % every
    for t in range(s.turn, f.tiles, every):
        mixture, khz = row(s.mixture, t), row(f.khz)[t]
        for k in range(f.classes):
            sums, shape = row(s.sums, k, t), row(s.shapes, k, t)
            for m in range(size):
                a[m] = turn(khz * -s.delay[k, m]) * s.gain[k, m]
            outer(a, size, direct)
            weight = 0.016 * (tuning.signature_weight * size if k else tuning.background_weight)
            diffuse = minimum(tuning.diffuse + tuning.diffuse_low / (1.0 + khz * khz), 1.0) if k else fill(1.0)
            of_direct, of_mixture = (weight * size) * (1.0 - diffuse), weight * diffuse
            scale = size / (trace(sums, size) + of_direct + of_mixture * trace(mixture, size) + 1e-6)
            for p in range(size * size):
                shape[p] = (sums[p] + of_direct * direct[p] + of_mixture * mixture[p]) * scale
            for m in range(size):
                shape[diagonal(m)] += tuning.loading
            row(s.log_det, k)[t] = -2.0 * log2(factor(shape, size, lower))
            invert(lower, size, row(s.inverses, k, t))
