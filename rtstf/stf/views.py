"""The whitened mixture in each transform of a ladder of windows."""

from dataclasses import dataclass

import numpy as np

from rtstf.stf.priors import sampled
from rtstf.stf.transforms import FD, TD, Coefficients, Floats, Transform

WINDOWS = (64, 256, 1024, 4096)  # samples; those that fit the mixture `FEWEST_WINDOWS` times join time and frequency
FEWEST_WINDOWS = 3


@dataclass(frozen=True, eq=False)
class View:
    """The whitened mixture in one transform, as real `(channels, coefficients)` of mean square 1."""

    transform: Transform
    values: Floats

    @classmethod
    def of(cls, white: Floats, transform: Transform) -> "View":
        if transform == TD:
            return cls(TD, np.ascontiguousarray(white.T))
        length = transform.window or len(white)
        if transform == FD:
            spectra = FD.forward(white)
        else:  # zeros at the ends would pass for sparseness, so the signal is wrapped round instead
            hop = length // 2
            spectra = transform.forward(np.pad(white, ((0, hop + -len(white) % hop), (0, 0)), "wrap"))[:, 1:-1]
        parts = np.ascontiguousarray(spectra).view(white.dtype)
        parts[..., 1] = parts[..., length]  # the first bin has no imaginary part, so the last value takes its place
        values = parts[..., :length].reshape(len(parts), -1)
        return cls(transform, values if transform == FD else values * 2**0.5)  # each sample is in two windows

    def at_rest(self, rows: Floats) -> "View":
        """In time, move 0 from each source's mean to its median, which is where pulses rest."""
        if self.transform != TD:
            return self
        rest = np.linalg.solve(rows, np.median(rows @ sampled(self.values), axis=1))
        return View(TD, self.values - rest.astype(self.values.dtype)[:, None])

    def sources(self, rows: Floats) -> Floats:
        return rows.astype(self.values.dtype) @ self.values

    @property
    def points(self) -> Coefficients:
        """The same values, paired into complex points in every transform but time."""
        if self.transform == TD:
            return self.values
        paired = np.ascontiguousarray(self.values[:, : self.values.shape[1] // 2 * 2])
        return paired.view(np.result_type(paired, 1j))


def ladder(white: Floats) -> list[View]:
    """Return the views from time, first, to frequency, last."""
    windows = [Transform(window) for window in WINDOWS if FEWEST_WINDOWS * window <= len(white)]
    return [View.of(white, transform) for transform in (TD, *windows, FD)]
