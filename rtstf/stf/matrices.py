"""Small steps on mixing matrices, `(channels, sources)`, that every method shares."""

import numpy as np

from rtstf.stf.checks import covariance
from rtstf.stf.transforms import Floats


def upright(mixing: Floats) -> Floats:
    """Scale each column to unit norm, with its largest entry positive."""
    scaled = mixing / mixing[np.abs(mixing).argmax(axis=0), np.arange(mixing.shape[1])]
    return np.asarray(scaled / np.sqrt((scaled * scaled).sum(axis=0)))


def whiten(mixture: Floats, count: int) -> tuple[Floats, Floats, Floats]:
    """Return C and z, where x − mean ≈ C z and z holds the `count` strongest components, uncorrelated and of power 1.

    The third result is the z of x = 0.
    """
    spread = covariance(mixture)
    # Channels in unlike units need balancing. Where components are dropped, that would amplify a weak channel's noise.
    scale = np.sqrt(np.diag(spread)) if count == len(spread) else np.ones(len(spread))
    variances, directions = np.linalg.eigh(spread / np.outer(scale, scale))
    deviations, directions = np.sqrt(variances[-count:]), directions[:, -count:]
    mean, whitening = mixture.mean(axis=0), directions / deviations / scale[:, None]
    return scale[:, None] * directions * deviations, (mixture - mean) @ whitening, -mean @ whitening
