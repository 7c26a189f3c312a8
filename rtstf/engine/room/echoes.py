"""Predict each source's echoes from its own past output, so that only what is new has to be separated.

    x(t) = Σ_k Σ_l g_kl · s_k(t − l) + r(t)

Each filter g is learned by a Kalman update with one variance a tap.
"""

import numpy as np
from numpy.typing import NDArray

from rtstf.engine import tuning
from rtstf.engine.compiled.kernels import kernel
from rtstf.engine.compiled.lanes import WIDTH, complex_row, conj, fill, maximum, minimum, pair, power, real, row, sqrt
from rtstf.engine.compiled.records import Floats1, Floats2, Floats4, Ints, Record, zeros
from rtstf.engine.frame import Frame
from rtstf.engine.room.points import Points
from rtstf.engine.transform import TINY, Framing


class Echoes(Record):
    taps: int
    stride: int  # frames between taps
    tiles: int  # the band in which echoes are predicted
    drift: float  # by which the doubt grows, a frame
    filters: Floats4  # (classes, tiles, taps × slots, 2 WIDTH)
    doubt: Floats4  # (classes, tiles, taps, WIDTH): the variance of each tap
    history: Floats4  # (classes, tiles, frames, 2 WIDTH): a ring
    lagged: Ints  # (taps + 1,): where each tap is in the ring, and then the newest frame
    first_doubt: Floats1  # (taps,)
    own: Floats2  # (classes, 2 bins): each source's echo at its reference

    def __init__(self, frame: Frame, framing: Framing, echo_s: float) -> None:
        capacity, hop_s = len(frame.column), framing.hop_s
        self.stride = max(1, round(tuning.ECHO_STEP_S / hop_s))
        self.taps = taps = round(echo_s / (self.stride * hop_s))
        self.tiles = min(framing.tiles(tuning.ECHO_HZ), frame.tiles) if taps else 0
        self.drift = tuning.ECHO_DRIFT * hop_s
        self.filters = zeros(capacity, self.tiles, taps * frame.size, 2 * WIDTH)
        self.doubt = zeros(capacity, self.tiles, taps, WIDTH)
        self.history = zeros(capacity, self.tiles, max(1, taps * self.stride), 2 * WIDTH)
        self.lagged = np.zeros(taps + 1, np.int64)
        self.first_doubt = tuning.ECHO_DOUBT * tuning.ECHO_DECAY ** np.arange(taps)
        self.own = zeros(capacity, 2 * frame.tiles * WIDTH)

    def forget(self, k: int) -> None:
        self.filters[k], self.doubt[k] = 0, self.first_doubt[:, None]

    def loosen(self, k: int, steps: int) -> None:
        """A source's echoes change as it moves."""
        self.filters[k] *= tuning.MOVED_KEEP ** (steps - 1)
        self.doubt[k] += steps * tuning.MOVED_DOUBT * self.first_doubt[:, None]

    def inherit(self, old: "Echoes", k: int, slots: NDArray[np.intp], scales: NDArray[np.float64]) -> None:
        """Keep a source's filters from another wiring. With a new microphone, they are all in doubt again."""
        if self.taps:
            filters = old.filters[k].reshape(self.tiles, self.taps, -1, 2 * WIDTH)[:, :, slots] * scales[:, None]
            self.filters[k] = filters.reshape(self.filters.shape[1:])
        if scales.all():
            self.doubt[k] = old.doubt[k]


@kernel
def remove_echoes(e: Echoes, f: Frame, p: Points, learning: Floats1) -> None:
    """Leave in `p` what the sources' past does not explain, and correct the filters by it."""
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
        trust = 1.0 / (unsure + (energy + tuning.ECHO_PAST * recent) * (tuning.ECHO_NOISE * e.stride / size))
        for k in predicted:
            past, filters, doubt = complex_row(e.history, k, t), complex_row(e.filters, k, t), row(e.doubt, k, t)
            for tap in range(taps):
                step = conj(past[e.lagged[tap]]) * (doubt[tap] * trust * learning[k])
                learned = real(step * past[e.lagged[tap]])
                doubt[tap] = minimum(doubt[tap] * (1.0 - tuning.ECHO_SURE * learned) + e.drift, e.first_doubt[tap])
                for m in range(size):
                    filters[tap * size + m] += step * r[m]
        scale = 1.0 / sqrt(energy)
        for m in range(size):
            r[m] *= scale


@kernel
def restore_echoes(e: Echoes, f: Frame) -> None:
    """Give each source its echoes back, and remember it. It is held near the mixture's level, so nothing can howl."""
    newest = e.lagged[e.taps] = (e.lagged[e.taps] + 1) % e.history.shape[2]
    for t in range(e.tiles):
        most = fill(TINY)
        for m in range(f.size):
            most += power(complex_row(f.mixture, t)[m])
        most *= tuning.ECHO_MOST
        for k in range(1, f.classes):
            echo = complex_row(e.own, k)[t]
            voice = complex_row(f.voices, k)[t] + echo
            complex_row(f.voices, k)[t] = voice
            drier = voice - echo * tuning.ECHO_DRY
            complex_row(e.history, k, t)[newest] = drier * sqrt(most / maximum(power(drier), most))
