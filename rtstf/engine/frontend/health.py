"""Watch the microphones, and select the healthy ones for the model.

Microphones in one room see the same spectrogram rise and fall, wherever they stand. One that does not is faulty.
"""

import numpy as np

from rtstf.engine.frontend.selection import MOST_MICROPHONES, Selection, spread
from rtstf.engine.frontend.stft import TINY, Fourier
from rtstf.engine.simd.kernels import inline, kernel
from rtstf.engine.simd.lanes import (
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
from rtstf.engine.simd.options import BAND, TILES_A_BAND, WIDTH
from rtstf.engine.simd.records import Doubles, Floats1, Floats2, Floats3, Ints, Record, zeros
from rtstf.engine.tuning import Tuning

HEALTHY, SILENT, UNRELATED = -1, -2, -3  # verdicts; from 0 up, the microphone that this one copies

BINS, TILES = 3 * BAND, 3 * TILES_A_BAND  # what is watched: up to 3 kHz
FIRST_BIN = 2  # the window confines a DC offset to the bins below


class Health(Record):
    tuning: Tuning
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
    quiet: Floats1  # (microphones,): its usual level while it is called silent
    trial_s: Doubles  # (microphones,): until when it is too soon to call it unrelated
    verdict: Ints
    selected: Ints

    def __init__(self, count: int, step_s: float, tuning: Tuning) -> None:
        self.step_s, self.tuning = step_s, tuning
        self.mask = zeros(BINS)
        self.mask[FIRST_BIN:] = 1 / (BINS - FIRST_BIN)
        self.phases = zeros(count, TILES, 2 * WIDTH)
        self.usual, self.swing = zeros(count, BINS), zeros(count, BINS)
        self.together, self.in_phase = zeros(count, count), zeros(count, count)
        self.now, self.level, self.liveliness, self.kinship, self.trim, self.quiet = zeros(6, count)
        self.trial_s = np.full(count, tuning.first_verdict_s)
        self.verdict, self.selected = np.full(count, HEALTHY), np.zeros(count, np.int64)


@kernel
def watch(h: Health, short: Fourier) -> None:
    """Add a frame to the running statistics."""
    tuning = h.tuning
    count, mask = len(h.now), row(h.mask)
    h.heard_s += h.step_s
    rate = h.step_s / min(h.heard_s, tuning.health_s)
    h.loudest = -np.inf
    for m in range(count):
        level, rise, kept = fill(0.0), fill(0.0), 0.0 if h.verdict[m] == SILENT else 1 - rate
        for t in range(TILES):
            x = split(complex_row(short.spectra, m)[t])
            energy = power(x) + TINY
            complex_row(h.phases, m)[t] = x * (1.0 / sqrt(energy))
            swing = log2(energy) - row(h.usual, m)[t]
            limited = maximum(minimum(swing, tuning.most_swing), -tuning.most_swing)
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
    h.weight = h.weight * (1 - h.step_s / tuning.sensitivity_s) + weight
    for m in range(count):
        silent = h.verdict[m] == SILENT or h.now[m] < h.loudest - tuning.silent_under  # it may return as loud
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
    tuning = h.tuning
    for n in range(m):
        if abs(h.in_phase[m, n]) > tuning.copy_over * h.in_phase[m, m] > 0.01:
            return n
    return HEALTHY


@kernel
def judge(h: Health) -> bool:
    """Give each microphone its verdict and its trim. Return whether the selection may have to change."""
    tuning = h.tuning
    count, closest, liveliest, healthy, loudest_selected = len(h.now), 0.0, 0.0, 0, -np.inf
    for m in range(count):
        h.kinship[m] = 0.0
        for n in range(count):
            if n != m and abs(h.in_phase[m, n]) < tuning.copy_over * h.in_phase[m, m]:
                h.kinship[m] = max(h.kinship[m], h.together[m, n] / np.sqrt(h.together[m, m] * h.together[n, n]))
        if h.verdict[m] == HEALTHY:
            closest, liveliest, healthy = max(closest, h.kinship[m]), max(liveliest, h.liveliness[m]), healthy + 1
        if h.selected[m]:
            loudest_selected = max(loudest_selected, h.now[m] + h.trim[m])
    usual_kinship, usual_level, changed = _median(h.kinship, h.verdict), _median(h.level, h.verdict), False
    for m in range(count):
        was, verdict = h.verdict[m], _copied(h, m)
        unrisen = was == SILENT and h.now[m] < h.quiet[m] + tuning.return_over  # a pause brings the others down to it
        if h.now[m] < h.loudest - tuning.silent_under or unrisen:
            verdict, h.trial_s[m] = SILENT, h.heard_s + 2 * tuning.health_s
            h.quiet[m] += (h.now[m] - h.quiet[m]) * (h.step_s / tuning.health_s if unrisen else 1.0)
        elif verdict == HEALTHY and h.heard_s > h.trial_s[m]:
            apart = h.kinship[m] < closest * (tuning.unrelated_under if was == HEALTHY else tuning.related_again)
            steady = h.liveliness[m] < tuning.steady_under**2 * liveliest
            outlier = (
                1 - h.kinship[m]
                > (1 - usual_kinship) * (tuning.outlier if was == HEALTHY else tuning.outlier_again) + 0.1
            )
            compact = healthy - (was == HEALTHY) >= 3 and usual_kinship > tuning.compact_over
            faulty = (apart and steady and closest > tuning.related_over) or (compact and outlier)
            undecided = was == UNRELATED and h.kinship[m] < tuning.related_over and h.liveliness[m] < 1
            if faulty or undecided:
                verdict = UNRELATED
        h.verdict[m] = verdict
        trim = max(-tuning.most_trim, min(usual_level - h.level[m], tuning.most_trim))
        if abs(trim) < (tuning.trim_again if h.trim[m] else tuning.trim_over):
            trim = 0.0
        if verdict == HEALTHY and abs(trim - h.trim[m]) > tuning.trim_step:
            h.trim[m], changed = trim, True
        close = verdict == HEALTHY and not h.selected[m] and h.now[m] + h.trim[m] > loudest_selected + tuning.close_over
        changed = changed or close or verdict != was
    return changed


def next_selection(h: Health, old: Selection, in_use: set[int], owned: set[int]) -> Selection:
    """Select healthy microphones, changing as little as possible. Those `in_use` as references are not swapped out.

    One that is `owned` by a talker stays when it is silent, as a gated track is whenever its talker pauses.
    """
    healthy = np.flatnonzero(h.verdict == HEALTHY).tolist()
    selected = [m for m in old.microphones if m in healthy or (m in owned and h.verdict[m] == SILENT)]
    selected += spread([m for m in healthy if m not in selected], MOST_MICROPHONES - len(selected))
    loudest = max(healthy, key=lambda m: h.now[m] + h.trim[m], default=None)
    if loudest is not None and loudest not in selected and (spare := [m for m in selected if m not in in_use]):
        selected[selected.index(spare[-1])] = loudest
    selected += [m for m in old.microphones if m not in selected][: max(0, 2 - len(selected))]  # the model needs two
    selected.sort()
    return Selection(tuple(selected), tuple(2 ** (float(h.trim[m]) / 2) for m in selected))


def faults(h: Health, owned: set[int]) -> dict[int, str | int]:
    """Say what is wrong with each faulty microphone: a word, or the microphone that it copies."""
    tuning = h.tuning
    found: dict[int, str | int] = {}
    for m, verdict in enumerate(h.verdict.tolist()):
        if verdict >= 0:
            found[m] = verdict
        elif verdict == UNRELATED or (verdict == SILENT and m not in owned):
            faint = h.level[m] < h.level[h.verdict == HEALTHY].max(initial=-np.inf) - tuning.faint_under
            found[m] = "silent" if verdict == SILENT or faint else "unrelated"
    return found
