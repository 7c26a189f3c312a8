"""The methods of Rickard, Balan and Rosca, "Blind source separation based on space-time-frequency diversity" (2003)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment

from rtstf.errors import Error, UsageError
from rtstf.stf.checks import as_mixture, as_signals
from rtstf.stf.estimate import Estimate
from rtstf.stf.likelihood import Partition, Step, clustered_start, random_start
from rtstf.stf.measures import Cloud
from rtstf.stf.transforms import PAPER_TRANSFORMS, Floats, Transform, points, power


@dataclass(frozen=True, kw_only=True)
class Search:
    """How hard `stf_er` and `stf_all` look."""

    restarts: int = 9
    loops: int = 10  # mixing steps after each start, at most
    tolerance: float = 1e-3  # of the energy: the least rise of J that earns another step
    max_points: int | None = 12_000  # the restarts see no more of a long mixture; None shows them all
    seed: int = 0

    def __post_init__(self) -> None:
        if min(self.restarts, self.loops, 1 if self.max_points is None else self.max_points) < 1:
            raise UsageError("such a search would find nothing: give at least 1 restart, loop and point")


DEFAULT_SEARCH = Search()


def maximise_likelihood(
    mixture: ArrayLike,
    transform: Transform,
    sources: int | None = None,
    *,
    start: Literal["clustered", "random"] = "clustered",
    loops: int = 100,
    tolerance: float = 1e-9,
    seed: int = 0,
) -> list[Step]:
    """Run the maximum-likelihood loop once on `(samples, channels)`, and return every step. The last is the result."""
    signals, count = as_mixture(mixture, sources)
    cloud, rng = Cloud(transform.forward(signals)), np.random.default_rng(seed)
    if start == "clustered":
        first = clustered_start(cloud.strongest(count), count, rng)
    elif start == "random":
        first = random_start(signals.shape[1], count, rng)
    else:
        raise UsageError(f"there is no start {start!r}: give 'clustered' or 'random'")
    return list(Partition(cloud.points, count).climb(first, loops, tolerance))


def stf_er(mixture: ArrayLike, sources: int | None = None, search: Search = DEFAULT_SEARCH) -> Estimate:
    """STF-ER: in the transform with the highest eff(0.95), keep the step whose outputs are the most disjoint."""
    signals, count = as_mixture(mixture, sources)
    transform, cloud = max(_clouds(signals, search.max_points), key=lambda pair: pair[1].efficiency())
    return Estimate(_finished(max(_restarted(cloud, count, search), key=_merit), cloud, search), transform)


def stf_all(mixture: ArrayLike, sources: int | None = None, search: Search = DEFAULT_SEARCH) -> Estimate:
    """As `stf_er`, but in all three transforms, so that the outputs' disjointness chooses among them too."""
    signals, count = as_mixture(mixture, sources)
    clouds = _clouds(signals, search.max_points)
    steps = ((step, transform, cloud) for transform, cloud in clouds for step in _restarted(cloud, count, search))
    step, transform, cloud = max(steps, key=lambda found: _merit(found[0]))
    return Estimate(_finished(step, cloud, search), transform)


def stf_oracle(mixture: ArrayLike, sources: ArrayLike, transform: Transform | None = None) -> Estimate:
    """Not blind: give each point to the largest of the true `sources`, then take one mixing step.

    With TD, TF or FD this is STF-TD-OP, STF-TF-OP or STF-FD-OP. Without a transform it is STF-ER-OP.
    """
    truth = as_signals(sources, "source")
    signals, count = as_mixture(mixture, truth.shape[1])
    if len(truth) != len(signals):
        raise Error(f"the mixture has {len(signals)} samples and the sources {len(truth)}: make them equally long")
    transform = transform or max(_clouds(signals, None), key=lambda pair: pair[1].efficiency())[0]
    labels = power(points(transform.forward(truth))).argmax(axis=0).astype(np.int32)
    unheard = random_start(signals.shape[1], count, np.random.default_rng(0))
    return Estimate(Partition(transform.forward(signals), count).mix(labels, unheard)[0], transform)


def _clouds(signals: Floats, max_points: int | None) -> Iterator[tuple[Transform, Cloud]]:
    """Transform at a peak of 1. A mixture that will be thinned has no use for float64, which takes twice as long."""
    rows = np.empty(signals.shape[::-1], np.float32 if max_points and len(signals) > max_points else np.float64)
    np.multiply(signals.T, 1 / max(signals.max(), -signals.min()), out=rows, casting="same_kind")
    return ((transform, Cloud(transform.forward(rows.T))) for transform in PAPER_TRANSFORMS)


def _restarted(cloud: Cloud, count: int, search: Search) -> Iterator[Step]:
    rng = np.random.default_rng(search.seed)
    strong = cloud.strongest(count)
    partition = Partition(cloud.thinned(search.max_points, rng) if search.max_points else cloud.points, count)
    step = None
    for _ in range(search.restarts):
        start = clustered_start(strong, count, rng)
        if step:  # the columns' order is free, and in the last run's order few points change hands
            start = start[:, linear_sum_assignment(np.abs(step.mixing.T @ start), maximize=True)[1]]
        for step in partition.climb(start, search.loops, search.tolerance):
            yield step


def _finished(step: Step, cloud: Cloud, search: Search) -> Floats:
    """Where the search saw only some of the points, take one more step on all of them."""
    if not search.max_points or cloud.points.shape[1] <= search.max_points:
        return step.mixing
    partition = Partition(cloud.points, step.mixing.shape[1])
    return partition.mix(partition.assign(step.mixing)[0], step.mixing)[0]


def _merit(step: Step) -> float:
    """aWDO + mWDO. With more sources than channels there is no inverse to measure, so J stands in."""
    return step.likelihood if step.wdo is None else float(step.wdo.mean() + step.wdo.min())
