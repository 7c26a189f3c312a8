"""Azimuths from signatures, for arrays whose positions are known. Separation never uses them."""

import numpy as np
from numpy.typing import NDArray

from rtstf.engine.frontend.selection import Selection

SOUND_MM_PER_MS = 343.0
FLAT = 0.02  # an array this thin, against its length, says nothing about that axis


class PlaneWave:
    """Fits a plane wave to a source's delays."""

    def __init__(self, positions: tuple[tuple[float, ...], ...], selection: Selection) -> None:
        self._on_time = np.array([not selection.lag(m) for m in selection.microphones])  # a lag hides the true delay
        places = np.array(positions)[selection.indices[self._on_time]]
        places -= places.mean(0)
        self._to_direction = -SOUND_MM_PER_MS * np.linalg.pinv(places, FLAT)[:2]
        _, extents, axes = np.linalg.svd(np.pad(places[:, :2], ((0, 1), (0, 0))))
        self._has_width = bool(extents[0] > 0)
        # A line cannot tell its sides apart, so its sources are put on the side of +y (or of +x, if it runs along y).
        across = axes[1] * np.sign(axes[1, 1] + 1e-6 * axes[1, 0])
        self._across = across if extents[1] <= FLAT * extents[0] else None

    def azimuth(self, delay: NDArray[np.float32]) -> float | None:
        """Degrees counter-clockwise from +x, or None if all the microphones stand at one spot."""
        direction = self._to_direction @ delay[self._on_time]
        if self._across is not None:
            direction += self._across * np.sqrt(max(0.0, 1 - float(direction @ direction)))
        return float(np.degrees(np.arctan2(direction[1], direction[0])) % 360) if self._has_width else None
