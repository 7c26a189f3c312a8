"""What `analyze` measures of a recording as it passes, in bounded memory."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtstf.stf.transforms import Floats, Transform, power

FLAT_TOP = 0.9999  # of a channel's peak: two samples in a row above this are clipped, at whatever level
SPECTROGRAM_MS = 48
SPECTROGRAM_HZ = 8_000  # speech shows little above this
SPECTROGRAM_COLUMNS = 1_000
SAMPLE_SECONDS, SAMPLE_VALUES = 30, 2**22  # the most of a recording on which efficiency and WDO are measured
SAMPLE_PIECES = 6


def widened(values: NDArray[Any], width: int, *axes: int) -> NDArray[Any]:
    """Pad these axes with zeros, up to `width`."""
    if values.shape[axes[0]] >= width:
        return values
    return np.pad(values, [(0, (width - size) * (axis in axes)) for axis, size in enumerate(values.shape)])


class Levels:
    """Each channel's level, peak, offset and clipping."""

    def __init__(self, channels: int) -> None:
        self.frames = 0
        self.peak = np.zeros(channels)
        self._sums, self._squares, self._flat = np.zeros(channels), np.zeros(channels), np.zeros(channels)

    def feed(self, block: Floats) -> None:
        rows = np.array(block.T, np.float64, order="C")
        self.frames += len(block)
        self._sums += rows.sum(axis=1)
        self._squares += np.einsum("cn,cn->c", rows, rows)
        sizes = np.abs(rows)
        peak = np.maximum(self.peak, sizes.max(axis=1))
        self._flat[self.peak < FLAT_TOP * peak] = 0  # those were not the top after all
        top = sizes > FLAT_TOP * peak[:, None]
        self._flat += (top[:, 1:] & (rows[:, 1:] == rows[:, :-1])).sum(axis=1)
        self.peak = peak

    @property
    def offset(self) -> Floats:
        return self._sums / self.frames

    @property
    def rms(self) -> Floats:
        return np.sqrt(np.maximum(self._squares / self.frames - self.offset**2, 0))

    @property
    def clipped(self) -> Floats:
        """The share of samples on a flat top."""
        return self._flat / self.frames


class Spectrogram:
    """`power` is `(channels, columns, bins)`, with as many frames pooled in a column as the length calls for.

    Blocks may have any width: a channel is silent where a block lacks it.
    """

    def __init__(self, rate: int, frames: int, channels: int) -> None:
        self._hop = round(rate * SPECTROGRAM_MS / 2000)
        self._transform = Transform(2 * self._hop)
        count = max(1, frames // self._hop - 1)
        self._pooled = -(-count // SPECTROGRAM_COLUMNS)
        bins = min(self._hop, round(SPECTROGRAM_HZ * 2 * self._hop / rate))
        self.top_hz = bins * rate / (2 * self._hop)
        self.power = np.zeros((channels, -(-count // self._pooled), bins))
        self._held = np.zeros((0, channels), np.float32)
        self._cross = np.zeros((bins, channels, channels), np.complex128)
        self._overlap = np.zeros((channels, channels))
        self._done = 0

    def feed(self, block: Floats) -> None:
        self.widen(block.shape[1])
        self._held = np.concatenate([self._held, widened(block, len(self.power), 1)], dtype=np.float32)
        count = len(self._held) // self._hop - 1
        if count < 1:
            return
        if len(self.power):
            self._add(count)
        self._held, self._done = self._held[count * self._hop :], self._done + count

    def widen(self, channels: int) -> None:
        self.power, self._held = widened(self.power, channels, 0), widened(self._held, channels, 1)
        self._cross, self._overlap = widened(self._cross, channels, 1, 2), widened(self._overlap, channels, 0, 1)

    def kinship(self) -> tuple[Floats, Floats]:
        """For each two channels, from 0 to 1: their coherence, and the cosine between their magnitude spectrograms."""
        energy = self._overlap.diagonal()
        scale = np.sqrt(np.outer(energy, energy)) + 1e-30
        return np.abs(self._cross).sum(axis=0) / scale, self._overlap / scale

    def _add(self, count: int) -> None:
        whole = self._transform.forward(self._held[: (count + 1) * self._hop])[:, 1:-1, : self.power.shape[2]]
        columns = np.minimum((self._done + np.arange(count)) // self._pooled, self.power.shape[1] - 1)
        filled, starts = np.unique(columns, return_index=True)
        self.power[:, filled] += np.add.reduceat(power(whole), starts, axis=1)
        by_bin, sizes = np.ascontiguousarray(whole.transpose(2, 0, 1)), np.abs(whole).reshape(len(whole), -1)
        self._cross += by_bin @ by_bin.conj().swapaxes(1, 2)
        self._overlap += sizes @ sizes.T


class Sample:
    """A short recording whole, or stretches spread evenly over a long one. `at` holds their frames' indices."""

    def __init__(self, rate: int, frames: int, channels: int) -> None:
        """`channels` sets the length alone: `values` is as wide as the widest block."""
        most = min(SAMPLE_SECONDS * rate, SAMPLE_VALUES // channels)
        self.at: NDArray[np.intp] = np.arange(min(frames, most))
        if frames > most:
            size = most // SAMPLE_PIECES
            self.at = (np.linspace(0, frames - size, SAMPLE_PIECES, dtype=np.intp)[:, None] + np.arange(size)).ravel()
        self.values = np.zeros((len(self.at), 0), np.float32)
        self._seen = 0

    def feed(self, block: Floats) -> None:
        first, last = np.searchsorted(self.at, [self._seen, self._seen + len(block)])
        self.values = widened(self.values, block.shape[1], 1)
        self.values[first:last, : block.shape[1]] = block[self.at[first:last] - self._seen]
        self._seen += len(block)
