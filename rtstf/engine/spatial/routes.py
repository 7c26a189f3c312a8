"""Add the classes up into the voices' spectra."""

from collections.abc import Sequence

import numpy as np

from rtstf.engine.frame import Frame
from rtstf.engine.frontend.selection import Selection
from rtstf.engine.frontend.stft import Fourier
from rtstf.engine.simd.kernels import kernel
from rtstf.engine.simd.lanes import complex_row, interleave, pair
from rtstf.engine.simd.options import WIDTH
from rtstf.engine.simd.records import Ints, Record
from rtstf.engine.snapshot import MOST_TRACKS
from rtstf.engine.voices import RESIDUAL_ROW, ROWS, Voice


class Routes(Record):
    bleed: float  # the share of the microphone that is left in every output
    residual: bool  # whether one more output holds the rest
    count: int  # of outputs, beside that
    references: int  # a bit for each slot at which some voice is heard
    output: Ints  # (classes,): the one that it is added to, or −1
    reference: Ints  # (outputs,): a slot
    rows: Ints  # (outputs,): of synthesis

    def __init__(self, bleed: float, residual: bool) -> None:
        self.bleed, self.residual = bleed, residual
        self.output = np.full(1 + MOST_TRACKS, -1)
        self.reference, self.rows = np.zeros((2, ROWS), np.int64)

    def connect(self, routes: Sequence[Voice | None], voices: Sequence[Voice], selection: Selection) -> None:
        """`routes` has the voice of each class. The other `voices` sound only if they are given some bleed."""
        slots = {microphone: slot for slot, microphone in enumerate(selection.microphones)}
        sounding = list(dict.fromkeys(filter(None, [*routes, *(voices if self.bleed else ())])))
        self.count = count = len(sounding)
        self.output[: len(routes)] = [sounding.index(voice) if voice else -1 for voice in routes]
        self.reference[:count] = [slots.get(voice.reference, 0) for voice in sounding]
        self.rows[: count + 1] = [*(voice.row for voice in sounding), RESIDUAL_ROW]
        self.references = sum({1 << slots.get(voice.reference, 0) for voice in (*voices, *sounding)}) or 1


@kernel
def emit(r: Routes, f: Frame, spectra: Fourier, outputs: Fourier) -> None:
    """Give out each voice's whole spectrum, at the level that it has at its microphone.

    The residual is the sum of the microphones at which voices are heard, less those voices.
    """
    tiles, outputs.rows = outputs.spectra.shape[1] // WIDTH, r.count + r.residual
    for n in range(r.count):
        microphone, output = complex_row(spectra.spectra, r.reference[n]), complex_row(outputs.spectra, n)
        for t in range(tiles):
            output[t] = microphone[t] * r.bleed
    for k in range(f.classes):
        if r.output[k] >= 0:
            m, voice = f.reference[k], complex_row(f.voices, k)
            microphone, output = complex_row(spectra.spectra, m), complex_row(outputs.spectra, r.output[k])
            for t in range(f.tiles):
                output[t] += interleave(voice[t] * ((1 - r.bleed) / f.trims[m]))
            for t in range(f.tiles, tiles):
                output[t] += microphone[t] * ((1 - r.bleed) * f.upper[k])
    for t in range(tiles if r.residual else 0):
        rest = pair(0.0, 0.0)
        for m in range(f.size):
            rest += complex_row(spectra.spectra, m)[t] * (r.references >> m & 1)
        for n in range(r.count):
            rest -= complex_row(outputs.spectra, n)[t]
        complex_row(outputs.spectra, r.count)[t] = rest
