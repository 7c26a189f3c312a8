"""Voices are combs. Find each source's pitch in its variances, and deepen the comb where space says little."""

import numpy as np

from rtstf.engine.compiled.kernels import kernel
from rtstf.engine.compiled.lanes import *
from rtstf.engine.compiled.records import *
from rtstf.engine.frame import Frame
from rtstf.engine.room.variances import Variances
from rtstf.engine.transform import TINY, Fourier, Framing

TOP_HZ = 2000  # higher harmonics smear as the pitch glides
PITCH_HZ = (55, 400)


class Harmonics(Record):
    tiles: int
    periods: Floats1  # 1 for each point of the cepstrum that is a voice's period
    cepstra: Fourier  # a row for each source
    voiced: Floats1  # (classes,): how far the strongest period stands out, times the source's share of the band

    def __init__(self, framing: Framing, frame: Frame) -> None:
        self.tiles = min(framing.tiles(TOP_HZ), frame.tiles)
        size = 2 * self.tiles * WIDTH
        period_s = np.arange(size // 2) / (size * framing.bin_hz)
        self.periods = (period_s > 1 / PITCH_HZ[1]) & (period_s < 1 / PITCH_HZ[0])
        self.cepstra = Fourier(len(frame.column) - 1, size)
        self.voiced = zeros(len(frame.column))
        self.band = zeros(len(frame.column))
        self.whole = zeros(size)

    band: Floats1
    whole: Floats1


@kernel
def take_logs(h: Harmonics, v: Variances, f: Frame) -> None:
    """Lay out each source's log variances, about their mean, for the transform to a cepstrum."""
    h.cepstra.rows, whole, energy = f.classes - 1, row(h.whole), fill(0.0)
    for t in range(h.tiles):
        whole[t] = fill(0.0)
        for k in range(f.classes):
            whole[t] += row(v.now, k)[t]
        energy += whole[t]
    for k in range(1, f.classes):
        logs, mean, own = row(h.cepstra.samples, k - 1), fill(0.0), fill(0.0)
        for t in range(h.tiles):
            logs[t] = log2(row(v.now, k)[t] + v.tuning.harmonic_floor * whole[t])
            mean += logs[t]
            own += row(v.now, k)[t]
        h.band[k], centre = total(own) / total(energy), total(mean) / (h.tiles * WIDTH)
        for t in range(h.tiles):
            logs[t] -= centre
            logs[h.tiles + t] = fill(0.0)


@kernel
def pick_pitch(h: Harmonics, f: Frame) -> None:
    """Keep the strong periods of each cepstrum."""
    periods = row(h.periods)
    for k in range(1, f.classes):
        cepstrum, strongest = complex_row(h.cepstra.spectra, k - 1), fill(1e-9)
        for t in range(h.tiles):
            strongest = maximum(strongest, power(split(cepstrum[t])) * periods[t])
        peak = largest(strongest)
        h.voiced[k] = np.sqrt(peak) / (h.tiles * WIDTH)
        for t in range(h.tiles):
            point = split(cepstrum[t])
            cepstrum[t] = interleave(point * (power(point) * periods[t] / peak))
        cepstrum[h.tiles] = pair(0.0, 0.0)


@kernel
def deepen(h: Harmonics, v: Variances, f: Frame) -> None:
    for k in range(1, f.classes):
        for t in range(h.tiles):
            row(v.now, k)[t] *= exp2(minimum(row(h.cepstra.samples, k - 1)[t] * v.tuning.harmonic_gain, 4.0))
