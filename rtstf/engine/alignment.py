"""Line up streams that lag by different amounts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


class Aligner:
    """Drops from each stream the frames by which it lags, and holds back what the other streams have not reached."""

    def __init__(self, *lags: int) -> None:
        self._early = list(lags)
        self._held: list[NDArray[Any] | None] = [None] * len(lags)

    def push(self, *blocks: NDArray[Any]) -> list[NDArray[Any]]:
        """Take the next block of each stream. Return equally long blocks, which share no memory with anything."""
        parts = []
        for n, (block, held) in enumerate(zip(blocks, self._held, strict=True)):
            fresh, self._early[n] = block[self._early[n] :], max(0, self._early[n] - len(block))
            parts.append(fresh if held is None else np.concatenate([held, fresh]) if len(fresh) else held)
        ready = min(map(len, parts))
        self._held = [part[ready:].copy() if len(part) > ready else None for part in parts]
        return [part[:ready].copy() for part in parts]
