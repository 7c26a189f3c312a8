"""Assign the points to the classes, and update each class's spatial covariance from its points.

These are the two steps of Rickard, Balan and Rosca (2003), as on-line EM for a mixture of complex angular central
Gaussians (cACGMM; Ito, Araki and Nakatani, 2016).
"""

import numpy as np

from rtstf.engine.frame import Frame
from rtstf.engine.simd.hermitian import dot, outer
from rtstf.engine.simd.kernels import inline, kernel
from rtstf.engine.simd.lanes import Row, complex_row, exp2, fill, log2, maximum, row, total
from rtstf.engine.simd.options import BAND, TILES_A_BAND, WIDTH
from rtstf.engine.simd.records import Floats1, Floats2, Record, zeros
from rtstf.engine.spatial.covariances import Covariances
from rtstf.engine.spatial.points import Points


class Cacgmm(Record):
    forms: Floats2  # (classes, bins): q = zᴴ B⁻¹ z
    likelihood: Floats2  # (classes, bins)
    posterior: Floats2  # (classes, bins): γ
    share: Floats2  # (classes, bins): of the variance
    prior: Floats2  # (classes, bands)
    above: Floats2  # (classes, bands): the mean posterior in the bands above
    presence: Floats1  # (classes,): a factor on the prior
    means: Floats2  # (classes, bands + 2): of γ
    scratch: Floats2

    def __init__(self, frame: Frame) -> None:
        capacity, bands, tuning = len(frame.level), frame.tiles // TILES_A_BAND, frame.tuning
        self.forms, self.likelihood, self.posterior, self.share = zeros(4, capacity, bands * BAND)
        self.prior, self.above = zeros(2, capacity, bands) + tuning.first_prior
        self.presence = np.r_[tuning.background_prior, np.ones(capacity - 1)]
        self.means = zeros(capacity, bands + 2)
        self.scratch = zeros(2, (frame.size**2 + capacity) * WIDTH)


@inline
def _share_prior(a: Cacgmm, f: Frame, k: int) -> None:
    """A class's prior is its mean posterior, near each band and over the whole frame."""
    tuning = f.tuning
    means, overall, bands = a.means, 0.0, a.prior.shape[1]
    for b in range(bands):
        overall += means[k, b + 1]
    above = overall = overall / bands
    means[k, 0], means[k, bands + 1] = means[k, 1], means[k, bands]
    for b in range(bands - 1, -1, -1):
        above = a.above[k, b] = means[k, b + 2] + tuning.prior_reach * (above - means[k, b + 2])
        local = means[k, b + 1] + tuning.prior_side * (means[k, b] + means[k, b + 2] - 2 * means[k, b + 1])
        a.prior[k, b] = max(overall + tuning.prior_local * (local - overall), tuning.prior_floor) * a.presence[k]


@kernel
def assign(a: Cacgmm, s: Covariances, f: Frame, p: Points) -> None:
    """γ ∝ prior · (det B · qᴹ)^−β: a complex angular Gaussian, in which loudness plays no part.

    The prior is shared across the frame, which keeps one talker in one class at all frequencies.
    """
    tuning = f.tuning
    size, classes, tiles = f.size, f.classes, f.tiles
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
    for remaining in range(tuning.prior_rounds, -1, -1):
        for t in range(tiles):
            evidence, band = fill(0.0), t // TILES_A_BAND
            for k in range(classes):
                work[k] = row(a.likelihood, k)[t] * a.prior[k, band]
                evidence += work[k]
            evidence = 1.0 / evidence
            for k in range(classes):
                row(a.posterior, k)[t] = work[k] * evidence
                mean = total(work[k] * evidence) / BAND
                a.means[k, band + 1] = a.means[k, band + 1] + mean if t % TILES_A_BAND else mean
        for k in range(classes if remaining else 0):
            _share_prior(a, f, k)


@inline
def _learning_weights(a: Cacgmm, f: Frame, p: Points, t: int, weights: Row) -> None:
    """The γ to learn from. A band's own prior would confirm its own mistakes, so the bands above it vouch instead."""
    tuning = f.tuning
    evidence, band = fill(1e-20), t // TILES_A_BAND
    for k in range(f.classes):
        posterior = row(a.posterior, k)[t]
        blend = posterior + tuning.learn_share * (row(a.share, k)[t] - posterior) + 1e-12
        vouched = fill((a.above[k, band] + tuning.prior_floor) / (a.prior[k, band] + tuning.prior_floor))
        weights[k] = exp2(tuning.learn_power * log2(blend) + tuning.learn_above * log2(vouched))
        weights[k] *= a.presence[k] if k else 1.0
        evidence += weights[k]
    energy, recent = row(p.energy)[t], row(p.recent)[t]
    scale = (1.0 + tuning.learn_rising * (energy - recent) / (energy + recent)) / evidence
    for k in range(f.classes):
        weights[k] *= scale * (1.0 + tuning.learn_clean * (row(a.share, k)[t] - 1.0))


@kernel
def update(s: Covariances, a: Cacgmm, f: Frame, p: Points) -> None:
    """S ← (1 − γ · hop / memory) S + γ · hop · M z zᴴ / q

    Forgetting goes with the evidence, so a silent talker is remembered for as long as they are silent. After a
    track takes an output the memory is short, so that old classes let go of a talker whom they had swallowed.
    """
    tuning = f.tuning
    size, zz, weights = f.size, row(a.scratch, 0), row(a.scratch, 1)
    s.heard_s += s.hop_s
    for k in range(f.classes):
        s.settled_s[k] += s.hop_s
    mixing = s.hop_s / min(s.heard_s + 2 * s.hop_s, tuning.mixture_s)
    for t in range(f.tiles):
        outer(complex_row(p.z, t), size, zz)
        mixture = row(s.mixture, t)
        for n in range(size * size):
            mixture[n] += mixing * (size * zz[n] - mixture[n])
        _learning_weights(a, f, p, t, weights)
        for k in range(f.classes):
            weight = weights[k] * s.learning[k]
            forgetting = s.hop_s / min(s.memory_s, tuning.young_s + tuning.young_rate * s.settled_s[k])
            keep, add = maximum(1.0 - weight * forgetting, 0.0), weight * (size * s.hop_s) / row(a.forms, k)[t]
            sums = row(s.sums, k, t)
            for n in range(size * size):
                sums[n] = keep * sums[n] + add * zz[n]
