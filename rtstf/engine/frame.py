"""One frame's way into a model and out of it, whatever the model.

Frequency is cut into tiles of `WIDTH` bins, and everything that belongs to a tile lies together in memory.
Class 0 is the background, and class k is the k-th track.
"""

import numpy as np

from rtstf.engine.frontend.selection import Selection
from rtstf.engine.frontend.stft import TINY, Fourier, Framing
from rtstf.engine.simd.kernels import kernel
from rtstf.engine.simd.lanes import complex_row, conj, fill, power, real, split, total
from rtstf.engine.simd.options import TILES_A_BAND, WIDTH
from rtstf.engine.simd.records import Floats1, Floats2, Floats3, Ints, Record, zeros
from rtstf.engine.tuning import Tuning

UPPER_SHARE = 3  # above the modelled band, a source keeps the share that it has in the top third of that band


class Frame(Record):
    tuning: Tuning
    size: int  # slots
    tiles: int
    classes: int  # that are awake
    trims: Floats1  # (slots,)
    khz: Floats1  # (bins,)
    offset: Floats1  # (2 bins,): the spectrum of a DC offset
    mixture: Floats3  # (tiles, slots, 2 WIDTH)
    voices: Floats2  # (classes, 2 bins): each class at its reference
    reference: Ints  # (classes,): a slot
    level: Floats1  # (classes,): energy in this frame
    upper: Floats1  # (classes,): the gain above the modelled band

    def __init__(self, framing: Framing, selection: Selection, tiles: int, capacity: int, tuning: Tuning) -> None:
        self.tuning, bins = tuning, tiles * WIDTH
        self.size, self.tiles, self.classes = len(selection), tiles, 1
        self.trims, self.khz = np.array(selection.trims), np.arange(bins) * framing.bin_hz / 1000
        self.offset = np.fft.rfft(framing.analysis.astype(np.float64))[:bins].astype(np.complex64).view(np.float32)
        self.mixture, self.voices = zeros(tiles, self.size, 2 * WIDTH), zeros(capacity, 2 * bins)
        self.reference = np.zeros(capacity, np.int64)
        self.level, self.upper = zeros(2, capacity)


@kernel
def observe(f: Frame, spectra: Fourier) -> None:
    """Take in the microphones' spectra, trimmed and without DC."""
    for t in range(f.tiles):
        offset = split(complex_row(f.offset)[t])
        for m in range(f.size):
            x = split(complex_row(spectra.spectra, m)[t]) - offset * spectra.spectra[m, 0].real
            complex_row(f.mixture, t)[m] = x * f.trims[m]


@kernel
def measure(f: Frame) -> None:
    """Find each class's energy, and its gain above the modelled band."""
    for k in range(f.classes):
        m, voice = f.reference[k], complex_row(f.voices, k)
        energy, kept, heard = fill(0.0), fill(0.0), fill(TINY)
        for t in range(f.tiles):
            energy += power(voice[t])
        for t in range(f.tiles - TILES_A_BAND * max(1, f.tiles // TILES_A_BAND // UPPER_SHARE), f.tiles):
            kept += real(voice[t] * conj(complex_row(f.mixture, t)[m]))
            heard += power(complex_row(f.mixture, t)[m])
        f.level[k], f.upper[k] = total(energy), min(max(total(kept) / total(heard), 0.0), 1.0)
