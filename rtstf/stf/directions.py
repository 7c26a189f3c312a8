"""More sources than channels: find the mixing columns as the directions of tiles in which one source is alone."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from rtstf.stf.checks import as_mixture
from rtstf.stf.estimate import Estimate
from rtstf.stf.excerpt import excerpt_of
from rtstf.stf.matrices import upright, whiten
from rtstf.stf.transforms import TD, Floats, power
from rtstf.stf.views import View, ladder

TILE = 8  # real coefficients: in fewer, two sources often line up by chance
MOST_TILES = 10_000  # the strongest tiles vote
CANDIDATES = 600  # tiles tried as peaks
PURE = 1e-3  # a tile with under this share of its energy off its own direction gets a full vote
WIDTH = 0.03  # radians, after whitening: the kernel that pools votes
SURROUND = 3  # widths: how far a peak must be the highest, and the kernel that it is compared with
SHIFTS = 20  # mean-shift steps, whose kernel narrows to a third
LEAST_CONTRAST = 0.6  # of a counted peak's votes over its surround's: 1/3 for an even spread, and 1 for a line
LEAST_HEIGHT = 0.05  # of the highest peak, for one that is counted


@dataclass(frozen=True)
class Peak:
    direction: Floats
    height: float
    contrast: float


def peak_directions(signals: Floats, count: int) -> Estimate:
    """Take the `count` highest peaks, in the transform in which they leave the least energy unexplained."""
    colouring, views = _views(signals)
    found = [(view, _columns(view, count)) for view in views]
    view, columns = max(found, key=lambda pair: _explained(*pair))
    return Estimate(upright(colouring @ columns), view.transform)


def count_sources(mixture: ArrayLike) -> int:
    """Count the sharp directions in panned audio, `(samples, channels)`. The count is never under that of channels."""
    signals, channels = as_mixture(excerpt_of(mixture), None)
    counts = []
    for view in _views(signals)[1][1:-1]:  # in time and in frequency, neighbours are too much alike
        peaks = _peaks(*_votes(view))
        counts.append(sum(p.contrast > LEAST_CONTRAST and p.height > LEAST_HEIGHT * peaks[0].height for p in peaks))
    return max(channels, sorted(counts)[-2] if len(counts) > 1 else 0)  # two windows must agree


def _views(signals: Floats) -> tuple[Floats, list[View]]:
    colouring, white, zero = whiten(signals, signals.shape[1])
    return colouring, [View(TD, (white - zero).T), *ladder(white)[1:]]


def _columns(view: View, count: int) -> Floats:
    directions, votes = _votes(view)
    columns = [_shifted(peak.direction, directions, votes) for peak in _peaks(directions, votes)[:count]]
    while len(columns) < count:  # fewer peaks than sources: take the direction that is served worst
        distance = 1 - ((directions @ np.transpose(columns)) ** 2).max(axis=1)
        columns.append(directions[np.argmax(votes * distance)])
    return np.transpose(columns)


def _explained(view: View, columns: Floats) -> float:
    """The paper's J, as a share of the energy."""
    points = view.points
    return float(power(columns.T @ points).max(axis=0).sum() / power(points).sum())


def _votes(view: View) -> tuple[Floats, Floats]:
    """Return the direction of each strong tile, and its vote, which grows slowly with loudness and fast with purity."""
    channels, length = view.values.shape
    size = min(TILE, length)
    tiles = view.values[:, : length - length % size].reshape(channels, -1, size).swapaxes(0, 1)
    energy = np.einsum("tmc,tmc->t", tiles, tiles)
    strong = np.argsort(-energy)[: min(MOST_TILES, max(1, np.count_nonzero(energy > 1e-9 * energy.max())))]
    left, singular, _ = np.linalg.svd(tiles[strong], full_matrices=False)
    total = energy[strong] + np.finfo(float).tiny
    return left[:, :, 0], total**0.25 * PURE / (PURE + np.maximum(1 - singular[:, 0] ** 2 / total, 0))


def _peaks(directions: Floats, votes: Floats) -> list[Peak]:
    """Return the local maxima of the votes' density, highest first."""
    marks = (np.arange(CANDIDATES) + 0.5) / CANDIDATES * votes.sum()
    tried = directions[np.unique(np.searchsorted(np.cumsum(votes), marks))]
    distances = (1 - (tried @ directions.T) ** 2).astype(np.float32)
    heights, surround = (_kernel(distances, width) @ votes.astype(np.float32) for width in (WIDTH, SURROUND * WIDTH))
    order = np.argsort(-heights)
    near = 1 - (tried[order] @ tried[order].T) ** 2 < (SURROUND * WIDTH) ** 2
    highest = order[~np.tril(near, -1).any(axis=1)]
    return [Peak(tried[k], float(heights[k]), float(heights[k] / surround[k])) for k in highest]


def _shifted(direction: Floats, directions: Floats, votes: Floats) -> Floats:
    for width in np.geomspace(WIDTH, WIDTH / 3, SHIFTS):
        cosines = directions @ direction
        direction = (votes * _kernel(1 - cosines**2, float(width)) * cosines) @ directions
        direction /= np.linalg.norm(direction)
    return direction


def _kernel(squared_sines: np.ndarray, width: float) -> Floats:
    return np.asarray(np.exp(np.maximum(squared_sines * (-0.5 / width**2), -30)))  # −30 keeps clear of slow denormals
