"""How loud each class is at each point: the v of the model r ~ N(0, Σ), with Σ = Σ_k v_k B_k.

This is the local Gaussian model of Duong, Vincent and Gribonval (2010).
"""

from rtstf.engine.frame import Frame
from rtstf.engine.frontend.stft import TINY
from rtstf.engine.simd.hermitian import diagonal, dot, factor, invert, outer, solve
from rtstf.engine.simd.kernels import inline, kernel
from rtstf.engine.simd.lanes import Row, complex_row, conj, exp2, fill, log2, maximum, real, row
from rtstf.engine.simd.options import WIDTH
from rtstf.engine.simd.records import Floats2, Record, zeros
from rtstf.engine.spatial.cacgmm import Cacgmm
from rtstf.engine.spatial.covariances import Covariances
from rtstf.engine.spatial.points import Points


class Variances(Record):
    now: Floats2  # (classes, bins)
    last: Floats2  # (classes, bins): of the frame before
    rough: Floats2  # (classes, WIDTH + bins + WIDTH): before smoothing across bins
    scratch: Floats2

    def __init__(self, frame: Frame) -> None:
        capacity, bins = len(frame.level), frame.tiles * WIDTH
        self.now, self.last = zeros(2, capacity, bins)
        self.rough = zeros(capacity, bins + 2 * WIDTH)
        self.scratch = zeros(5, (2 * frame.size**2 + capacity) * WIDTH)


@inline
def _smooth(v: Variances, f: Frame, side: float) -> None:
    for k in range(f.classes):
        lower, here, higher = row(v.rough, k, WIDTH - 1), row(v.rough, k, WIDTH), row(v.rough, k, WIDTH + 1)
        for t in range(f.tiles):
            row(v.now, k)[t] = (1 - 2 * side) * here[t] + side * (lower[t] + higher[t]) + TINY


@inline
def covariance(variances: Floats2, s: Covariances, f: Frame, t: int, shares: Row, sigma: Row) -> None:
    """Σ at one tile, scaled so that the classes' shares of it sum to 1."""
    whole, entries = fill(0.0), f.size * f.size
    for k in range(f.classes):
        whole += row(variances, k)[t]
    whole = 1.0 / whole
    for k in range(f.classes):
        shares[k] = row(variances, k)[t] * whole + f.tuning.least_share
    for n in range(entries):
        sigma[n] = shares[0] * row(s.scm, 0, t)[n]
    for k in range(1, f.classes):
        scm, share = row(s.scm, k, t), shares[k]
        for n in range(entries):
            sigma[n] += share * scm[n]


@kernel
def start_variances(v: Variances, a: Cacgmm, f: Frame, p: Points) -> None:
    """Blend γ · rᴴ B⁻¹ r / M with the last frame's."""
    tuning = f.tuning
    for k in range(f.classes):
        scale = (1 - tuning.start_past) / f.size * (1.0 if k else tuning.start_background)
        for t in range(f.tiles):
            row(v.last, k)[t] = row(v.now, k)[t]
            own = row(a.posterior, k)[t] * row(a.forms, k)[t] * row(p.energy)[t]
            row(v.rough, k, WIDTH)[t] = scale * own + tuning.start_past * row(v.last, k)[t]
    _smooth(v, f, tuning.start_side)


@kernel
def refine_variances(v: Variances, s: Covariances, f: Frame, p: Points, side: float) -> None:
    """A step towards the most likely variances: v_k ← v_k · yᴴ B_k y / tr(Σ⁻¹ B_k), with y = Σ⁻¹ r."""
    tuning = f.tuning
    size = f.size
    sigma, shares, yy = row(v.scratch, 0), row(v.scratch, 1), row(v.scratch, 2)
    lower, y = complex_row(v.scratch, 3), complex_row(v.scratch, 4)
    for t in range(f.tiles):
        covariance(v.now, s, f, t, shares, sigma)
        factor(sigma, size, lower)
        solve(lower, complex_row(p.z, t), size, y)
        invert(lower, size, sigma)
        outer(y, size, yy)
        surprise = fill(1e-9)  # zᴴ Σ⁻¹ z / M: the step that all classes take together
        for m in range(size):
            yy[diagonal(m)] *= 0.5
            surprise += real(y[m] * conj(complex_row(p.z, t)[m])) / size
        for k in range(f.classes):
            scm = row(s.scm, k, t)
            step = maximum(2.0 * dot(scm, yy, size), 1e-9) / maximum(dot(scm, sigma, size), 1e-3)
            step *= exp2(tuning.overshoot * log2(step / maximum(surprise, 1e-9)))
            own = shares[k] * step * row(p.energy)[t]
            row(v.rough, k, WIDTH)[t] = own + tuning.round_past * (row(v.last, k)[t] - own)
    _smooth(v, f, side)
