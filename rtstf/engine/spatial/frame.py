"""One frame's way into a model and out of it, whatever the model.

Frequency is cut into tiles of `WIDTH` bins, and everything that belongs to a tile lies together in memory.
Class 0 is the background, and class k is the k-th track.
"""

import numpy as np

from rtstf.engine.frontend.selection import Selection
from rtstf.engine.frontend.stft import TINY, Fourier, Framing
from rtstf.engine.simd.kernels import kernel
from rtstf.engine.simd.lanes import complex_row, conj, fill, interleave, power, real, split, total
from rtstf.engine.simd.options import TILES_A_BAND, WIDTH
from rtstf.engine.simd.records import Floats1, Floats2, Floats3, Ints, Record, zeros
from rtstf.engine.tuning import Tuning

UPPER_SHARE = 3  # above the modelled band, a source keeps the share that it has in the top third of that band


class Frame(Record):
    tuning: Tuning
    size: int  # slots
    tiles: int
    classes: int  # in use
    bleed: float  # the share of the microphone that is left in every output
    trims: Floats1  # (slots,)
    khz: Floats1  # (bins,)
    offset: Floats1  # (2 bins,): the spectrum of a DC offset
    mixture: Floats3  # (tiles, slots, 2 WIDTH)
    voices: Floats2  # (classes, 2 bins): each class at its reference
    column: Ints  # (classes,)
    reference: Ints  # (classes,): a slot
    level: Floats1  # (classes,): energy in this frame; for the background, that of the whole mixture
    upper: Floats1  # (classes,): the gain above the modelled band

    def __init__(
        self, framing: Framing, selection: Selection, tiles: int, capacity: int, bleed: float, tuning: Tuning
    ) -> None:
        self.tuning, bins = tuning, tiles * WIDTH
        self.size, self.tiles, self.classes, self.bleed = len(selection), tiles, 1, bleed
        self.trims, self.khz = np.array(selection.trims), np.arange(bins) * framing.bin_hz / 1000
        self.offset = np.fft.rfft(framing.analysis.astype(np.float64))[:bins].astype(np.complex64).view(np.float32)
        self.mixture, self.voices = zeros(tiles, self.size, 2 * WIDTH), zeros(capacity, 2 * bins)
        self.column, self.reference = np.zeros((2, capacity), np.int64)
        self.level, self.upper = zeros(2, capacity)


@kernel
def observe(f: Frame, spectra: Fourier) -> None:
    """Take in the microphones' spectra, trimmed and without DC."""
    energy = fill(0.0)
    for t in range(f.tiles):
        offset = split(complex_row(f.offset)[t])
        for m in range(f.size):
            x = (split(complex_row(spectra.spectra, m)[t]) - offset * spectra.spectra[m, 0].real) * f.trims[m]
            complex_row(f.mixture, t)[m] = x
            energy += power(x)
    f.level[0] = total(energy) / f.size


@kernel
def measure(f: Frame) -> None:
    """Find each source's energy, and its gain above the modelled band."""
    for k in range(1, f.classes):
        m, voice = f.reference[k], complex_row(f.voices, k)
        energy, kept, heard = fill(0.0), fill(0.0), fill(TINY)
        for t in range(f.tiles):
            energy += power(voice[t])
        for t in range(f.tiles - TILES_A_BAND * max(1, f.tiles // TILES_A_BAND // UPPER_SHARE), f.tiles):
            kept += real(voice[t] * conj(complex_row(f.mixture, t)[m]))
            heard += power(complex_row(f.mixture, t)[m])
        f.level[k], f.upper[k] = total(energy), min(max(total(kept) / total(heard), 0.0), 1.0)


@kernel
def emit(f: Frame, spectra: Fourier, outputs: Fourier, sounding: bool) -> None:
    """Give out each source's whole spectrum, at the level that it has at its microphone."""
    outputs.rows = 0
    for k in range(1, f.classes if sounding else 0):
        if f.column[k] >= 0:
            outputs.rows = max(outputs.rows, f.column[k] + 1)
            m, voice = f.reference[k], complex_row(f.voices, k)
            microphone, output = complex_row(spectra.spectra, m), complex_row(outputs.spectra, f.column[k])
            for t in range(f.tiles):
                output[t] = interleave(voice[t] * ((1 - f.bleed) / f.trims[m])) + microphone[t] * f.bleed
            for t in range(f.tiles, outputs.spectra.shape[1] // WIDTH):
                output[t] = microphone[t] * (f.bleed + (1 - f.bleed) * f.upper[k])
