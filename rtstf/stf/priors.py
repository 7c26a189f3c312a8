"""What one source may look like, and what it then costs to describe: −log likelihood, in nats a sample.

The transforms keep the energy, so costs compare across them. Every function here takes a source of unit variance.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import gammaln

from rtstf.stf.transforms import Floats

LOUDEST_FLOOR = 1e-2  # of a source's power: what lies under the floor may be sensor noise, and gets no say
LOWEST_FLOOR = 1e-7
QUIET_SHARE = 0.6  # over a half, because the sum of two binary signals is 0 half the time
FLOOR_OVER_QUIET = 30.0  # the floor sinks only for a source that is this much quieter still on that share of its tiles
ENERGY_STEP = 0.1  # nats between the classes in which tile energies are counted
LOG_ENERGIES = np.arange(np.log(LOWEST_FLOOR), 16, ENERGY_STEP)
DEGREES = 2.0 ** np.arange(-3, 10, 0.5)  # ν, from very sparse to as good as Gaussian
SCALES = np.exp(np.arange(np.log(LOWEST_FLOOR), 0.3, 0.1))  # s²
QUANTILE_SAMPLES = 2048
KERNEL_BINS = 4  # histogram bins to the kernel's deviation
KERNEL = np.exp(-0.5 * (np.arange(-4 * KERNEL_BINS, 4 * KERNEL_BINS + 1) / KERNEL_BINS) ** 2)
KERNEL /= KERNEL.sum()
HISTOGRAM_FREEDOM = 3.0  # nats over the kernel's width: what a histogram gains on Gaussian samples by chance


@dataclass(frozen=True)
class Sparse:
    """A source that is quiet on most tiles of `size` coefficients: each is Student's t, with its own loudness.

    With e a tile's mean energy, its coefficients cost (ν + size) / (2 size) · log(e + floor + ν s² / size) each.
    """

    size: int
    degrees: float
    floor: float
    knee: float  # floor + ν s² / size

    @classmethod
    def fit(cls, source: Floats, size: int, lowest_floor: float) -> tuple[float, "Sparse"]:
        energy, counts = _tiles(source, size)
        some = np.sort(sampled(energy))
        floor = min(max(FLOOR_OVER_QUIET * float(some[int(QUIET_SHARE * len(some))]), lowest_floor), LOUDEST_FLOOR)
        position = np.minimum((np.log(energy + floor) - float(LOG_ENERGIES[0])) / ENERGY_STEP, len(LOG_ENERGIES) - 2)
        shares = _histogram(np.maximum(position, 0), len(LOG_ENERGIES), counts)[0] / len(source)
        used = np.flatnonzero(shares)
        costs = shares[used[0] : used[-1] + 1].astype(np.float32) @ _student_costs(size)[used[0] : used[-1] + 1]
        degrees, scale = divmod(int(costs.argmin()), len(SCALES))
        knee = floor + DEGREES[degrees] * SCALES[scale] / size
        return float(costs.min()), cls(size, float(DEGREES[degrees]), floor, float(knee))

    def cost(self, source: Floats) -> tuple[float, Floats]:
        """Return the cost, but for a constant, and its slope at each coefficient."""
        energy, counts = _tiles(source, self.size)
        energy += self.knee
        weight = 1 + self.degrees / self.size
        total = float(np.sum(np.log(energy) * counts, dtype=np.float64))
        return weight / 2 * total / len(source), source * self._spread(weight / energy, source)

    def curvature(self, source: Floats) -> Floats:
        energy, _ = _tiles(source, self.size)
        raised = energy + self.knee
        return self._spread((1 + self.degrees / self.size) / raised * (1 - 2 * energy / (self.size * raised)), source)

    def _spread(self, tiles: Floats, source: Floats) -> Floats:
        return tiles if self.size == 1 else np.repeat(tiles, self.size)[: len(source)]


@dataclass(frozen=True)
class Shaped:
    """A source that is sparse nowhere, but not Gaussian: skewed, flat or stepped. It costs its histogram's entropy."""

    width: float  # the deviation of the kernel that smooths the histogram

    @classmethod
    def fit(cls, source: Floats) -> tuple[float, "Shaped"]:
        prior = cls(max(len(source) ** -0.2, LOUDEST_FLOOR**0.5))  # Silverman's rule
        smoothing = np.log((1 + prior.width**2) / (1 + LOUDEST_FLOOR)) / 2  # so that a Gaussian costs what Sparse asks
        return prior.cost(source)[0] - smoothing + HISTOGRAM_FREEDOM / (prior.width * len(source)), prior

    def curvature(self, source: Floats) -> Floats:
        return self.cost(source)[1] ** 2

    def cost(self, source: Floats) -> tuple[float, Floats]:
        step = self.width / KERNEL_BINS
        position = source / step
        position -= np.floor(position.min())
        counts, bins = _histogram(position, int(position.max()) + 2)
        shares = np.convolve(counts / len(source), KERNEL)
        surprise = -np.log(shares / step + 1e-300)
        return float(shares @ surprise), np.diff(np.convolve(surprise, KERNEL, "valid"))[bins] * (
            KERNEL_BINS / self.width
        )


Prior = Sparse | Shaped


def sampled(values: Floats) -> Floats:
    """Return enough of the last axis for a quantile."""
    return values[..., :: values.shape[-1] // QUANTILE_SAMPLES | 1]


def _tiles(source: Floats, size: int) -> tuple[Floats, Floats]:
    """Return the mean energy of each run of `size` coefficients, and how many it has: the last may be short."""
    whole = len(source) - len(source) % size
    squares = source * source
    energy = squares if size == 1 else squares[:whole].reshape(-1, size) @ np.full(size, 1 / size, source.dtype)
    counts = np.full(len(energy), size, source.dtype)
    if whole == len(source):
        return energy, counts
    return np.append(energy, squares[whole:].mean()), np.append(counts, source.dtype.type(len(source) - whole))


def _histogram(position: Floats, length: int, weights: Floats | float = 1.0) -> tuple[Floats, np.ndarray]:
    """Share each weight between the two bins around its position. Also return the lower of those bins."""
    bins = position.astype(np.intp)
    upper = (position - np.floor(position)) * weights
    counts = np.bincount(bins, weights - upper, length).astype(np.float64)
    counts[1:] += np.bincount(bins, upper, length)[:-1]
    return counts, bins


@cache
def _student_costs(size: int) -> Floats:
    """Return the cost of a coefficient as `(energies, degrees × scales)`."""
    energy, degrees, scale = np.ix_(size * np.exp(LOG_ENERGIES), DEGREES, SCALES)
    constant = gammaln(degrees / 2) - gammaln((degrees + size) / 2) + size / 2 * np.log(np.pi * degrees * scale)
    costs = (constant + (degrees + size) / 2 * np.log1p(energy / (degrees * scale))) / size
    return np.asarray(costs.reshape(len(LOG_ENERGIES), -1), np.float32)
