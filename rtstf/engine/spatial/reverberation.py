"""Predict each source's reverberation from its own past output, so that only what is new has to be separated.

    x(t) = Σ_k Σ_l g_kl · s_k(t − l) + r(t)

This is the convolutive transfer function model (Avargel and Cohen, 2007). Each filter g is learned by a Kalman update
with one variance a tap, as in frequency-domain echo cancellers (Enzner and Vary, 2006).
"""

import numpy as np
from numpy.typing import NDArray

from rtstf.engine.frame import Frame
from rtstf.engine.frontend.stft import TINY, Framing
from rtstf.engine.simd.kernels import kernel
from rtstf.engine.simd.lanes import complex_row, conj, fill, maximum, minimum, pair, power, real, row, sqrt
from rtstf.engine.simd.options import WIDTH
from rtstf.engine.simd.records import Floats1, Floats2, Floats4, Ints, Record, zeros
from rtstf.engine.spatial.points import Points
from rtstf.engine.tuning import Tuning


class Reverberation(Record):
    tuning: Tuning
    taps: int
    stride: int  # frames between taps
    tiles: int  # the band in which reverberation is predicted
    drift: float  # by which the doubt grows, a frame
    filters: Floats4  # (classes, tiles, taps × slots, 2 WIDTH)
    doubt: Floats4  # (classes, tiles, taps, WIDTH): the variance of each tap
    history: Floats4  # (classes, tiles, frames, 2 WIDTH): a ring
    lagged: Ints  # (taps + 1,): where each tap is in the ring, and then the newest frame
    first_doubt: Floats1  # (taps,)
    own: Floats2  # (classes, 2 bins): each source's echo at its reference

    def __init__(self, frame: Frame, framing: Framing, echo_s: float) -> None:
        self.tuning = tuning = frame.tuning
        capacity, hop_s = len(frame.level), framing.hop_s
        self.stride = max(1, round(tuning.echo_step_s / hop_s))
        self.taps = taps = round(echo_s / (self.stride * hop_s))
        self.tiles = min(framing.tiles(tuning.echo_hz), frame.tiles) if taps else 0
        self.drift = tuning.echo_drift * hop_s
        self.filters = zeros(capacity, self.tiles, taps * frame.size, 2 * WIDTH)
        self.doubt = zeros(capacity, self.tiles, taps, WIDTH)
        self.history = zeros(capacity, self.tiles, max(1, taps * self.stride), 2 * WIDTH)
        self.lagged = np.zeros(taps + 1, np.int64)
        self.first_doubt = tuning.echo_doubt * tuning.echo_decay ** np.arange(taps)
        self.own = zeros(capacity, 2 * frame.tiles * WIDTH)

    def forget(self, k: int) -> None:
        self.filters[k], self.doubt[k] = 0, self.first_doubt[:, None]

    def loosen(self, k: int, steps: int) -> None:
        """A source's reverberation changes as it moves."""
        self.filters[k] *= self.tuning.moved_keep ** (steps - 1)
        self.doubt[k] += steps * self.tuning.moved_doubt * self.first_doubt[:, None]

    def inherit(self, old: "Reverberation", k: int, slots: NDArray[np.intp], scales: NDArray[np.float64]) -> None:
        """Keep a source's filters from another selection. With a new microphone, they are all in doubt again."""
        if self.taps:
            filters = old.filters[k].reshape(self.tiles, self.taps, -1, 2 * WIDTH)[:, :, slots] * scales[:, None]
            self.filters[k] = filters.reshape(self.filters.shape[1:])
        if scales.all():
            self.doubt[k] = old.doubt[k]


@kernel
def dereverberate(e: Reverberation, f: Frame, p: Points, learning: Floats1) -> None:
    """Leave in `p` what the sources' past does not explain, and correct the filters by it."""
    tuning = f.tuning
    size, taps, frames = f.size, e.taps, e.history.shape[2]
    for tap in range(taps):
        e.lagged[tap] = (e.lagged[taps] + 1 + frames - (tap + 1) * e.stride) % frames
    for t in range(f.tiles):
        r, x = complex_row(p.z, t), complex_row(f.mixture, t)
        for m in range(size):
            r[m] = x[m]
        predicted = range(1, f.classes if t < e.tiles else 0)
        unsure = fill(TINY)
        for k in predicted:
            past, filters = complex_row(e.history, k, t), complex_row(e.filters, k, t)
            for m in range(size):
                echo = pair(0.0, 0.0)
                for tap in range(taps):
                    echo += filters[tap * size + m] * past[e.lagged[tap]]
                r[m] -= echo
                if m == f.reference[k]:
                    complex_row(e.own, k)[t] = echo
            for tap in range(taps):
                unsure += row(e.doubt, k, t)[tap] * power(past[e.lagged[tap]])
        energy = fill(TINY)
        for m in range(size):
            energy += power(r[m])
        recent = row(p.recent)[t] = 0.5 * (row(p.recent)[t] + row(p.energy)[t])
        row(p.energy)[t] = energy
        trust = 1.0 / (unsure + (energy + tuning.echo_past * recent) * (tuning.echo_noise * e.stride / size))
        for k in predicted:
            past, filters, doubt = complex_row(e.history, k, t), complex_row(e.filters, k, t), row(e.doubt, k, t)
            for tap in range(taps):
                step = conj(past[e.lagged[tap]]) * (doubt[tap] * trust * learning[k])
                learned = real(step * past[e.lagged[tap]])
                doubt[tap] = minimum(doubt[tap] * (1.0 - tuning.echo_sure * learned) + e.drift, e.first_doubt[tap])
                for m in range(size):
                    filters[tap * size + m] += step * r[m]
        scale = 1.0 / sqrt(energy)
        for m in range(size):
            r[m] *= scale


@kernel
def reverberate(e: Reverberation, f: Frame) -> None:
    """Give each source its reverberation back, and remember it, held near the mixture's level so nothing howls."""
    newest = e.lagged[e.taps] = (e.lagged[e.taps] + 1) % e.history.shape[2]
    for t in range(e.tiles):
        most = fill(TINY)
        for m in range(f.size):
            most += power(complex_row(f.mixture, t)[m])
        most *= e.tuning.echo_most
        for k in range(1, f.classes):
            echo = complex_row(e.own, k)[t]
            voice = complex_row(f.voices, k)[t] + echo
            complex_row(f.voices, k)[t] = voice
            drier = voice - echo * e.tuning.echo_dry
            complex_row(e.history, k, t)[newest] = drier * sqrt(most / maximum(power(drier), most))
