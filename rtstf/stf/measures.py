"""The paper's measures: how disjoint sources are, how sparse a mixture is, and how well it was demixed."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from rtstf.errors import Error, UsageError
from rtstf.stf.checks import as_signals
from rtstf.stf.transforms import Coefficients, Floats, Transform, points, power

ENERGY_SHARE = 0.95  # the paper's r, for choosing a transform and the points to start from


@dataclass(frozen=True)
class Disjointness:
    """One value for each source. `sir` is a ratio of energies, and infinite for a source that no other touches."""

    psr: Floats
    sir: Floats
    wdo: Floats

    @property
    def awdo(self) -> float:
        return float(self.wdo.mean())

    @property
    def mwdo(self) -> float:
        return float(self.wdo.min())


def disjointness(sources: ArrayLike, transform: Transform) -> Disjointness:
    """Measure known sources, `(samples, sources)`.

    With Y the sum of the others, and Φ = 1 where |S| > |Y|:
    PSR = ‖ΦS‖² / ‖S‖², SIR = ‖ΦS‖² / ‖ΦY‖² and WDO = PSR − PSR / SIR. A source that never leads gets 0 for all three.
    """
    signals = as_signals(sources, "source")
    if not (heard := signals.any(axis=0)).all():
        raise Error(f"source {heard.argmin() + 1} is silent, so it has no disjointness: leave it out")
    values = points(transform.forward(signals))
    own, others = power(values), power(values.sum(axis=0) - values)
    leads = own > others
    kept, leaked, total = (own * leads).sum(axis=1), (others * leads).sum(axis=1), own.sum(axis=1)
    sir = np.divide(kept, leaked, out=np.where(kept > 0, np.inf, 0), where=leaked > 0)
    return Disjointness(kept / total, sir, (kept - leaked) / total)


class Cloud:
    """The points of a transformed mixture, ranked by ‖x‖."""

    def __init__(self, coefficients: Coefficients) -> None:
        self.points = points(coefficients)
        parts = np.ascontiguousarray(self.points).view(self.points.real.dtype)
        squares = np.einsum("cp,cp->p", parts, parts)
        self.energy = squares[::2] + squares[1::2] if np.iscomplexobj(self.points) else squares
        self._ranked = np.sort(self.energy)
        self._dropped = np.cumsum(self._ranked, dtype=np.float64)
        if not self._dropped[-1] > 0:
            raise Error("the mixture is silent, so it has no efficiency: check the recording")
        self._dropped /= self._dropped[-1]

    def efficiency(self, share: float = ENERGY_SHARE) -> float:
        return self._droppable(share) / len(self._ranked)

    def sumeff(self) -> float:
        """A point counts towards eff(r) for every r up to the share that is left once it has been dropped."""
        return float(1 - self._dropped.mean())

    def strongest(self, at_least: int) -> Coefficients:
        """Return the points that hold `ENERGY_SHARE` of the energy, or of the `at_least` largest."""
        first = max(0, min(self._droppable(ENERGY_SHARE), len(self._ranked) - at_least))
        return self.points.compress((self.energy >= self._ranked[first]) & (self.energy > 0), axis=1)

    def thinned(self, most: int, rng: np.random.Generator) -> Coefficients:
        """Return at most `most` points, drawn by their energy and scaled so that every sum of squares is unbiased."""
        if len(self.energy) <= most:
            return self.points
        total = np.cumsum(self.energy, dtype=np.float64)
        marks = (np.arange(most) + rng.random(most)) * (total[-1] / most)
        drawn, times = np.unique(np.searchsorted(total[:-1], marks, side="right"), return_counts=True)
        return np.asarray(self.points.take(drawn, axis=1) * np.sqrt(times * (total[-1] / most) / self.energy[drawn]))

    def _droppable(self, share: float) -> int:
        if not 0 <= share <= 1:
            raise UsageError(f"a share of {share} of the energy cannot stay: give 0 to 1")
        return int(np.searchsorted(self._dropped, (1 - share) * (1 + 1e-12), side="right"))


def efficiency(mixture: ArrayLike, transform: Transform, share: float = ENERGY_SHARE) -> float:
    """Return eff(share): the largest share of points, smallest first, that can go while `share` of the energy stays."""
    return Cloud(transform.forward(as_signals(mixture))).efficiency(share)


def sumeff(mixture: ArrayLike, transform: Transform) -> float:
    """Return the integral of eff(r) over r from 0 to 1."""
    return Cloud(transform.forward(as_signals(mixture))).sumeff()


def performance_index(demixing: ArrayLike, mixing: ArrayLike) -> float:
    """Return the Performance Index of G = demixing · mixing: 0 is perfect, and under 0.1 is good.

    PI = 1/(n(n−1)) · Σ_i [(Σ_k |g_ik| / max_j |g_ij| − 1) + (Σ_k |g_ki| / max_j |g_ji| − 1)]
    """
    left, right = np.asarray(demixing), np.asarray(mixing)
    if left.ndim != 2 or len(left) < 2 or left.shape != right.shape[::-1]:
        raise Error(
            f"the shapes {left.shape} and {right.shape} do not fit: give (n, channels) and (channels, n), n ≥ 2"
        )
    gains = np.abs(left @ right)
    if not (np.isfinite(gains).all() and gains.any(axis=0).all() and gains.any(axis=1).all()):
        raise Error("demixing · mixing is not finite, or loses a source or an output wholly, so it has no index")
    excess = sum((gains.sum(axis) / gains.max(axis) - 1).sum() for axis in (0, 1))
    return float(excess / (len(gains) * (len(gains) - 1)))
