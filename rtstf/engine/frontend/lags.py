"""Find microphones whose signal arrives late, as a wireless link leaves it, by GCC-PHAT on long frames."""

import numpy as np
from numpy.typing import NDArray

from rtstf.engine.frontend.health import HEALTHY, UNRELATED, Health
from rtstf.engine.frontend.stft import LAG_WINDOW_S, MOST_LAG_S, TINY, Fourier, Stream, cut, forward, hann
from rtstf.engine.tuning import Tuning

TOP_HZ = 4000
STEP_S, FRAMES = 0.06, 4  # of one probe
FIRST_REST_S, LONGEST_REST_S = 0.25, 8.0  # between probes; it doubles while they find nothing
FINER = 4  # points of the correlation for each sample at twice TOP_HZ


class LagFinder:
    """A probe is dear, so it runs now and then, and at once when two microphones stop agreeing in phase."""

    def __init__(self, rate: int, count: int, tuning: Tuning) -> None:
        self.lags = np.zeros(count, np.int64)  # in samples
        self._rate, self._tuning, self._window = rate, tuning, hann(LAG_WINDOW_S * rate)
        self._frame, self._all = Fourier(count, len(self._window)), np.arange(count, dtype=np.int64)
        self._bins = min(round(TOP_HZ * len(self._window) / rate), len(self._window) // 2)
        self._spectra: list[NDArray[np.complex64]] = []
        self._due = self._look_at = LAG_WINDOW_S
        self._rest, self._agreed = FIRST_REST_S, np.zeros(count)

    def look(self, stream: Stream, health: Health, now: float) -> bool:
        """Return whether `lags` have changed."""
        if now < self._look_at:
            return False
        if now < self._due:
            self._look_at = now + FIRST_REST_S
            if not (abs(health.in_phase).sum(1) - 1 < self._agreed / 2).any():
                return False
            self._due, self._rest = now, FIRST_REST_S
        self._look_at = now + STEP_S
        cut(stream, self._all, self._window, 0, self._frame)
        forward(self._frame)
        self._spectra.append(self._frame.spectra[: len(self._all), : self._bins].copy())
        if len(self._spectra) < FRAMES:
            return False
        late, clear = self._measure(np.array(self._spectra), health)
        self._spectra, self._due, self._agreed = [], now + self._rest, abs(health.in_phase).sum(1) - 1
        self._agreed *= self._agreed > self._tuning.lag_agreement * (len(self._all) - 1)
        self._rest = min(self._rest * (2 if clear else 1.2), LONGEST_REST_S)
        lags = self.lags + late - (self.lags + late).min()
        if not late.any() or lags.max() > MOST_LAG_S * self._rate:
            return False
        self.lags = np.where(lags > self._tuning.least_lag_ms * self._rate / 1000, lags, 0)
        self._rest, self._agreed = FIRST_REST_S, 0 * self._agreed
        return True

    def _measure(self, spectra: NDArray[np.complex64], health: Health) -> tuple[NDArray[np.int64], bool]:
        """Return how much later each microphone is than it is taken to be, and whether that was plain for all.

        Sound itself takes some milliseconds between microphones that stand far apart. But those differ in level and
        hear different reverberation, so a lag that a room could explain must show a sharp peak.
        """
        tuning, working = self._tuning, np.isin(health.verdict, (HEALTHY, UNRELATED))
        anchor = np.argmax(abs(health.in_phase).sum(1) + len(working) * (health.verdict == HEALTHY))
        phases = spectra / (abs(spectra) + np.float32(TINY**0.5))
        size = 2 * FINER * self._bins
        curves = abs(np.fft.irfft((phases * phases[:, anchor, None].conj()).mean(0), size)) * FINER
        ms = np.fft.fftfreq(size) * len(self._window) / self._rate * 1000
        curves *= abs(ms) < MOST_LAG_S * 1000
        peak, lag, near = curves.max(1), ms[curves.argmax(1)], curves[:, abs(ms) < tuning.least_lag_ms].max(1)
        levels = np.log2(np.square(abs(spectra), dtype=float).sum((0, 2)) + TINY) + health.trim
        alike = abs(levels - levels[anchor]) < tuning.close_over
        least = np.where(abs(lag) > tuning.room_lag_ms, tuning.lag_peak, tuning.room_lag_peak)
        late = working & alike & (peak > least) & (peak > tuning.lag_margin * near)
        return np.rint(lag * late * self._rate / 1000).astype(np.int64), bool((near > tuning.lag_peak)[working].all())
