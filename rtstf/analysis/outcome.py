"""Did it separate? The outputs are judged by what they share, and by what they leave out."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from rtstf.analysis.meters import SPECTROGRAM_MS, Spectrogram
from rtstf.results.report import Report
from rtstf.stf.transforms import Floats, Transform, power

SAME_WORDS = 0.5  # of coherence between two outputs
LEAKY = 0.25  # of overlap between their spectrograms
LEFT_OUT = 0.1  # of the outputs' energy
OVER_FLOOR = 6  # times a frequency's median power, which steady noise seldom passes


def shared_sound(separated: Spectrogram) -> Iterator[str]:
    """Name the outputs that hold the same sound."""
    coherence, overlap = separated.kinship()
    pairs = sorted(combinations(range(len(overlap)), 2), key=lambda pair: -overlap[pair])
    if twins := [f"{a + 1} and {b + 1}" for a, b in pairs if coherence[a, b] > SAME_WORDS]:
        yield f"sources {', '.join(twins)} speak the same words: one talker or their echo has two outputs"
    if leaky := [f"{a + 1} and {b + 1}" for a, b in pairs if coherence[a, b] <= SAME_WORDS and overlap[a, b] > LEAKY]:
        yield f"sources {', '.join(leaky)} leak into each other: move the microphones nearer, or add some"


def left_out(mixture: Floats, sources: Floats, report: Report) -> float:
    """Return the energy that comes and goes on no output, over the outputs'. Both arrays are `(frames, channels)`.

    Steady noise does not count. Nor does, at one channel, what a source that is heard at another could account for.
    Lost speech reaches every channel, so the one with the least is taken.
    """
    transform = Transform(2 * round(report.rate * SPECTROGRAM_MS / 2000))
    spectra = transform.forward(sources.astype(np.float32))
    heard_at = np.array([source.channel or 0 for source in report.sources])
    energies = []
    for channel in set(heard_at.tolist()) - {0}:
        rest = transform.forward(mixture[:, [channel - 1]].astype(np.float32))[0] - spectra[heard_at == channel].sum(0)
        floor = OVER_FLOOR * np.median(power(rest), axis=0) + (2 * np.abs(spectra[heard_at != channel]).sum(0)) ** 2
        energies.append(float(np.maximum(power(rest) - floor, 0).sum()))
    return min(energies, default=0.0) / max(float(power(spectra).sum()), 1e-30)
