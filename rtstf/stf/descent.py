"""The soft partition: each source has a transform and a prior of its own, and all may share a point.

For whitened z, minimise  Σ_k cost_k(u_kᵀ z) − log |det U|  over demixing rows u_k of unit norm, by turns:
give each source the transform and prior that describe it most cheaply, and then move the rows.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from rtstf.stf.priors import LOWEST_FLOOR, Prior, Shaped, Sparse
from rtstf.stf.transforms import TD, Floats, Transform
from rtstf.stf.views import View

TILES = (2, 8, 32, 128)  # coefficients that share a loudness: from one complex point to a band or a stretch of time
# The lowest floor allowed in each round. It sinks slowly, since a low floor gives the cost many local minima.
START_FLOORS = (1e-2, 1e-3, 1e-4)  # in each transform alone
FLOORS = (1e-2, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, *[LOWEST_FLOOR] * 4)  # with every transform open to every source
STEPS = 12  # quasi-Newton steps between two choices of priors
SETTLED = 1e-4  # nats a sample and source: a round that gains less is the last, unless a floor has yet to sink
LEAST_CURVATURE = 0.05  # bounds the step for two sources that are nearly Gaussian


@dataclass(frozen=True)
class Choice:
    view: View
    cost: float
    prior: Prior


def best_start(views: Sequence[View], starts: Sequence[Floats]) -> Floats:
    """Improve each start in its own view alone, and return the rows that then cost least."""
    settled = [_settle(start, [view], START_FLOORS)[0] for view, start in zip(views, starts, strict=True)]
    return min(settled, key=lambda rows: _total_cost(rows, views))


def likeliest(views: Sequence[View], start: Floats) -> tuple[Floats, Transform, bool]:
    """Return the demixing rows, the transform that most sources chose, and whether any source is sparse at all."""
    rows, choices = _settle(start, views, FLOORS)
    transform = Counter(choice.view.transform for choice in choices).most_common(1)[0][0]
    return rows, transform, any(isinstance(choice.prior, Sparse) for choice in choices)


def _settle(rows: Floats, views: Sequence[View], floors: Sequence[float]) -> tuple[Floats, list[Choice]]:
    for floor in floors:
        choices = _choose(rows, views, floor)
        rows, gain = _descend(rows, choices)
        held_up = floor > floors[-1] and any(c.prior.floor <= floor for c in choices if isinstance(c.prior, Sparse))
        if gain < SETTLED * len(rows) and not held_up:
            break
    return rows, choices


def _choose(rows: Floats, views: Sequence[View], floor: float) -> list[Choice]:
    offers = []
    for view in (view.at_rest(rows) for view in views):
        offers.append([Choice(view, *_fit(view.transform, source, floor)) for source in view.sources(rows)])
    return [min(source, key=lambda choice: choice.cost) for source in zip(*offers, strict=True)]


def _fit(transform: Transform, source: Floats, floor: float) -> tuple[float, Prior]:
    """Return the cheapest prior for a source in this transform, after its cost."""
    fits: list[tuple[float, Prior]]
    if transform == TD:
        fits = [Shaped.fit(source), *(Sparse.fit(source, size, floor) for size in (1, *TILES[1:]))]
    else:
        fits = [Sparse.fit(source, size, floor) for size in TILES if size <= (transform.window or size)]
    return min(fits, key=lambda fit: fit[0])


def _total_cost(rows: Floats, views: Sequence[View]) -> float:
    return sum(choice.cost for choice in _choose(rows, views, LOWEST_FLOOR)) - float(np.linalg.slogdet(rows)[1])


def _by_view(choices: Sequence[Choice]) -> dict[View, list[int]]:
    views = dict.fromkeys(choice.view for choice in choices)
    return {view: [k for k, choice in enumerate(choices) if choice.view is view] for view in views}


def _cost_and_gradient(rows: Floats, choices: Sequence[Choice]) -> tuple[float, Floats]:
    """Return the cost of rows of any norm under fixed priors, and its gradient."""
    norms = np.linalg.norm(rows, axis=1, keepdims=True)
    units = rows / norms
    cost, gradient = -float(np.linalg.slogdet(units)[1]), -np.linalg.pinv(units).T
    for view, members in _by_view(choices).items():
        slopes = view.sources(units[members])
        for source, k in zip(slopes, members, strict=True):
            own, source[:] = choices[k].prior.cost(source)
            cost += own
        gradient[members] += slopes @ view.values.T / slopes.shape[1]
    return cost, (gradient - units * (gradient * units).sum(axis=1, keepdims=True)) / norms


def _step_scales(rows: Floats, choices: Sequence[Choice]) -> tuple[Floats, Floats]:
    """Return the inverse square root of the Hessian, in E for U ← (I + E) U, as the weights of E_ij and E_ji.

    Between independent sources it falls into blocks [[h_ij, 1], [1, h_ji]], with h_ij = mean(cost_i″ · y_j²).
    """
    curvature = np.empty_like(rows)
    for view, members in _by_view(choices).items():
        sources = view.sources(rows)
        bends = np.array([choices[k].prior.curvature(sources[k]) for k in members], sources.dtype)
        curvature[members] = bends @ (sources**2).T / sources.shape[1]
    blocks = np.ones((*rows.shape, 2, 2))
    blocks[..., 0, 0], blocks[..., 1, 1] = curvature, curvature.T
    values, vectors = np.linalg.eigh(blocks)
    root = vectors / np.sqrt(np.maximum(np.abs(values), LEAST_CURVATURE))[..., None, :] @ vectors.swapaxes(-1, -2)
    apart = 1 - np.eye(len(rows))
    return root[..., 0, 0] * apart, root[..., 0, 1] * apart


def _descend(rows: Floats, choices: Sequence[Choice]) -> tuple[Floats, float]:
    """Lower the cost under fixed priors, by L-BFGS in coordinates where the Hessian is nearly the identity.

    Return the new rows and the fall in cost.
    """
    own, mirrored = _step_scales(rows, choices)

    def scaled(matrix: Floats) -> Floats:
        return own * matrix + mirrored * matrix.T

    # L-BFGS makes its first step one unit long, so the unit is the Newton step.
    before, slope = _cost_and_gradient(rows, choices)
    unit = float(np.linalg.norm(scaled(slope @ rows.T)))

    def moved(step: Floats) -> Floats:
        return rows + unit * scaled(step.reshape(rows.shape)) @ rows

    def objective(step: Floats) -> tuple[float, Floats]:
        cost, gradient = _cost_and_gradient(moved(step), choices) if step.any() else (before, slope)
        return cost, unit * scaled(gradient @ rows.T).ravel()

    result = minimize(
        objective,
        np.zeros(rows.size),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": STEPS, "maxfun": 2 * STEPS, "ftol": 1e-7, "gtol": 0.0},
    )
    rows = moved(result.x)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True), before - float(result.fun)
