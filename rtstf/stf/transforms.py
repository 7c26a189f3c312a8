"""The transforms in which sources may be disjoint. Each keeps the energy and is invertible."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray
from scipy import fft

from rtstf.errors import UsageError

Floats = NDArray[np.floating]
Coefficients = NDArray[Any]  # (channels, frames, bins): real in time, and otherwise complex


@dataclass(frozen=True)
class Transform:
    """A Fourier transform in windows of `window` samples: 1 is time, and None is one window over the whole signal.

    Between those, windows are sine-shaped (the square root of Hann) and overlap by half.
    """

    window: int | None

    def __post_init__(self) -> None:
        if self.window not in (None, 1) and (self.window < 2 or self.window % 2):
            raise UsageError(
                f"a window of {self.window} samples cannot overlap by half: give 1, None or an even length"
            )

    def __str__(self) -> str:
        return {1: "time", None: "frequency"}.get(self.window, f"time-frequency ({self.window} samples)")

    def forward(self, signals: ArrayLike) -> Coefficients:
        """Turn `(samples, channels)` into `(channels, frames, bins)`."""
        rows = np.asarray(signals).T
        rows = np.ascontiguousarray(rows, np.float32 if rows.dtype == np.float32 else np.float64)
        if self.window == 1:
            return rows[:, :, None]
        if self.window is None:
            frames = rows[:, None]
        else:
            hop = self.window // 2
            padded = np.pad(rows, ((0, 0), (hop, hop + -rows.shape[1] % hop)))
            frames = sliding_window_view(padded, self.window, axis=1)[:, ::hop] * _sine(self.window).astype(rows.dtype)
        spectra: Coefficients = fft.rfft(frames)
        spectra *= _one_sided(frames.shape[-1]).astype(rows.dtype)
        return spectra

    def inverse(self, coefficients: Coefficients, samples: int) -> Floats:
        """Turn `(channels, frames, bins)` back into `(samples, channels)`."""
        if self.window == 1:
            return coefficients[:, :, 0].T
        length = self.window or samples
        frames: Floats = fft.irfft(coefficients / _one_sided(length).astype(coefficients.real.dtype), length)
        if self.window is None:
            return frames[:, 0].T
        frames *= _sine(length)
        overlapped = frames[:, :-1, length // 2 :] + frames[:, 1:, : length // 2]
        return overlapped.reshape(len(frames), -1)[:, :samples].T


TD, TF, FD = Transform(1), Transform(512), Transform(None)
PAPER_TRANSFORMS = (TD, TF, FD)


def points(coefficients: Coefficients) -> NDArray[Any]:
    """Return the same values as `(channels, points)`."""
    return coefficients.reshape(len(coefficients), -1)


def power(values: NDArray[Any]) -> Floats:
    return np.asarray(values.real**2 + values.imag**2 if np.iscomplexobj(values) else values**2)


def _sine(length: int) -> Floats:
    return np.sin(np.pi * (np.arange(length) + 0.5) / length)


def _one_sided(length: int) -> Floats:
    """The scale of each bin that keeps the energy: all but 0 Hz and the Nyquist bin stand for two."""
    scale = np.full(length // 2 + 1, np.sqrt(2 / length))
    scale[[0] if length % 2 else [0, -1]] = np.sqrt(1 / length)
    return scale
