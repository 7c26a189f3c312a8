"""Puts back in order the channels of a board whose driver starts them at a different one in each run."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

MEMORY_S = 0.3
SILENT_UNDER = 1e-4  # of the median channel's power
MARGIN = 0.2  # of likeness, by which another order must beat the present one


class Rotation:
    """The board's first `microphones` channels are microphones, and the rest are silent or carry what it plays.

    Microphones a few centimetres apart hear nearly the same waveform. The rest are the run of channels that is least
    like the others.
    """

    def __init__(self, rate: int, channels: int, microphones: int) -> None:
        self._rate, self._shift = rate, 0
        self._covariance = np.zeros((channels, channels))
        self._spare = (np.arange(channels)[:, None] + np.arange(microphones, channels)) % channels  # for each shift
        self._unlikely = MARGIN * (np.arange(channels) % 2)  # I²S carries channels in pairs

    def __call__(self, block: NDArray[Any]) -> NDArray[Any]:
        """Return `(frames, channels)` in the board's own order."""
        if len(block) > 1:
            samples = np.nan_to_num(block.astype(np.float64), posinf=0, neginf=0)
            samples -= samples.mean(axis=0)
            self._covariance *= np.exp(-len(block) / (MEMORY_S * self._rate))
            self._covariance += samples.T @ samples
            self._decide()
        return np.roll(block, -self._shift, axis=1) if self._shift else block

    def _decide(self) -> None:
        power = self._covariance.diagonal()
        if (typical := np.median(power)) > 0:
            likeness = 2 * self._covariance / (power[:, None] + power + SILENT_UNDER * typical)
            kinship = np.where(power < SILENT_UNDER * typical, -1, np.median(likeness, axis=1))
            costs = kinship[self._spare].sum(axis=1) + self._unlikely
            if costs.min() < costs[self._shift] - MARGIN:
                self._shift = int(costs.argmin())
