"""Demix: each source as heard at its reference microphone."""

from rtstf.engine import tuning
from rtstf.engine.compiled.kernels import kernel
from rtstf.engine.compiled.lanes import WIDTH, complex_row, conj, fill, maximum, pair, real, row, sqrt
from rtstf.engine.compiled.records import Floats2, Record, zeros
from rtstf.engine.frame import Frame
from rtstf.engine.room.assign import Assignment
from rtstf.engine.room.hermitian import column, diagonal, factor, row_times, solve
from rtstf.engine.room.points import Points
from rtstf.engine.room.shapes import Shapes
from rtstf.engine.room.variances import Variances, covariance


@kernel
def wiener(v: Variances, s: Shapes, a: Assignment, f: Frame, p: Points) -> None:
    """The time-varying multichannel Wiener filter, v_k B_k Σ⁻¹ r."""
    size, sigma, shares = f.size, row(v.scratch, 0), row(v.scratch, 1)
    lower, y = complex_row(v.scratch, 3), complex_row(v.scratch, 4)
    for t in range(f.tiles):
        covariance(v.now, s, f, t, shares, sigma)
        factor(sigma, size, lower)
        solve(lower, complex_row(p.z, t), size, y)
        length = sqrt(row(p.energy)[t])
        row(a.share, 0)[t] = shares[0]
        for k in range(1, f.classes):
            row(a.share, k)[t] = shares[k]
            complex_row(f.voices, k)[t] = row_times(row(s.shapes, k, t), f.reference[k], y, size) * (shares[k] * length)


class Beams(Record):
    rate: float  # hop / memory
    usual: Floats2  # (classes, bins): the running mean of the variances

    def __init__(self, frame: Frame, hop_s: float) -> None:
        self.rate, self.usual = min(1.0, hop_s / tuning.BEAM_S), zeros(len(frame.column), frame.tiles * WIDTH)


@kernel
def beamform(b: Beams, v: Variances, s: Shapes, f: Frame) -> None:
    """A linear filter that changes slowly: w ∝ Σ⁻¹ B_k e_ref on the usual variances, with unit gain for its source.

    For a shape of rank one this is the MVDR beamformer.
    """
    size, sigma, shares = f.size, row(v.scratch, 0), row(v.scratch, 1)
    heard, lower, w = complex_row(v.scratch, 2), complex_row(v.scratch, 3), complex_row(v.scratch, 4)
    for t in range(f.tiles):
        for k in range(f.classes):
            row(b.usual, k)[t] += b.rate * (row(v.now, k)[t] - row(b.usual, k)[t])
        covariance(b.usual, s, f, t, shares, sigma)
        factor(sigma, size, lower)
        for k in range(1, f.classes):
            shape, reference = row(s.shapes, k, t), f.reference[k]
            column(shape, reference, size, heard)
            solve(lower, heard, size, w)
            beam, response = pair(0.0, 0.0), fill(1e-12)
            for m in range(size):
                beam += conj(w[m]) * complex_row(f.mixture, t)[m]
                response += real(conj(w[m]) * heard[m])
            complex_row(f.voices, k)[t] = beam * (shape[diagonal(reference)] / maximum(response, 1e-12))
