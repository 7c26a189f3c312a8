"""Watch the microphones, and wire the model to the healthy ones.

Microphones in one room see the same spectrogram rise and fall, wherever they stand. One that does not is faulty.
"""

import numpy as np

from rtstf.engine.compiled.kernels import inline, kernel
from rtstf.engine.compiled.lanes import (
    WIDTH,
    complex_row,
    conj,
    fill,
    log2,
    maximum,
    minimum,
    power,
    real,
    row,
    split,
    sqrt,
    total,
)
from rtstf.engine.compiled.records import Doubles, Floats1, Floats2, Floats3, Ints, Record, zeros
from rtstf.engine.transform import TINY, Fourier
from rtstf.engine.wiring import MOST_MICROPHONES, Wiring, spread

HEALTHY, SILENT, UNRELATED = -1, -2, -3  # verdicts; from 0 up, the microphone that this one copies

TILES = 3  # the band that is watched: up to 3 kHz
FIRST_BIN = 2  # the window confines a DC offset to the bins below
DB = 1 / 3.0103  # levels are log₂ of power
MEMORY_S = 0.6  # of likenesses: several syllables, and soon enough after a fault
LEVEL_MEMORY_S = 4.0  # of sensitivities, which do not change
FIRST_VERDICT_S = 0.12  # likenesses mean nothing sooner
MOST_SWING = 30 * DB  # further from the running mean, a microphone has died or returned, and the mean jumps
SILENT_UNDER = 70 * DB  # against the loudest microphone; no working one is this far down
FAINT_UNDER = 20 * DB  # an unrelated microphone this far down is called silent: it is a converter's own noise
COPY_OVER = 0.9995  # agreement of phases
RELATED_OVER = 0.45  # correlation of spectrograms, at which two microphones surely hear the same
UNRELATED_UNDER, RELATED_AGAIN = 0.35, 0.5  # of the best pair's correlation
STEADY_UNDER = 0.5  # of the liveliest microphone's swing in level: hiss and hum are steady, a lone talker is not
COMPACT_OVER = 0.7  # the correlation of microphones on one board,
OUTLIER, OUTLIER_AGAIN = 2.5, 1.8  # and how many times further from 1 a processed channel's is
TRIM_OVER, TRIM_AGAIN = 10 * DB, 6 * DB  # smaller differences in level are left alone: they tell talkers apart
TRIM_STEP, MOST_TRIM = 2.5 * DB, 40 * DB
CLOSE_OVER = 6 * DB  # a spare microphone this much louder than all wired ones has a talker of its own


class Health(Record):
    step_s: float
    heard_s: float
    weight: float
    loudest: float
    mask: Floats1  # (bins,): weights that take the mean over the band
    phases: Floats3  # (microphones, TILES, 2 WIDTH)
    usual: Floats2  # (microphones, bins): the running mean of log power
    swing: Floats2  # (microphones, bins): this frame's difference from it
    together: Floats2  # (microphones, microphones): the covariance of the swings
    in_phase: Floats2  # (microphones, microphones)
    now: Floats1  # (microphones,): log power in this frame,
    level: Floats1  # its running mean over the louder frames,
    liveliness: Floats1  # and its variance
    kinship: Floats1  # (microphones,): the best correlation with another
    trim: Floats1  # (microphones,): in the units of `level`
    trial_s: Doubles  # (microphones,): until when it is too soon to call it unrelated
    verdict: Ints
    wired: Ints

    def __init__(self, count: int, step_s: float) -> None:
        self.step_s = step_s
        self.mask = zeros(TILES * WIDTH)
        self.mask[FIRST_BIN:] = 1 / (TILES * WIDTH - FIRST_BIN)
        self.phases = zeros(count, TILES, 2 * WIDTH)
        self.usual, self.swing = zeros(count, TILES * WIDTH), zeros(count, TILES * WIDTH)
        self.together, self.in_phase = zeros(count, count), zeros(count, count)
        self.now, self.level, self.liveliness, self.kinship, self.trim = zeros(5, count)
        self.trial_s = np.full(count, FIRST_VERDICT_S)
        self.verdict, self.wired = np.full(count, HEALTHY), np.zeros(count, np.int64)


@kernel
def watch(h: Health, short: Fourier) -> None:
    """Add a frame to the running statistics."""
    count, mask = len(h.now), row(h.mask)
    h.heard_s += h.step_s
    rate = h.step_s / min(h.heard_s, MEMORY_S)
    h.loudest = -np.inf
    for m in range(count):
        level, rise, kept = fill(0.0), fill(0.0), 0.0 if h.verdict[m] == SILENT else 1 - rate
        for t in range(TILES):
            x = split(complex_row(short.spectra, m)[t])
            energy = power(x) + TINY
            complex_row(h.phases, m)[t] = x * (1.0 / sqrt(energy))
            swing = log2(energy) - row(h.usual, m)[t]
            limited = maximum(minimum(swing, MOST_SWING), -MOST_SWING)
            row(h.usual, m)[t] += swing - limited * kept
            row(h.swing, m)[t] = limited * kept
            level += energy * mask[t]
            rise += row(h.swing, m)[t] * mask[t]
        h.now[m] = np.log2(total(level))
        h.loudest = max(h.loudest, h.now[m])
        h.liveliness[m] += rate * (total(rise) ** 2 + 1e-9 - h.liveliness[m])
        for n in range(m + 1):
            together, in_phase = fill(0.0), fill(0.0)
            for t in range(TILES):
                together += row(h.swing, m)[t] * row(h.swing, n)[t] * mask[t]
                in_phase += real(complex_row(h.phases, m)[t] * conj(complex_row(h.phases, n)[t])) * mask[t]
            h.together[m, n] += rate * (total(together) + 1e-9 - h.together[m, n])
            h.in_phase[m, n] += rate * (total(in_phase) + 1e-9 - h.in_phase[m, n])
            h.together[n, m], h.in_phase[n, m] = h.together[m, n], h.in_phase[m, n]
    weight = 2.0 ** (0.5 * h.loudest)
    h.weight = h.weight * (1 - h.step_s / LEVEL_MEMORY_S) + weight
    for m in range(count):
        silent = h.now[m] < h.loudest - SILENT_UNDER  # it may well return at the others' level
        h.level[m] += weight / h.weight * ((h.loudest if silent else h.now[m]) - h.level[m])


@inline
def _median(values: Floats1, verdict: Ints) -> float:
    """The upper median over the healthy microphones."""
    result = -np.inf
    for m in range(len(values)):
        balance = 0
        for n in range(len(values)):
            balance += (verdict[n] == HEALTHY) * (1 if values[n] >= values[m] else -1)
        if verdict[m] == HEALTHY and balance >= 0:
            result = max(result, values[m])
    return result


@inline
def _copied(h: Health, m: int) -> int:
    for n in range(m):
        if abs(h.in_phase[m, n]) > COPY_OVER * h.in_phase[m, m] > 0.01:
            return n
    return HEALTHY


@kernel
def judge(h: Health) -> bool:
    """Give each microphone its verdict and its trim. Return whether the wiring may have to change."""
    count, closest, liveliest, healthy, loudest_wired = len(h.now), 0.0, 0.0, 0, -np.inf
    for m in range(count):
        h.kinship[m] = 0.0
        for n in range(count):
            if n != m and abs(h.in_phase[m, n]) < COPY_OVER * h.in_phase[m, m]:
                h.kinship[m] = max(h.kinship[m], h.together[m, n] / np.sqrt(h.together[m, m] * h.together[n, n]))
        if h.verdict[m] == HEALTHY:
            closest, liveliest, healthy = max(closest, h.kinship[m]), max(liveliest, h.liveliness[m]), healthy + 1
        if h.wired[m]:
            loudest_wired = max(loudest_wired, h.now[m] + h.trim[m])
    usual_kinship, usual_level, changed = _median(h.kinship, h.verdict), _median(h.level, h.verdict), False
    for m in range(count):
        was, verdict = h.verdict[m], _copied(h, m)
        if h.now[m] < h.loudest - SILENT_UNDER or (was == SILENT and h.now[m] < np.log2(2 * TINY)):
            verdict, h.trial_s[m] = SILENT, h.heard_s + 2 * MEMORY_S
        elif verdict == HEALTHY and h.heard_s > h.trial_s[m]:
            apart = h.kinship[m] < closest * (UNRELATED_UNDER if was == HEALTHY else RELATED_AGAIN)
            steady = h.liveliness[m] < STEADY_UNDER**2 * liveliest
            outlier = 1 - h.kinship[m] > (1 - usual_kinship) * (OUTLIER if was == HEALTHY else OUTLIER_AGAIN) + 0.1
            compact = healthy - (was == HEALTHY) >= 3 and usual_kinship > COMPACT_OVER
            faulty = (apart and steady and closest > RELATED_OVER) or (compact and outlier)
            undecided = was == UNRELATED and h.kinship[m] < RELATED_OVER and h.liveliness[m] < 1
            if faulty or undecided:
                verdict = UNRELATED
        h.verdict[m] = verdict
        trim = max(-MOST_TRIM, min(usual_level - h.level[m], MOST_TRIM))
        if abs(trim) < (TRIM_AGAIN if h.trim[m] else TRIM_OVER):
            trim = 0.0
        if verdict == HEALTHY and abs(trim - h.trim[m]) > TRIM_STEP:
            h.trim[m], changed = trim, True
        close = verdict == HEALTHY and not h.wired[m] and h.now[m] + h.trim[m] > loudest_wired + CLOSE_OVER
        changed = changed or close or verdict != was
    return changed


def next_wiring(h: Health, old: Wiring, in_use: set[int], owned: set[int]) -> Wiring:
    """Wire healthy microphones, changing as little as possible. Those `in_use` as references are not swapped out.

    One that is `owned` by a talker stays when it is silent, as a gated track is whenever its talker pauses.
    """
    healthy = np.flatnonzero(h.verdict == HEALTHY).tolist()
    wired = [m for m in old.microphones if m in healthy or (m in owned and h.verdict[m] == SILENT)]
    wired += spread([m for m in healthy if m not in wired], MOST_MICROPHONES - len(wired))
    loudest = max(healthy, key=lambda m: h.now[m] + h.trim[m], default=None)
    if loudest is not None and loudest not in wired and (spare := [m for m in wired if m not in in_use]):
        wired[wired.index(spare[-1])] = loudest
    wired += [m for m in old.microphones if m not in wired][: max(0, 2 - len(wired))]  # the model needs two
    wired.sort()
    return Wiring(tuple(wired), tuple(2 ** (float(h.trim[m]) / 2) for m in wired))


def faults(h: Health, owned: set[int]) -> dict[int, str | int]:
    """Say what is wrong with each faulty microphone: a word, or the microphone that it copies."""
    found: dict[int, str | int] = {}
    for m, verdict in enumerate(h.verdict.tolist()):
        if verdict >= 0:
            found[m] = verdict
        elif verdict == UNRELATED or (verdict == SILENT and m not in owned):
            faint = h.level[m] < h.level[h.verdict == HEALTHY].max(initial=-np.inf) - FAINT_UNDER
            found[m] = "silent" if verdict == SILENT or faint else "unrelated"
    return found
