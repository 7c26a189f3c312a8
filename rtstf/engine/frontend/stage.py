"""The causal engine's front end. Both kinds of frame are cut from one stream, so whatever is done to it serves both."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rtstf.engine.config import Config
from rtstf.engine.frontend.health import Health, faults, judge, next_selection, watch
from rtstf.engine.frontend.lags import LagFinder
from rtstf.engine.frontend.selection import Selection, first_selection
from rtstf.engine.frontend.stft import Fourier, cut, forward, hann, window_size
from rtstf.engine.frontend.transform import Stft
from rtstf.engine.tuning import Tuning

SHORT_S = 0.032  # short enough that an onset is mostly direct sound
CHECK_S = 0.032  # between looks at the microphones' health


class FrontEnd:
    """Long frames for the spatial model, short ones for the localiser, and the choice of microphones for both."""

    def __init__(self, config: Config, tuning: Tuning) -> None:
        rate, count, size = config.rate, len(config.microphones), window_size(SHORT_S * config.rate)
        self.transform = Stft(config, tuning)
        self.short = Fourier(count, size)
        self.short_hop = int(config.engine.listen_ms * rate / 1000)
        self._window = hann(size)
        self._check_every = max(1, round(CHECK_S * rate / self.short_hop))
        self._next, self._frames = size, 0  # where the next short frame ends, and how many came before
        self._all = np.arange(count, dtype=np.int64)
        self._health = Health(count, self.short_hop * self._check_every / rate, tuning)
        self._lags = LagFinder(rate, count, tuning)
        self.select(first_selection(count))

    def short_frames(self) -> Iterator[tuple[float, float]]:
        """Put each short frame that is due in `short`. Yield its time, and how long any digital silence has lasted."""
        stream, position, rate = self.transform.stream, self.transform.position, self.transform.framing.rate
        while self._next <= position:
            ago, now = position - self._next, self._next / rate
            self._next += self.short_hop
            if (silent := stream.silence - ago) > len(self._window) // 2:
                yield now, silent / rate
            else:
                cut(stream, self._all, self._window, ago, self.short)
                forward(self.short)
                yield now, 0.0
                self._frames += 1

    def check_health(self) -> bool:
        """Look at the short frame, if it is time to. Return whether the selection may have to change."""
        if self._frames % self._check_every:
            return False
        watch(self._health, self.short)
        moved = self._lags.look(self.transform.stream, self._health, self.transform.seconds)
        return judge(self._health) or moved or not self._frames

    def best_selection(self, in_use: set[int], owned: set[int]) -> Selection:
        lags = tuple(self._lags.lags.tolist()) if self._lags.lags.any() else ()
        return replace(next_selection(self._health, self.selection, in_use, owned), lags=lags)

    def select(self, selection: Selection) -> None:
        self.selection = selection
        self.transform.align(selection.lags)
        self._health.selected[:] = np.isin(self._all, selection.microphones)

    def faults(self, owned: set[int]) -> dict[int, str | int]:
        return faults(self._health, owned)
