"""What an instantaneous mixture must be, with a clear line for each way in which it is not."""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from rtstf.errors import Error, UsageError
from rtstf.stf.transforms import Floats

MAX_SIGNALS = 256  # channels or sources: the densest EEG caps
SAMPLES_PER_SIGNAL = 4  # the fewest from which a direction can be told
RANK_TOLERANCE = 1e-12  # of the correlation matrix's largest eigenvalue: above what float32 rounding leaves
ROUNDING_MARGIN = 5  # times the variance of rounding to a file's step; dither triples that variance
MANY_LEVELS = 64  # a channel with fewer distinct values is stepped by nature, not by rounding
LEVEL_PROBE = 2048  # samples searched for that step
CACHED_SAMPLES = 4096


def as_signals(signals: ArrayLike, kind: str = "channel") -> Floats:
    """Return finite float64 `(samples, kind)`."""
    try:
        array = np.asarray(signals)
    except ValueError as error:
        raise Error(f"the {kind}s differ in length: give one array of (samples, {kind}s)") from error
    if array.dtype.kind not in "biuf":
        raise Error(f"the {kind}s hold {array.dtype.name} values: give real numbers")
    if array.ndim != 2 or not array.size:
        raise Error(f"an array of shape {array.shape} is not (samples, {kind}s): give one column to each {kind}")
    if array.shape[0] < array.shape[1]:
        raise Error(f"{array.shape[0]} samples of {array.shape[1]} {kind}s look transposed: give (samples, {kind}s)")
    check_finite(array, kind)
    return array.astype(np.float64, copy=False)


def check_finite(block: np.ndarray, kind: str = "channel", first_sample: int = 0) -> None:
    if not np.isfinite(block).all():
        sample, column = np.argwhere(~np.isfinite(block))[0]
        raise Error(
            f"sample {first_sample + sample + 1} of {kind} {column + 1} is {block[sample, column]}: "
            "remove or fill the samples that are not finite"
        )


def check_size(samples: int, channels: int, sources: int | None) -> int:
    """Return the number of sources, which is that of the channels unless it is given."""
    if channels < 2:
        raise Error(f"two different channels are needed, and this has {channels}: give one column to each sensor")
    if channels > MAX_SIGNALS:
        raise Error(f"{channels} channels are over the limit of {MAX_SIGNALS}: pick some with --channels")
    count = channels if sources is None else sources
    if not isinstance(count, Integral) or not 1 <= int(count) <= MAX_SIGNALS:
        raise UsageError(f"{count} is no number of sources: give 1 to {MAX_SIGNALS}")
    if samples < (least := SAMPLES_PER_SIGNAL * max(channels, int(count))):
        raise Error(f"{samples} samples of {channels} channels are too few: at least {least} are needed")
    return int(count)


def as_mixture(mixture: ArrayLike, sources: int | None) -> tuple[Floats, int]:
    """Return the mixture and its number of sources, once its rank is known to allow them."""
    signals = as_signals(mixture)
    channels = signals.shape[1]
    count = check_size(len(signals), channels, sources)
    spread = covariance(signals)
    varies = np.diag(spread) > 0
    if not varies.any():
        raise Error("every channel is constant, so there is nothing to unmix: check the recording")
    rank = _rank(spread[np.ix_(varies, varies)], _rounding_steps(signals)[varies])
    if rank >= min(count, channels):
        return signals, count
    if rank == 1:
        fault = "all channels but one are constant" if varies.sum() == 1 else "all are multiples of one signal"
        raise Error(f"two different channels are needed, and {fault} (rank 1): record each sensor's own channel")
    if not varies.all():
        raise Error(f"channel {varies.argmin() + 1} is constant: leave it out, or ask for {rank} sources (-n {rank})")
    raise Error(
        f"the {channels} channels have rank {rank}, as after copying a channel or taking an average reference: "
        f"ask for {rank} sources (-n {rank})"
    )


def covariance(signals: Floats) -> Floats:
    """Return the covariance of the channels, which is exactly 0 for a constant one, whatever its offset."""
    mean, products = np.zeros(signals.shape[1]), np.zeros((signals.shape[1], signals.shape[1]))
    for start in range(0, len(signals), CACHED_SAMPLES):
        shifted = signals[start : start + CACHED_SAMPLES] - signals[0]
        mean += np.ones(len(shifted)) @ shifted / len(signals)
        products += shifted.T @ shifted / len(signals)
    return products - np.outer(mean, mean)


def _rank(spread: Floats, steps: Floats) -> int:
    """Count the directions that hold more than the rounding of the samples and of the arithmetic."""
    scale = np.sqrt(np.diag(spread))
    variances, directions = np.linalg.eigh(spread / np.outer(scale, scale))
    rounding = (steps / scale) ** 2 / 12 @ directions**2
    return max(1, int(np.sum(variances > RANK_TOLERANCE * variances[-1] + ROUNDING_MARGIN * rounding)))


def _rounding_steps(signals: Floats) -> Floats:
    """Return the least gap between each channel's values: one bit of an audio file, or the last digit of a table."""
    gaps = np.diff(np.sort(signals[:: max(1, len(signals) // LEVEL_PROBE)], axis=0), axis=0)
    return np.where((gaps > 0).sum(axis=0) >= MANY_LEVELS, np.where(gaps > 0, gaps, np.inf).min(axis=0), 0)
