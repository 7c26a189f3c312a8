"""The model of Rickard, Balan and Rosca (2003), streaming.

It is x = A s, with one real matrix A for all frequencies, and disjoint sources.
"""

import numpy as np
from numpy.typing import NDArray

from rtstf.engine.config import Config
from rtstf.engine.frame import Frame, measure
from rtstf.engine.frontend.stft import TINY, Framing
from rtstf.engine.simd.kernels import inline, kernel
from rtstf.engine.simd.lanes import (
    Complex,
    ComplexRow,
    complex_row,
    conj,
    fill,
    maximum,
    pair,
    power,
    real,
    row,
    total,
)
from rtstf.engine.simd.options import WIDTH
from rtstf.engine.simd.records import Floats1, Floats2, Floats3, Record, zeros
from rtstf.engine.snapshot import Snapshot
from rtstf.engine.spatial.demixer import Demixer

POWER_STEPS = 3  # a frame, towards each principal eigenvector, from the last one
MOST_GAIN = 1.25  # over a frame. Sources partly cancel in the mixture, so one can be a little louder than it
LEAST_SINGULAR = 0.02  # of the largest singular value of A: weaker directions are not inverted
EDGE = 1e12  # turns a comparison of shares into 0 or 1


class Mixing(Record):
    forgetting: float  # hop / memory
    columns: Floats2  # (classes, slots): A, transposed, with rows of unit length
    unmixing: Floats2  # (classes, slots): what gives each source from a point
    covariances: Floats3  # (classes, slots, slots): Re R
    chosen: Floats2  # (classes, bins): 1 at a source's points
    vector: Floats1  # scratch


@inline
def _project(weights: Floats2, k: int, x: ComplexRow) -> Complex:
    result = pair(0.0, 0.0)
    for m in range(weights.shape[1]):
        result += x[m] * weights[k, m]
    return result


@kernel
def partition(a: Mixing, f: Frame) -> None:
    """Give each point to the k with the largest |a_kᵀ x|²."""
    for t in range(f.tiles):
        best, free = fill(TINY), fill(1.0)
        for k in range(1, f.classes):
            fit = row(a.chosen, k)[t] = power(_project(a.columns, k, complex_row(f.mixture, t)))
            best = maximum(best, fit)
        for k in range(1, f.classes):
            wins = row(a.chosen, k)[t] = free * maximum(1.0 - (best - row(a.chosen, k)[t]) / best * EDGE, 0.0)
            free -= wins


@kernel
def update_mixing(a: Mixing, f: Frame) -> None:
    """R_k ← λ R_k + Σ x xᴴ over k's points, and a_k ← the principal eigenvector of its real part."""
    for k in range(1, f.classes):
        chosen = row(a.chosen, k)
        for i in range(f.size):
            for j in range(i + 1):
                sums = fill(0.0)
                for t in range(f.tiles):
                    x = complex_row(f.mixture, t)
                    sums += chosen[t] * real(x[i] * conj(x[j]))
                entry = (1 - a.forgetting) * a.covariances[k, i, j] + total(sums) + TINY * (i == j)
                a.covariances[k, i, j] = a.covariances[k, j, i] = entry if abs(entry) > TINY / 2 else 0.0
        for _ in range(POWER_STEPS):
            norm = 1e-100
            for i in range(f.size):
                entry = 0.0
                for j in range(f.size):
                    entry += a.covariances[k, i, j] * a.columns[k, j]
                a.vector[i], norm = entry, norm + entry * entry
            for i in range(f.size):
                a.columns[k, i] = a.vector[i] / np.sqrt(norm)


@kernel
def unmix(a: Mixing, f: Frame, linear: bool) -> None:
    """Each source at its reference: from its own points, or from the inverse of A.

    The inverse blows up whatever does not fit the model, so no source may be much louder than its microphone.
    """
    for t in range(f.tiles):
        complex_row(f.voices, 0)[t] = complex_row(f.mixture, t)[f.reference[0]] * (1.0 if f.classes == 1 else 0.0)
    for k in range(1, f.classes):
        voice, given, heard = complex_row(f.voices, k), fill(TINY), fill(0.0)
        for t in range(f.tiles):
            source = _project(a.unmixing if linear else a.columns, k, complex_row(f.mixture, t))
            kept = fill(1.0) if linear else row(a.chosen, k)[t]
            voice[t] = source * (kept * a.columns[k, f.reference[k]])
            given += power(voice[t])
            heard += power(complex_row(f.mixture, t)[f.reference[k]])
        most = MOST_GAIN * np.sqrt(total(heard) / total(given))
        for t in range(f.tiles if linear and most < 1 else 0):
            voice[t] *= most


class InstantaneousDemixer(Demixer):
    """The localiser's gains start each column. From there the paper's two steps carry it."""

    def __init__(self, frame: Frame, framing: Framing, config: Config) -> None:
        self.frame, self._linear = frame, config.linear
        self._voiced: list[int] = []  # the classes that have a voice
        capacity, size = len(frame.level), frame.size
        self.state = state = Mixing()
        state.forgetting = min(1.0, framing.hop_s / config.engine.memory_s)
        state.columns, state.unmixing = zeros(2, capacity, size)
        state.covariances, state.vector = zeros(capacity, size, size), zeros(size)
        state.chosen = zeros(capacity, self.frame.tiles * WIDTH)

    def demix(self) -> None:
        state, frame, linear = self.state, self.frame, self._linear
        partition(state, frame)
        if linear and frame.classes > 1:
            state.unmixing[1 : frame.classes] = np.linalg.pinv(state.columns[1 : frame.classes].T, LEAST_SINGULAR)
            if 0 < len(self._voiced) < frame.classes - 1:  # no voice spends a null on a spare track
                state.unmixing[self._voiced] = np.linalg.pinv(state.columns[self._voiced].T, LEAST_SINGULAR)
        unmix(state, frame, linear)
        measure(frame)
        update_mixing(state, frame)

    def gains(self, tracks: Snapshot) -> NDArray[np.float32]:
        return np.array(self.state.columns[1 : len(tracks.labels) + 1])

    def by_class(self) -> list[NDArray[np.float32]]:
        return [self.state.columns, self.state.covariances]

    def move(self, tracks: Snapshot) -> None:
        """Start a column again if it is new, or has been drawn off to where the localiser hears another source."""
        self._voiced = [k for k, label in enumerate(tracks.labels, 1) if label.voice is not None]
        columns = self.state.columns[1 : len(tracks.labels) + 1]
        for n, likeness in enumerate(abs(columns @ tracks.gain.T)):
            if likeness[n] <= likeness.max() - 1e-6 or not likeness.any():
                columns[n], self.state.covariances[n + 1] = tracks.gain[n], 0
