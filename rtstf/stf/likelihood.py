"""The paper's maximum-likelihood loop: partition the points, estimate the mixing, and repeat.

It maximises J = Σ_points |a_kᴴ x|² / ‖a_k‖², where k is the point's source.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from rtstf.stf.matrices import upright
from rtstf.stf.transforms import Coefficients, Floats, points, power

START_POINTS = 300
CHUNK = 1024  # points handled at once, so that their projections stay in the first caches
RESIDUE = 1e-14  # of the energy: what rounding leaves in an R_k once all its points have gone
SAME_COLUMN = 1 - 1e-9  # the cosine above which two columns are one

Labels = NDArray[np.int32]


@dataclass(frozen=True)
class Step:
    """The state after one mixing step."""

    mixing: Floats  # (channels, sources), with columns of unit norm
    likelihood: float  # J, as a share of the mixture's energy
    wdo: Floats | None  # of each output of the inverse; None with more sources than channels


class Partition:
    """The points of one transformed mixture, each given to a source, with each source's R_k = Re Σ x xᴴ.

    Points are assigned in float32, for speed. R_k is kept in float64, and only points that change hands update it.
    """

    def __init__(self, coefficients: Coefficients, sources: int) -> None:
        values = np.ascontiguousarray(points(coefficients))
        channels, count = values.shape
        flat = values.view(values.real.dtype)
        self._points = flat.reshape(channels, count, -1)  # the last axis: the real part, and any imaginary part
        self._total = (flat @ flat.T).astype(np.float64)
        self._scale = float(np.trace(self._total)) ** -0.5
        self._chunks = np.zeros((-(-count // CHUNK), channels, self._points.shape[2], CHUNK), np.float32)
        for chunk, start in zip(self._chunks, range(0, count, CHUNK), strict=True):
            part = self._points[:, start : start + CHUNK].swapaxes(1, 2)
            np.multiply(part, self._scale, out=chunk[..., : part.shape[2]], casting="same_kind")
        self._labels = np.full(count, -1, np.int32)
        self._scatter = np.zeros((sources, channels, channels))

    def assign(self, mixing: Floats) -> tuple[Labels, Floats | None]:
        """Give each point to the k with the largest |a_kᴴ x|², for unit a_k. Also measure the inverse's outputs."""
        from rtstf.stf.kernels import scan  # loads numba, which the default method seldom needs

        channels, sources = mixing.shape
        demixing = np.linalg.pinv(mixing) if sources <= channels else np.zeros((0, channels))
        rows = np.vstack([mixing.T, demixing, demixing.sum(axis=0)]).astype(np.float32)
        labels = np.empty(len(self._chunks) * CHUNK, np.int32)
        lead = scan(self._chunks, rows, sources, labels)
        labels = labels[: len(self._labels)]
        if sources > channels:
            return labels, None
        energy = (demixing @ self._total * demixing).sum(axis=1) * self._scale**2
        return labels, lead / np.maximum(energy, np.finfo(float).tiny)

    def mix(self, labels: Labels, fallback: Floats) -> tuple[Floats, float]:
        """Return each R_k's principal eigenvector, and J. A source without energy keeps its column of `fallback`."""
        from rtstf.stf.kernels import move

        move(self._points, labels, self._labels, self._scatter)
        values, vectors = np.linalg.eigh(self._scatter, UPLO="L")
        energy = values.sum()
        heard = values[:, -1] > RESIDUE * energy
        return upright(np.where(heard, vectors[:, :, -1].T, fallback)), float(values[:, -1].sum() / energy)

    def climb(self, start: Floats, loops: int, tolerance: float) -> Iterator[Step]:
        """Run the loop from `start`, until J rises by under `tolerance` of the energy, or `loops` times."""
        mixing, before = upright(start), -np.inf
        labels, _ = self.assign(mixing)
        for _ in range(loops):
            mixing, likelihood = self.mix(labels, mixing)
            mixing = self._revived(mixing)
            labels, wdo = self.assign(mixing)
            yield Step(mixing, likelihood, wdo)
            if likelihood - before < tolerance:
                return
            before = likelihood

    def _revived(self, mixing: Floats) -> Floats:
        """Move a column that has no points, or that repeats another, to the point that is explained worst.

        A start misses any source outside 95% of the energy. The paper leaves such columns open; this cannot lower J.
        """
        energy = np.trace(self._scatter, axis1=1, axis2=2)
        idle = (energy <= RESIDUE * energy.sum()) | np.tril(np.abs(mixing.T @ mixing) > SAME_COLUMN, -1).any(axis=1)
        if not idle.any():
            return mixing
        mixing = mixing.copy()
        for k in np.flatnonzero(idle):
            explained = (np.tensordot(mixing[:, ~idle].T, self._points, 1) ** 2).sum(axis=2).max(axis=0)
            worst = self._points[:, np.argmax((self._points**2).sum(axis=(0, 2)) - explained)]
            mixing[:, k], idle[k] = np.linalg.eigh(worst @ worst.T)[1][:, -1], False
        return upright(mixing)


def random_start(channels: int, sources: int, rng: np.random.Generator) -> Floats:
    return upright(rng.standard_normal((channels, sources)))


def clustered_start(strong: NDArray[Any], sources: int, rng: np.random.Generator) -> Floats:
    """Cluster 300 of the `strong` points, `(channels, points)`, by average linkage under 1 − |xᴴy| / (‖x‖ ‖y‖)."""
    start = random_start(len(strong), sources, rng)  # for any source that gets no cluster
    drawn = strong[:, rng.choice(strong.shape[1], min(START_POINTS, strong.shape[1]), replace=False)]
    if drawn.shape[1] < 2:
        return start
    units = drawn / np.sqrt(power(drawn).sum(axis=0))
    distances = 1 - np.abs(squareform(units.conj().T @ units, checks=False))
    clusters = fcluster(linkage(np.maximum(distances, 0), "average"), sources, "maxclust")
    members = [drawn[:, clusters == k + 1] for k in range(clusters.max())]
    start[:, : len(members)] = np.linalg.eigh([(m @ m.conj().T).real for m in members])[1][:, :, -1].T
    return start
