"""Assign the points to the classes, and update each class's shape from its points."""

import numpy as np

from rtstf.engine.compiled.kernels import kernel
from rtstf.engine.compiled.lanes import *
from rtstf.engine.compiled.records import *
from rtstf.engine.frame import Frame
from rtstf.engine.room.hermitian import *
from rtstf.engine.room.points import Points
from rtstf.engine.room.shapes import Shapes
from rtstf.engine.tuning import Tuning


class Assignment(Record):
    tuning: Tuning
    forms: Floats2  # (classes, bins): q = zᴴ B⁻¹ z
    likelihood: Floats2  # (classes, bins)
    posterior: Floats2  # (classes, bins): γ
    share: Floats2  # (classes, bins): of the variance
    prior: Floats2  # (classes, tiles)
    last_prior: Floats2
    means: Floats2  # (classes, tiles + 2): of γ
    scratch: Floats2

    def __init__(self, tuning: Tuning, frame: Frame) -> None:
        capacity, tiles = len(frame.column), frame.tiles
        self.tuning = tuning
        self.forms, self.likelihood, self.posterior, self.share = zeros(4, capacity, tiles * WIDTH)
        self.prior, self.last_prior = zeros(2, capacity, tiles) + 0.3
        self.means = zeros(capacity, tiles + 2)
        self.scratch = zeros(2, (frame.size**2 + capacity) * WIDTH)


@kernel
def assign(a: Assignment, s: Shapes, f: Frame, p: Points) -> None:
    """γ ∝ prior · (det B · qᴹ)^−β: a complex angular Gaussian, in which loudness plays no part.

    The prior is shared across the frame, which keeps one talker in one class at all frequencies.
    """
    size, classes, tiles, tuning = f.size, f.classes, f.tiles, a.tuning
    zz, work = row(a.scratch, 0), row(a.scratch, 1)
    for t in range(tiles):
        outer(complex_row(p.z, t), size, zz)
        best = fill(-1e9)
        for k in range(classes):
            form = row(a.forms, k)[t] = maximum(dot(row(s.inverses, k, t), zz, size), 1 / size)
            work[k] = -tuning.sharpness * (row(s.log_det, k)[t] + size * log2(form))
            best = maximum(best, work[k])
        for k in range(classes):
            row(a.likelihood, k)[t] = exp2(work[k] - best)
            a.last_prior[k, t] = a.prior[k, t]
    prior, means = a.prior, a.means
    for remaining in range(tuning.prior_rounds, -1, -1):
        for t in range(tiles):
            evidence = fill(0.0)
            for k in range(classes):
                work[k] = row(a.likelihood, k)[t] * prior[k, t]
                evidence += work[k]
            evidence = 1.0 / evidence
            for k in range(classes):
                row(a.posterior, k)[t] = work[k] * evidence
                means[k, t + 1] = total(work[k] * evidence) / WIDTH
        for k in range(classes if remaining else 0):
            overall = 0.0
            for t in range(tiles):
                overall += means[k, t + 1]
            overall /= tiles
            means[k, 0], means[k, tiles + 1] = means[k, 1], means[k, tiles]
            for t in range(tiles):
                local = means[k, t + 1] + tuning.prior_side * (means[k, t] + means[k, t + 2] - 2 * means[k, t + 1])
                now = overall + tuning.prior_local * (local - overall)
                now += tuning.prior_past * (a.last_prior[k, t] - now)
                prior[k, t] = max(now, tuning.prior_floor) * (1.0 if k else tuning.prior_background)


@kernel
def update(s: Shapes, a: Assignment, f: Frame, p: Points) -> None:
    """S ← (1 − γ · hop / memory) S + γ · hop · M z zᴴ / q

    Forgetting goes with the evidence, so a silent talker is remembered for as long as they are silent. After the
    cast changes the memory is short, so that old classes let go of a talker whom they had swallowed.
    """
    size, tuning, zz = f.size, s.tuning, row(a.scratch, 0)
    s.heard_s += s.hop_s
    s.settled_s += s.hop_s
    forgetting = min(1.0, s.hop_s / min(s.memory_s, tuning.young_s + tuning.young_rate * s.settled_s))
    mixing = s.hop_s / min(s.heard_s + 2 * s.hop_s, tuning.mixture_s)
    for t in range(f.tiles):
        outer(complex_row(p.z, t), size, zz)
        mixture = row(s.mixture, t)
        for n in range(size * size):
            mixture[n] += mixing * (size * zz[n] - mixture[n])
        quiet = 1.0 + tuning.learn_quiet * (1.0 - 2.0 * row(p.energy)[t] / (row(p.energy)[t] + row(p.recent)[t]))
        for k in range(f.classes):
            weight = row(a.posterior, k)[t]
            weight += tuning.learn_share * (row(a.share, k)[t] - weight)
            weight *= quiet * (1.0 + tuning.learn_clean * (row(a.share, k)[t] - 1.0))
            keep, add = 1.0 - weight * forgetting, weight * (size * s.hop_s) / row(a.forms, k)[t]
            sums = row(s.sums, k, t)
            for n in range(size * size):
                sums[n] = keep * sums[n] + add * zz[n]
