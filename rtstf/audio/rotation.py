"""Puts back in order the channels of a board whose driver starts them at a different one in each run."""

from collections.abc import Callable

import numpy as np

from rtstf.engine.blocks import Block
from rtstf.settings.schema import Settings

STEP_S = 0.016  # between decisions, each of which holds for the next step
MEMORY_S = 0.3
SILENT_UNDER = 1e-4  # of the median channel's power
MARGIN = 0.2  # of likeness, by which another order must beat the present one


def board_order(settings: Settings, rate: int, channels: int) -> Callable[[Block], Block]:
    """Return what puts the blocks of one stream in order. Channels that the user picked past the board's stay put."""
    rotating = settings.rotating_microphones
    if rotating and max(settings.microphones(channels)) < rotating < channels:
        return Rotation(rate, channels, rotating)
    return lambda block: block


class Rotation:
    """The board's first `microphones` channels are microphones, and the rest are silent or carry what it plays.

    Microphones a few centimetres apart hear nearly the same waveform. The rest are the run of channels that is least
    like the others. The first step comes out silent, since no order is known until it has been heard.
    """

    def __init__(self, rate: int, channels: int, microphones: int) -> None:
        self._step, self._filled, self._shift = np.zeros((round(STEP_S * rate), channels)), 0, 0
        self._begun = False
        self._covariance = np.zeros((channels, channels))
        self._spare = (np.arange(channels)[:, None] + np.arange(microphones, channels)) % channels  # for each shift
        self._unlikely = MARGIN * (np.arange(channels) % 2)  # I²S carries channels in pairs

    def __call__(self, block: Block) -> Block:
        """Return `(frames, channels)` in the board's own order, however the stream is cut into blocks."""
        ordered, done = np.empty_like(block), 0
        while len(piece := block[done : done + len(self._step) - self._filled]):
            ordered[done : done + len(piece)] = np.roll(piece, -self._shift, axis=1) if self._begun else 0
            self._step[self._filled : self._filled + len(piece)] = piece
            done, self._filled = done + len(piece), (self._filled + len(piece)) % len(self._step)
            if not self._filled:
                self._decide()
        return ordered

    def _decide(self) -> None:
        samples, self._begun = np.nan_to_num(self._step, posinf=0, neginf=0), True
        samples -= samples.mean(axis=0)
        self._covariance = np.exp(-STEP_S / MEMORY_S) * self._covariance + samples.T @ samples
        power = self._covariance.diagonal()
        if (typical := np.median(power)) > 0:
            likeness = 2 * self._covariance / (power[:, None] + power + SILENT_UNDER * typical)
            kinship = np.where(power < SILENT_UNDER * typical, -1, np.median(likeness, axis=1))
            costs = kinship[self._spare].sum(axis=1) + self._unlikely
            if costs.min() < costs[self._shift] - MARGIN:
                self._shift = int(costs.argmin())
