"""Assign the points to the classes, and update each class's shape from its points."""

import numpy as np

from rtstf.engine import tuning
from rtstf.engine.compiled.kernels import inline, kernel
from rtstf.engine.compiled.lanes import WIDTH, Row, complex_row, exp2, fill, log2, maximum, row, total
from rtstf.engine.compiled.records import Floats1, Floats2, Record, zeros
from rtstf.engine.frame import Frame
from rtstf.engine.room.hermitian import dot, outer
from rtstf.engine.room.points import Points
from rtstf.engine.room.shapes import Shapes


class Assignment(Record):
    forms: Floats2  # (classes, bins): q = zᴴ B⁻¹ z
    likelihood: Floats2  # (classes, bins)
    posterior: Floats2  # (classes, bins): γ
    share: Floats2  # (classes, bins): of the variance
    prior: Floats2  # (classes, tiles)
    above: Floats2  # (classes, tiles): the mean posterior in the tiles above
    presence: Floats1  # (classes,): a factor on the prior
    means: Floats2  # (classes, tiles + 2): of γ
    scratch: Floats2

    def __init__(self, frame: Frame) -> None:
        capacity, tiles = len(frame.column), frame.tiles
        self.forms, self.likelihood, self.posterior, self.share = zeros(4, capacity, tiles * WIDTH)
        self.prior, self.above = zeros(2, capacity, tiles) + tuning.FIRST_PRIOR
        self.presence = np.r_[tuning.BACKGROUND_PRIOR, np.ones(capacity - 1)]
        self.means = zeros(capacity, tiles + 2)
        self.scratch = zeros(2, (frame.size**2 + capacity) * WIDTH)


@inline
def _share_prior(a: Assignment, k: int, tiles: int) -> None:
    """A class's prior is its mean posterior, near each tile and over the whole frame."""
    means, overall = a.means, 0.0
    for t in range(tiles):
        overall += means[k, t + 1]
    above = overall = overall / tiles
    means[k, 0], means[k, tiles + 1] = means[k, 1], means[k, tiles]
    for t in range(tiles - 1, -1, -1):
        above = a.above[k, t] = means[k, t + 2] + tuning.PRIOR_REACH * (above - means[k, t + 2])
        local = means[k, t + 1] + tuning.PRIOR_SIDE * (means[k, t] + means[k, t + 2] - 2 * means[k, t + 1])
        a.prior[k, t] = max(overall + tuning.PRIOR_LOCAL * (local - overall), tuning.PRIOR_FLOOR) * a.presence[k]


@kernel
def assign(a: Assignment, s: Shapes, f: Frame, p: Points) -> None:
    """γ ∝ prior · (det B · qᴹ)^−β: a complex angular Gaussian, in which loudness plays no part.

    The prior is shared across the frame, which keeps one talker in one class at all frequencies.
    """
    size, classes, tiles = f.size, f.classes, f.tiles
    zz, work = row(a.scratch, 0), row(a.scratch, 1)
    for t in range(tiles):
        outer(complex_row(p.z, t), size, zz)
        best = fill(-1e9)
        for k in range(classes):
            form = row(a.forms, k)[t] = maximum(dot(row(s.inverses, k, t), zz, size), 1 / size)
            work[k] = -tuning.SHARPNESS * (row(s.log_det, k)[t] + size * log2(form))
            best = maximum(best, work[k])
        for k in range(classes):
            row(a.likelihood, k)[t] = exp2(work[k] - best)
    for remaining in range(tuning.PRIOR_ROUNDS, -1, -1):
        for t in range(tiles):
            evidence = fill(0.0)
            for k in range(classes):
                work[k] = row(a.likelihood, k)[t] * a.prior[k, t]
                evidence += work[k]
            evidence = 1.0 / evidence
            for k in range(classes):
                row(a.posterior, k)[t] = work[k] * evidence
                a.means[k, t + 1] = total(work[k] * evidence) / WIDTH
        for k in range(classes if remaining else 0):
            _share_prior(a, k, tiles)


@inline
def _choose_teachers(a: Assignment, f: Frame, p: Points, t: int, weights: Row) -> None:
    """The γ to learn from. A tile's own prior would confirm its own mistakes, so the tiles above it vouch instead."""
    evidence = fill(1e-20)
    for k in range(f.classes):
        posterior = row(a.posterior, k)[t]
        blend = posterior + tuning.LEARN_SHARE * (row(a.share, k)[t] - posterior) + 1e-12
        vouched = fill((a.above[k, t] + tuning.PRIOR_FLOOR) / (a.prior[k, t] + tuning.PRIOR_FLOOR))
        weights[k] = exp2(tuning.LEARN_POWER * log2(blend) + tuning.LEARN_ABOVE * log2(vouched))
        weights[k] *= a.presence[k] if k else 1.0
        evidence += weights[k]
    energy, recent = row(p.energy)[t], row(p.recent)[t]
    scale = (1.0 + tuning.LEARN_RISING * (energy - recent) / (energy + recent)) / evidence
    for k in range(f.classes):
        weights[k] *= scale * (1.0 + tuning.LEARN_CLEAN * (row(a.share, k)[t] - 1.0))


@kernel
def update(s: Shapes, a: Assignment, f: Frame, p: Points) -> None:
    """S ← (1 − γ · hop / memory) S + γ · hop · M z zᴴ / q

    Forgetting goes with the evidence, so a silent talker is remembered for as long as they are silent. After the
    cast changes the memory is short, so that old classes let go of a talker whom they had swallowed.
    """
    size, zz, weights = f.size, row(a.scratch, 0), row(a.scratch, 1)
    s.heard_s += s.hop_s
    for k in range(f.classes):
        s.settled_s[k] += s.hop_s
    mixing = s.hop_s / min(s.heard_s + 2 * s.hop_s, tuning.MIXTURE_S)
    for t in range(f.tiles):
        outer(complex_row(p.z, t), size, zz)
        mixture = row(s.mixture, t)
        for n in range(size * size):
            mixture[n] += mixing * (size * zz[n] - mixture[n])
        _choose_teachers(a, f, p, t, weights)
        for k in range(f.classes):
            weight = weights[k] * s.learning[k]
            forgetting = s.hop_s / min(s.memory_s, tuning.YOUNG_S + tuning.YOUNG_RATE * s.settled_s[k])
            keep, add = maximum(1.0 - weight * forgetting, 0.0), weight * (size * s.hop_s) / row(a.forms, k)[t]
            sums = row(s.sums, k, t)
            for n in range(size * size):
                sums[n] = keep * sums[n] + add * zz[n]
