"""What the speech network hears of each class: its spectrum up to 4 kHz, and how that stands among the others.

Every framing is sampled on one grid of frequencies, and every value is a ratio, so neither rate nor level matters.
A class's *ripple* is its amplitude against the local mean: the harmonics, without the formants. A voice's glides,
an instrument's stands still, and leakage has that of the other classes. Any change here needs new weights.
"""

import math

import numpy as np
from numpy.typing import NDArray

from rtstf.engine.frame import Frame
from rtstf.engine.frontend.stft import TINY, Framing
from rtstf.engine.simd.kernels import inline, kernel
from rtstf.engine.simd.lanes import (
    complex_row,
    conj,
    fill,
    log2,
    maximum,
    minimum,
    pair,
    power,
    real,
    row,
    sqrt,
    total,
)
from rtstf.engine.simd.options import WIDTH
from rtstf.engine.simd.records import Floats1, Floats2, Ints, Record, zeros

STEP_S = 0.032
POINTS, POINT_HZ, FIRST_POINT = 256, 15.625, 3  # the grid
BANDS = 32
EDGES = np.rint(FIRST_POINT + 3 * np.arange(BANDS + 1) + 157 * np.linspace(0, 1, BANDS + 1) ** 2.5).astype(np.int64)
ZONES, ZONE = 8, 32  # in which the ripple is measured, and the points in each
LAGS_S = 0.0016 + 0.0002 * np.arange(64)  # the periods that a pitch may have
PITCH_POINTS = 128
REACH = 12  # points on either side, in the local mean
LIMIT = 4.0  # of every input, either way

EMPTY = 1e-6  # the amplitude of an empty point, where the whole mixture has 1
USUAL = 0.06  # the weight of one step in a running mean
PEAK_FALL = 0.03  # of log₂ power a step: 3 dB a second
FLOOR_RISE, FLOOR_FALL = 0.01, 0.25  # the weights of a step above the mixture's floor, and below it

# Where each group of inputs starts. The first five have a value for each band.
SHAPE, SHARE, NEWS, BACKGROUND, OVER_FLOOR, RIPPLE = range(0, 6 * BANDS, BANDS)
PITCH = RIPPLE + 6 * ZONES
OVERALL = PITCH + len(LAGS_S)
INPUTS = OVERALL + 16

# The columns of `Features.recent`
_STEPS, _LEVEL, _PEAK, _ENERGY, _PERIOD = range(5)


class Features(Record):
    resolution: float  # log₂ of the grid's step in bins
    steps: int
    level: float  # log₂ of the mixture's energy,
    peak: float  # and its running peak
    bins: Ints  # (POINTS,): the nearest to each point
    inside: Floats1  # (POINTS,): 1 within the modelled band
    cosines: Floats2  # (PITCH_POINTS, lags)
    floor: Floats1  # (BANDS,): log₂ of the mixture's steady part
    inputs: Floats2  # (classes, INPUTS): the result
    # Each class's memory
    phases: Floats2  # (classes, 4 POINTS): by tile, the last phasor and its last advance
    ripples: Floats2  # (classes, 2 POINTS): the last, and the running mean
    usual: Floats2  # (classes, BANDS): the running mean of log₂ power
    recent: Floats2  # (classes, 5)
    # Scratch
    spectra: Floats2  # (classes, 2 POINTS)
    bands: Floats2  # (classes + 2, BANDS): the last two are the sum of the classes, and the mixture
    heard: Floats1  # (bins,)
    lines: Floats2  # (6, POINTS + 2 ZONE), with room on both sides

    def __init__(self, frame: Frame, framing: Framing) -> None:
        capacity, bins = len(frame.voices), frame.tiles * WIDTH
        hz = np.arange(POINTS) * POINT_HZ
        nearest = np.rint(hz / framing.bin_hz)
        self.resolution = math.log2(POINT_HZ / framing.bin_hz)
        self.bins = nearest.clip(0, bins - 1)
        self.inside = np.array((nearest < bins) & (np.arange(POINTS) >= FIRST_POINT), np.float32)
        taper = np.cos(np.arange(PITCH_POINTS) / PITCH_POINTS * np.pi / 2) / 12
        self.cosines = zeros(PITCH_POINTS, len(LAGS_S))
        self.cosines[:] = taper[:, None] * np.cos(2 * np.pi * np.outer(hz[:PITCH_POINTS], LAGS_S))
        self.floor, self.inputs = zeros(BANDS), zeros(capacity + capacity % 2, INPUTS)
        self.phases, self.ripples = zeros(capacity, 4 * POINTS), zeros(capacity, 2 * POINTS)
        self.usual, self.recent = zeros(capacity, BANDS), zeros(capacity, 5)
        self.spectra, self.bands = zeros(capacity, 2 * POINTS), zeros(capacity + 2, BANDS)
        self.heard, self.lines = zeros(bins), zeros(6, POINTS + 2 * ZONE)

    def by_class(self) -> list[NDArray[np.float32]]:
        return [self.phases, self.ripples, self.usual, self.recent]


def frames_a_step(framing: Framing) -> int:
    return max(1, round(STEP_S / framing.hop_s))


_POWER, _EVERYONE, _AMPLITUDE, _SUMS, _OWN, _REST = range(6)  # the rows of `Features.lines`


@inline
def _sum_bands(s: Features, line: int, into: int) -> float:
    """Sum a line of powers in each band, and return the whole."""
    whole, powers = np.float32(0), s.lines[line]
    for b in range(BANDS):
        part = np.float32(0)
        for i in range(EDGES[b], EDGES[b + 1]):
            part += powers[np.uintp(ZONE + i)]
        s.bands[into, b], whole = part, whole + part
    return float(whole)


@inline
def _take_mixture(s: Features, f: Frame) -> float:
    """Sum the microphones' mean power in each band, and return the whole."""
    for t in range(s.bins[POINTS - 1] // WIDTH + 1):
        heard = fill(0.0)
        for m in range(f.size):
            heard += power(complex_row(f.mixture, t)[m])
        row(s.heard)[t] = heard * (1 / f.size)
    for i in range(POINTS):
        s.lines[_POWER, ZONE + i] = s.heard[np.uintp(s.bins[i])] * s.inside[i]
    return _sum_bands(s, _POWER, len(s.bands) - 1)


@inline
def _take_class(s: Features, f: Frame, k: int, scale: float) -> None:
    """Put a class on the grid, and add it to the sum of the classes."""
    voice, points, width = f.voices[k], s.spectra[k], np.uintp(WIDTH)
    for t in range(POINTS // WIDTH):
        for lane in range(WIDTH):
            nearest = np.uintp(s.bins[t * WIDTH + lane])
            at = nearest + nearest // width * width
            points[2 * t * WIDTH + lane], points[(2 * t + 1) * WIDTH + lane] = voice[at], voice[at + width]
    for t in range(POINTS // WIDTH):
        for part in range(2 * t, 2 * t + 2):
            value = minimum(maximum(row(points)[part] * (row(s.inside)[t] * scale), -1e3), 1e3)
            row(points)[part] = value + EMPTY
        own = row(s.lines, _POWER, ZONE)[t] = power(complex_row(points)[t]) + EMPTY**2
        row(s.lines, _EVERYONE, ZONE)[t] += own
    energy = _sum_bands(s, _POWER, k) / scale**2
    s.recent[k, _STEPS] = min(s.recent[k, _STEPS] + 1, 1 / USUAL)
    s.recent[k, _ENERGY] += (energy + TINY - s.recent[k, _ENERGY]) / s.recent[k, _STEPS]


@inline
def _take_ripple(s: Features, into: int) -> None:
    """From the line of amplitudes. Valleys far under the mean amplitude count for little."""
    whole = fill(0.0)
    for t in range(POINTS // WIDTH):
        whole += row(s.lines, _AMPLITUDE, ZONE)[t]
    least = total(whole) * (0.05 / POINTS)
    for at in range(0, POINTS + ZONE, WIDTH):
        five = fill(0.0)
        for n in range(5):
            five += row(s.lines, _AMPLITUDE, at + ZONE - REACH + n)[0]
        row(s.lines, _SUMS, at)[0] = five
    for at in range(0, POINTS, WIDTH):
        mean = fill(0.0)
        for n in range(0, 2 * REACH, 5):
            mean += row(s.lines, _SUMS, at + n)[0]
        mean *= 1 / (2 * REACH + 1)
        ripple = (row(s.lines, _AMPLITUDE, ZONE + at)[0] - mean) / (mean + least)
        row(s.lines, into, ZONE + at)[0] = minimum(ripple, 3.0) + 1e-6  # running means must not fade into denormals


@inline
def _describe_ripple(s: Features, k: int) -> None:
    """In each zone: its depth; its likeness to the last, the usual and the others'; its glide; and steady phase."""
    spectrum, amplitude, phases = complex_row(s.spectra, k), row(s.lines, _AMPLITUDE, ZONE), complex_row(s.phases, k)
    for t in range(POINTS // WIDTH):
        everyone = row(s.lines, _EVERYONE, ZONE)[t]
        amplitude[t] = sqrt(maximum(everyone - power(spectrum[t]), 0.0) + everyone * 1e-4)
    _take_ripple(s, _REST)
    for t in range(POINTS // WIDTH):
        amplitude[t] = sqrt(power(spectrum[t]) + EMPTY**2)
    _take_ripple(s, _OWN)
    last, usual, rate = row(s.ripples, k), row(s.ripples, k, POINTS), 1 / s.recent[k, _STEPS]
    for zone in range(ZONES):
        depth = lasting = standing = shared = glide = steady = weight = fill(0.0)
        for t in range(zone * ZONE // WIDTH, (zone + 1) * ZONE // WIDTH):
            ripple = row(s.lines, _OWN, ZONE)[t]
            slope = row(s.lines, _OWN, ZONE + 1)[t] - row(s.lines, _OWN, ZONE - 1)[t]
            phasor = spectrum[t] * (1.0 / amplitude[t]) + pair(1e-6, 1e-6)
            advance = phasor * conj(phases[2 * t])
            depth += ripple * ripple
            lasting += ripple * last[t]
            standing += ripple * usual[t]
            shared += ripple * row(s.lines, _REST, ZONE)[t]
            glide += slope * last[t]
            steady += amplitude[t] * real(advance * conj(phases[2 * t + 1]))
            weight += amplitude[t]
            last[t], usual[t] = ripple, usual[t] + (ripple - usual[t]) * rate
            phases[2 * t], phases[2 * t + 1] = phasor, advance
        out = s.inputs[k, RIPPLE + 6 * zone :]
        out[0], out[1], out[2] = total(depth) * (2 / ZONE), total(lasting) * (2 / ZONE), total(standing) * (3 / ZONE)
        out[3], out[4], out[5] = (
            total(shared) * (2.5 / ZONE),
            total(glide) * (4 / ZONE),
            2 * total(steady) / total(weight),
        )


@inline
def _describe_pitch(s: Features, k: int) -> None:
    """How well the ripple fits each period; the best fit; its period; and how far that has moved."""
    lags, out = s.cosines.shape[1], s.inputs[k]
    for t in range(lags // WIDTH):
        even = odd = fill(0.0)
        for i in range(0, PITCH_POINTS, 2):
            even += row(s.cosines, i)[t] * s.lines[_OWN, ZONE + i]
            odd += row(s.cosines, i + 1)[t] * s.lines[_OWN, ZONE + i + 1]
        row(out, PITCH)[t] = even + odd
    best, fit = 0, out[PITCH]
    for n in range(lags):
        if out[PITCH + n] > fit:
            best, fit = n, out[PITCH + n]
    period = math.log2(LAGS_S[best] / 0.005)
    out[OVERALL], out[OVERALL + 1] = fit, period
    out[OVERALL + 2] = 2 * math.sqrt(abs(period - s.recent[k, _PERIOD]) + 1e-3)
    s.recent[k, _PERIOD] = period


@inline
def _describe_bands(s: Features, f: Frame, k: int) -> None:
    out, recent, whole, everything = s.inputs[k], s.recent[k], fill(0.0), fill(0.0)
    own, everyone = row(s.bands, k), row(s.bands, len(s.bands) - 2)
    for t in range(BANDS // WIDTH):
        whole, everything = whole + own[t], everything + everyone[t]
    energy = total(whole)
    for t in range(BANDS // WIDTH):
        least, level = everyone[t] * 1e-3, log2(own[t] + energy * 1e-6)
        row(out, SHAPE)[t] = (level - math.log2(energy) + 8) * 0.3
        row(out, SHARE)[t] = log2((own[t] + least) / (everyone[t] - own[t] + least)) * 0.3
        news = level + s.level - row(s.usual, k)[t]
        row(s.usual, k)[t] += news * (1 / recent[_STEPS])
        row(out, NEWS)[t] = news * (0.3 * (recent[_STEPS] > 1))
        for group in (BACKGROUND, OVER_FLOOR):
            row(out, group)[t] = row(s.inputs[0], group)[t]
    loudness, rival, company = math.log2(energy) + s.level, TINY, 0.0
    if recent[_STEPS] == 1:
        recent[_LEVEL] = recent[_PEAK] = loudness
    for other in range(f.classes):
        company += s.recent[other, _ENERGY]
        if other != 0 and other != k:
            rival = max(rival, s.recent[other, _ENERGY])
    recent[_PEAK] = max(recent[_PEAK] - PEAK_FALL, loudness)
    rest = out[OVERALL + 3 :]
    rest[0], rest[1] = 0.2 * (loudness - recent[_PEAK]), 0.5 * (loudness - recent[_LEVEL])
    rest[2], rest[3] = 0.2 * (s.level - s.peak), 0.2 * (recent[_PEAK] - s.peak)
    rest[4], rest[5] = 0.2 * (loudness - s.level), 3 * energy / total(everything)
    rest[6] = 0.25 * math.log2(recent[_ENERGY] / company + 1e-6)
    rest[7] = 0.25 * math.log2(rival / company + 1e-4)
    rest[8] = 0.25 * (loudness - math.log2(recent[_ENERGY]))
    rest[9], rest[10], rest[11], rest[12] = k == 0, 2 / recent[_STEPS], s.resolution, math.log2(f.size) - 2
    recent[_LEVEL] = loudness


@kernel
def describe(s: Features, f: Frame) -> bool:
    """Fill `inputs` for the classes in use. Return False, and change nothing, if the frame is digital silence."""
    energy = _take_mixture(s, f)
    if not energy > TINY:
        return False
    s.steps, s.level = s.steps + 1, math.log2(energy)
    s.peak = s.level if s.steps == 1 else max(s.peak - PEAK_FALL, s.level)
    for t in range(POINTS // WIDTH):
        row(s.lines, _EVERYONE, ZONE)[t] = fill(0.0)
    for k in range(f.classes):
        _take_class(s, f, k, 1 / math.sqrt(energy))
    _sum_bands(s, _EVERYONE, len(s.bands) - 2)
    for t in range(BANDS // WIDTH):
        background, everyone = row(s.bands, 0)[t], row(s.bands, len(s.bands) - 2)[t]
        least = everyone * 1e-3
        row(s.inputs, 0, BACKGROUND)[t] = log2((background + least) / (everyone - background + least)) * 0.3
        over = log2(row(s.bands, len(s.bands) - 1)[t] * (1 / energy) + 1e-8) + s.level - row(s.floor)[t]
        rise, fall = max(FLOOR_RISE, 1 / s.steps), max(FLOOR_FALL, 1 / s.steps)
        row(s.floor)[t] += maximum(over, 0.0) * rise + minimum(over, 0.0) * fall
        row(s.inputs, 0, OVER_FLOOR)[t] = over * (0.25 * (s.steps > 1))
    for k in range(f.classes):
        _describe_ripple(s, k)
        _describe_pitch(s, k)
        _describe_bands(s, f, k)
        for t in range(INPUTS // WIDTH):
            row(s.inputs, k)[t] = minimum(maximum(row(s.inputs, k)[t], -LIMIT), LIMIT)
    return True


@kernel
def correlate_ripples(s: Features, one: int, other: int) -> float:
    a, b = row(s.ripples, one), row(s.ripples, other)
    product, of_a, of_b = fill(0.0), fill(1e-9), fill(1e-9)
    for t in range(PITCH_POINTS // WIDTH):
        product, of_a, of_b = product + a[t] * b[t], of_a + a[t] * a[t], of_b + b[t] * b[t]
    return total(product) / math.sqrt(total(of_a) * total(of_b))
