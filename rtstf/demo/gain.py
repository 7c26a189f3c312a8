"""How much a separator gains over simply picking the best microphone."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from rtstf.analysis.scores import si_sdr

Audio = NDArray[np.float32]


@dataclass(frozen=True)
class Outcome:
    """One talker's SI-SDR in dB, at their best microphone and at their output. Columns count from 0."""

    column: int | None
    before: float
    after: float

    @property
    def gain(self) -> float:
        return self.after - self.before


def outcomes(images: Audio, mix: Audio, outputs: Audio) -> list[Outcome]:
    """Match talkers to outputs, one each for the whole length. A talker left without an output gains nothing.

    `images` is `(talkers, frames, channels)`: each talker alone at every microphone, reverberation included. An output
    is held against the channel that it resembles most. Silent outputs count as none.
    """
    used = np.flatnonzero(outputs.any(axis=0))
    channels = mix.shape[1]
    signals = np.hstack([mix, outputs[:, used]])
    before, after = [], []
    for image in images:
        heard = np.flatnonzero(image.any(axis=0))
        table = si_sdr(image[:, heard], signals)
        before.append(float(table[np.arange(len(heard)), heard].max()))
        after.append(table[:, channels:].max(axis=0))
    results = [Outcome(None, level, level) for level in before]
    for talker, match in zip(*linear_sum_assignment(np.array(after), maximize=True), strict=True):
        results[talker] = Outcome(int(used[match]), before[talker], float(after[talker][match]))
    return results
