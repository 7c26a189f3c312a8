"""Demix: each class as heard at its reference microphone."""

from rtstf.engine.frame import Frame
from rtstf.engine.simd.hermitian import column, diagonal, factor, row_times, solve
from rtstf.engine.simd.kernels import kernel
from rtstf.engine.simd.lanes import complex_row, conj, fill, maximum, pair, real, row, sqrt
from rtstf.engine.simd.options import WIDTH
from rtstf.engine.simd.records import Floats2, Record, zeros
from rtstf.engine.spatial.cacgmm import Cacgmm
from rtstf.engine.spatial.covariances import Covariances
from rtstf.engine.spatial.points import Points
from rtstf.engine.spatial.variances import Variances, covariance


@kernel
def wiener(v: Variances, s: Covariances, a: Cacgmm, f: Frame, p: Points) -> None:
    """The time-varying multichannel Wiener filter, v_k B_k Σ⁻¹ r (Duong, Vincent and Gribonval, 2010)."""
    size, sigma, shares = f.size, row(v.scratch, 0), row(v.scratch, 1)
    lower, y = complex_row(v.scratch, 3), complex_row(v.scratch, 4)
    for t in range(f.tiles):
        covariance(v.now, s, f, t, shares, sigma)
        factor(sigma, size, lower)
        solve(lower, complex_row(p.z, t), size, y)
        length = sqrt(row(p.energy)[t])
        for k in range(f.classes):
            row(a.share, k)[t] = shares[k]
            complex_row(f.voices, k)[t] = row_times(row(s.scm, k, t), f.reference[k], y, size) * (shares[k] * length)


class Beams(Record):
    rate: float  # hop / memory
    usual: Floats2  # (classes, bins): the running mean of the variances

    def __init__(self, frame: Frame, hop_s: float) -> None:
        self.rate, self.usual = min(1.0, hop_s / frame.tuning.beam_s), zeros(len(frame.level), frame.tiles * WIDTH)


@kernel
def beamform(b: Beams, v: Variances, s: Covariances, f: Frame) -> None:
    """A linear filter that changes slowly: w ∝ Σ⁻¹ B_k e_ref on the usual variances, with unit gain for its source.

    For a covariance of rank one this is the MVDR beamformer (Capon, 1969).
    """
    size, sigma, shares = f.size, row(v.scratch, 0), row(v.scratch, 1)
    heard, lower, w = complex_row(v.scratch, 2), complex_row(v.scratch, 3), complex_row(v.scratch, 4)
    for t in range(f.tiles):
        for k in range(f.classes):
            row(b.usual, k)[t] += b.rate * (row(v.now, k)[t] - row(b.usual, k)[t])
        covariance(b.usual, s, f, t, shares, sigma)
        factor(sigma, size, lower)
        for k in range(1, f.classes):
            scm, reference = row(s.scm, k, t), f.reference[k]
            column(scm, reference, size, heard)
            solve(lower, heard, size, w)
            beam, response = pair(0.0, 0.0), fill(1e-12)
            for m in range(size):
                beam += conj(w[m]) * complex_row(f.mixture, t)[m]
                response += real(conj(w[m]) * heard[m])
            complex_row(f.voices, k)[t] = beam * (scm[diagonal(reference)] / maximum(response, 1e-12))
