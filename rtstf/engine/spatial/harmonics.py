"""Find each source's pitch in a cepstrum (Noll, 1967), and deepen its comb of harmonics where space says little."""

import numpy as np

from rtstf.engine.frame import Frame
from rtstf.engine.frontend.stft import Fourier, Framing
from rtstf.engine.simd.kernels import kernel
from rtstf.engine.simd.lanes import (
    complex_row,
    exp2,
    fill,
    interleave,
    largest,
    log2,
    maximum,
    minimum,
    pair,
    power,
    row,
    split,
    total,
)
from rtstf.engine.simd.options import WIDTH
from rtstf.engine.simd.records import Floats1, Record, zeros
from rtstf.engine.spatial.variances import Variances

TOP_HZ = 2000  # higher harmonics smear as the pitch glides
PITCH_HZ = (55, 400)
MOST_DEEPENING = 4.0  # log₂ of the factor


class Harmonics(Record):
    tiles: int
    periods: Floats1  # 1 for each point of the cepstrum that is a voice's period
    cepstra: Fourier  # a row for each source
    whole: Floats1  # (bins,): the variance of all classes

    def __init__(self, frame: Frame, framing: Framing) -> None:
        self.tiles = min(framing.tiles(TOP_HZ), frame.tiles)
        size = 2 * self.tiles * WIDTH
        period_s = np.arange(size // 2) / (size * framing.bin_hz)
        self.periods = ((period_s > 1 / PITCH_HZ[1]) & (period_s < 1 / PITCH_HZ[0])).astype(np.float32)
        self.cepstra = Fourier(len(frame.level) - 1, size)
        self.whole = zeros(size)


@kernel
def take_logs(h: Harmonics, v: Variances, f: Frame) -> None:
    """Lay out each source's log variances, about their mean, for the transform to a cepstrum."""
    h.cepstra.rows, whole = f.classes - 1, row(h.whole)
    for t in range(h.tiles):
        whole[t] = fill(0.0)
        for k in range(f.classes):
            whole[t] += row(v.now, k)[t]
    for k in range(1, f.classes):
        logs, mean = row(h.cepstra.samples, k - 1), fill(0.0)
        for t in range(h.tiles):
            logs[t] = log2(row(v.now, k)[t] + f.tuning.harmonic_floor * whole[t])
            mean += logs[t]
        centre = total(mean) / (h.tiles * WIDTH)
        for t in range(h.tiles):
            logs[t] -= centre
            logs[h.tiles + t] = fill(0.0)


@kernel
def pick_pitch(h: Harmonics, f: Frame) -> None:
    """Keep only the strong periods of each cepstrum."""
    periods = row(h.periods)
    for k in range(1, f.classes):
        cepstrum, strongest = complex_row(h.cepstra.spectra, k - 1), fill(1e-9)
        for t in range(h.tiles):
            strongest = maximum(strongest, power(split(cepstrum[t]) * periods[t]))
        peak = largest(strongest)
        for t in range(h.tiles):
            point = split(cepstrum[t])
            cepstrum[t] = interleave(point * (power(point) * periods[t] / peak))
        cepstrum[h.tiles] = pair(0.0, 0.0)


@kernel
def deepen(h: Harmonics, v: Variances, f: Frame) -> None:
    """Multiply the variances by the comb that was kept."""
    for k in range(1, f.classes):
        for t in range(h.tiles):
            row(v.now, k)[t] *= exp2(minimum(row(h.cepstra.samples, k - 1)[t] * f.tuning.harmonic_gain, MOST_DEEPENING))
