"""STF-SOFT, the default method: the paper's, with whitening, more windows, a better start and a soft partition."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from rtstf.stf.checks import as_mixture
from rtstf.stf.descent import best_start, likeliest
from rtstf.stf.directions import peak_directions
from rtstf.stf.estimate import Estimate
from rtstf.stf.excerpt import excerpt_of
from rtstf.stf.likelihood import Partition, clustered_start
from rtstf.stf.matrices import upright, whiten
from rtstf.stf.measures import Cloud
from rtstf.stf.transforms import TD, Floats, Transform, power
from rtstf.stf.views import View, ladder

FEWEST_SAMPLES, SAMPLES_A_WEIGHT = 2**16, 32  # in the excerpt that a demixing matrix is fitted to
START_SAMPLES, START_SAMPLES_A_WEIGHT = 2**14, 4  # in the shorter one on which the starts compete
ROTATION_STEPS = 20
DISJOINT_OVERLAP = 0.2  # outputs count as disjoint under this share of the overlap of Gaussian noises
DISJOINT_ADVANTAGE = 0.5  # the hard partition wins if it leaves under this share of the soft one's overlap
ROTATION_SLACK = 0.15  # the overlap that the start may have beyond that in time, where it is taken about the mean
LEAST_SPREAD = 1e-3  # under this singular value, two unit rows or columns have met on one source
HARD_RESTARTS = 3
HARD_ROUNDS = 8  # of the paper's loop, between which the point of rest is found again
HARD_LOOPS = 5


def stf_soft(mixture: ArrayLike, sources: int | None = None) -> Estimate:
    """Estimate the mixing of `(samples, channels)`. Columns come loudest first, where there is an inverse.

    `sources` is the number of channels unless given. A long mixture is judged by an excerpt of bounded size.
    """
    signals, count = as_mixture(excerpt_of(mixture, sources), sources)
    if count > signals.shape[1]:
        return peak_directions(signals, count)
    colouring, white, zero = whiten(excerpt_of(signals, count, max(FEWEST_SAMPLES, SAMPLES_A_WEIGHT * count**2)), count)
    if count == 1:
        return Estimate(upright(colouring), TD)
    views = ladder(white.astype(np.float32))
    brief = excerpt_of(white, count, max(START_SAMPLES, START_SAMPLES_A_WEIGHT * count**2))
    brief_views = ladder(brief.astype(np.float32)) if len(brief) < len(white) else views
    starts = [_rotation(view, flat_too=view.transform == TD) for view in brief_views]
    rows, transform, sparse = likeliest(views, best_start(brief_views, starts))
    if sparse:
        rows, transform = _if_disjoint(white, zero, views, rows) or (rows, transform)
    mixing = colouring @ np.linalg.inv(rows / np.linalg.norm(rows, axis=1, keepdims=True))
    return Estimate(upright(mixing[:, np.argsort(-np.linalg.norm(mixing, axis=0))]), transform)


def _rotation(view: View, *, flat_too: bool = False) -> Floats:
    """Start from the paper's two steps made soft: each point counts for each source by its energy in that direction.

    Disjoint sources are orthogonal once whitened, so the rows are kept so, and no two can take the same source.
    `flat_too` takes away what a Gaussian would give, so that sources flatter than one draw a row as well.
    """
    count = len(view.values)
    rows: Floats = np.linalg.qr(np.random.default_rng(0).standard_normal((count, count)))[0]  # I may be a saddle
    for _ in range(ROTATION_STEPS):
        sources = view.sources(rows)
        pull = (sources * sources * sources) @ view.values.T / sources.shape[1]
        left, _, right = np.linalg.svd(pull - 3 * rows if flat_too else pull)
        rows = (left @ right).astype(np.float64)
    return rows


def _if_disjoint(white: Floats, zero: Floats, views: Sequence[View], soft: Floats) -> tuple[Floats, Transform] | None:
    """Return the rows of the paper's hard partition, if they show the sources to be disjoint and `soft` does not.

    The likelihood misleads on smooth, regular sources, such as bells and sines: some of their sums are sparser still.
    """
    rival = min(_overlap(soft, view.at_rest(soft)) for view in views)
    enough = min(DISJOINT_OVERLAP, DISJOINT_ADVANTAGE * rival)
    found = []
    for view in views:
        start = _rotation(view)
        if _overlap(start, view.at_rest(start)) > enough + ROTATION_SLACK * (view.transform == TD):
            continue
        exact = View.of(white, view.transform)
        rows = _harden(start, exact)
        found.append((_overlap(rows, exact.at_rest(rows)), rows, view.transform))
        if view.transform == TD:  # where sources fill all the time, medians miss their point of rest: try x = 0
            from_zero, rng = View(TD, exact.values - zero[:, None]), np.random.default_rng(0)
            strong = Cloud(from_zero.points).strongest(len(soft))
            for _ in range(HARD_RESTARTS):
                rows = _harden(np.linalg.pinv(clustered_start(strong, len(soft), rng)), from_zero, rest=False)
                found.append((_overlap(rows, from_zero), rows, TD))
    overlap, rows, transform = min(found, key=lambda candidate: candidate[0], default=(np.inf, soft, TD))
    return (rows, transform) if overlap < enough else None


def _harden(rows: Floats, view: View, *, rest: bool = True) -> Floats:
    for _ in range(HARD_ROUNDS if rest and view.transform == TD else 1):
        partition = Partition((view.at_rest(rows) if rest else view).points, len(rows))
        *_, last = partition.climb(np.linalg.pinv(rows), HARD_LOOPS, tolerance=1e-9)
        if np.linalg.matrix_rank(last.mixing, tol=LEAST_SPREAD) < len(rows):
            break
        rows = np.linalg.inv(last.mixing)
    return rows


def _overlap(rows: Floats, view: View) -> float:
    """Return the share of the outputs' energy that does not lead at its point, over that share for white noises."""
    units = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    if np.linalg.matrix_rank(units, tol=LEAST_SPREAD) < len(rows):
        return np.inf
    energy = power(View(view.transform, view.sources(units)).points)
    noise = np.random.default_rng(0).chisquare(1 if view.transform == TD else 2, (len(rows), 1000))
    ours, chance = (1 - e.max(axis=0).sum() / e.sum() for e in (energy, noise))
    return float(ours / chance)
