"""An estimated mixing matrix, and the ways from it to the sources."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations
from math import comb
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from rtstf.errors import Error, UsageError
from rtstf.stf.checks import as_signals
from rtstf.stf.transforms import Coefficients, Floats, Transform, points, power

Recovery = Literal["inverse", "partition", "subsets"]

MOST_SUBSETS = 70  # every choice of M among 8 sources; past this, time would explode
NEIGHBOUR_WEIGHT = 0.5  # of the adjacent bins and frames, in a point's local energy
SHARPNESS = 2.0  # the power of a subset's likelihood: about the number of points that a local energy pools
STRETCH = 2**16  # samples recovered at once


@dataclass(frozen=True)
class Estimate:
    """`mixing` is `(channels, sources)`, with columns of unit norm: mixture ≈ sources @ mixing.T."""

    mixing: Floats
    transform: Transform

    @property
    def demixing(self) -> Floats:
        """The (pseudo-)inverse, `(sources, channels)`. There is none for more sources than channels."""
        channels, count = self.mixing.shape
        if count > channels:
            raise UsageError(f"{count} sources in {channels} channels have no inverse: use the partition or subsets")
        scale = np.linalg.norm(self.mixing, axis=1) if count == channels else np.ones(channels)  # for unlike units
        scale[scale == 0] = 1
        return np.asarray(np.linalg.pinv(self.mixing / scale[:, None]) / scale)

    def sources(self, mixture: ArrayLike, by: Recovery | None = None) -> Floats:
        """Return the sources of `(samples, channels)`, as `(samples, sources)`.

        "inverse" is linear, and the default where it exists. "partition" is the paper's: a_kᴴ x on k's points, and 0
        elsewhere. "subsets", the default for more sources than channels, lets as many sources share a point as there
        are channels, so that they add up to the mixture.
        """
        signals = as_signals(mixture)
        if signals.shape[1] != len(self.mixing):
            raise Error(
                f"the mixture has {signals.shape[1]} channels and the matrix {len(self.mixing)}: they must agree"
            )
        parts = list(self.stream([signals], by))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def stream(self, blocks: Iterable[Floats], by: Recovery | None = None) -> Iterator[Floats]:
        """As `sources`, block by block. Memory is bounded, but for a partition or subsets in frequency."""
        channels, count = self.mixing.shape
        if by is None:
            by = "inverse" if count <= channels else "subsets" if comb(count, channels) <= MOST_SUBSETS else "partition"
        if by == "inverse":
            demixing = self.demixing
            yield from (block @ demixing.T for block in blocks)
            return
        if by not in ("partition", "subsets"):
            raise UsageError(f"sources cannot be had by {by!r}: give 'inverse', 'partition' or 'subsets'")
        if by == "subsets" and not 1 <= comb(count, channels) <= MOST_SUBSETS:
            raise UsageError(f"{count} sources in {channels} channels give no subsets, or too many: use the partition")
        split = _by_subsets if by == "subsets" else _by_partition
        for stretch, wanted in _stretches(blocks, self.transform):
            yield self.transform.inverse(split(self.transform.forward(stretch), self.mixing), len(stretch))[wanted]


def _stretches(blocks: Iterable[Floats], transform: Transform) -> Iterator[tuple[Floats, slice]]:
    """Regroup blocks into stretches with margins, each with the part of it that is as if the whole were transformed."""
    if transform.window is None:
        yield np.concatenate(list(blocks)), slice(None)
        return
    margin = 2 * transform.window
    length = margin * -(-STRETCH // margin)
    held: list[Floats] = []
    first = 0
    for block in blocks:
        held.append(block)
        while sum(map(len, held)) >= first + length + margin:
            joined = held[0] if len(held) == 1 else np.concatenate(held)
            yield joined[: first + length + margin], slice(first, first + length)
            held, first = [joined[first + length - margin :]], margin
    if held:
        yield np.concatenate(held), slice(first, None)


def _project(rows: Floats, coefficients: Coefficients) -> Coefficients:
    parts = np.ascontiguousarray(points(coefficients)).view(coefficients.real.dtype)  # a real product is twice as fast
    return np.asarray((rows.astype(parts.dtype) @ parts).view(coefficients.dtype).reshape(-1, *coefficients.shape[1:]))


def _by_partition(coefficients: Coefficients, mixing: Floats) -> Coefficients:
    projected = _project(mixing.T, coefficients)
    return np.asarray(projected * (power(projected).argmax(axis=0) == np.arange(len(projected))[:, None, None]))


def _by_subsets(coefficients: Coefficients, mixing: Floats) -> Coefficients:
    """Invert each set of M columns, and average the results by how likely each set is to be the active one.

    For Gaussian sources of local energies e_k, a set's likelihood is 1 / (det(A)² Π e_k).
    """
    channels, count = mixing.shape
    subsets = [list(s) for s in combinations(range(count), channels) if np.linalg.matrix_rank(mixing[:, s]) == channels]
    if not subsets:
        return _by_partition(coefficients, mixing)
    inverses = [np.linalg.inv(mixing[:, subset]) for subset in subsets]
    floor = 1e-12 * _local(power(coefficients).sum(axis=0)) + np.finfo(coefficients.dtype).tiny
    costs = np.array([np.log(_local(power(_project(w, coefficients))) + floor).sum(axis=0) for w in inverses])
    costs -= 2 * np.linalg.slogdet(np.array(inverses))[1][:, None, None]
    weights = np.exp(SHARPNESS * (costs.min(axis=0) - costs))
    weights /= weights.sum(axis=0)
    sources = np.zeros((count, *coefficients.shape[1:]), coefficients.dtype)
    for subset, inverse, weight in zip(subsets, inverses, weights, strict=True):
        for k, source in zip(subset, _project(inverse, coefficients), strict=True):
            sources[k] += weight * source
    return sources


def _local(energy: Floats) -> Floats:
    """Pool each point with its neighbours on the last two axes."""
    for _ in range(2):
        pooled, side = energy.copy(order="K"), NEIGHBOUR_WEIGHT * energy
        pooled[..., 1:] += side[..., :-1]
        pooled[..., :-1] += side[..., 1:]
        energy = pooled.swapaxes(-1, -2)
    return energy
