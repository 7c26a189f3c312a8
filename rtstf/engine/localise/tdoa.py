"""One estimate a short frame of the direct sound's signature: a TDOA and a signed gain for each microphone.

The time differences of arrival start at the peaks of GCC-PHAT (Knapp and Carter, 1976), in which each bin is weighted
by its onset, since the direct sound arrives before its reflections. They are then refined by regression.
"""

import numpy as np

from rtstf.engine.frontend.selection import Selection
from rtstf.engine.frontend.stft import TINY, Fourier
from rtstf.engine.simd.kernels import inline, kernel
from rtstf.engine.simd.lanes import (
    Lanes,
    complex_row,
    conj,
    exp2,
    fill,
    imag,
    interleave,
    largest,
    maximum,
    minimum,
    pair,
    power,
    real,
    row,
    split,
    sqrt,
    total,
    turn,
)
from rtstf.engine.simd.options import BAND, WIDTH
from rtstf.engine.simd.records import Floats1, Floats2, Floats3, Ints, Record, zeros
from rtstf.engine.tuning import Tuning

TOP_HZ = 6000  # speech has little above this
LOWEST_KHZ = 0.1  # and rumble has much below this
LAGS = 1024  # points of a cross-correlation: 1/32 ms apart
MOST_LAG = 192  # of those points, either way: 6 ms, or microphones 2 m apart
FIRST_FLOOR_S = 0.06  # sooner, a minimum is only chance
LONG_SILENCE_S = 0.6  # longer than a noise gate's pauses in speech, and shorter than a lost device
SILENT_FLOOR = 0.005  # of the usual energy
LEAST_WEIGHT = 2.0  # bins' worth of onsets; with less, a frame has no estimate


class Tdoa(Record):
    """A short frame, and its estimate."""

    tuning: Tuning
    step_s: float  # between frames
    pooling: bool  # whether it holds many frames, rather than one
    heard_s: float
    onset_past: float  # the weight of the past, a step
    floor_rise: float  # a step
    lag_ms: float  # between points of a correlation
    microphones: Ints
    trims: Floats1
    khz: Floats1  # (bins,)
    points: Floats3  # (tiles, slots, 2 WIDTH): of unit length
    pooled: Floats3  # likewise: cross-spectra over several frames
    powers: Floats3  # (tiles, slots, WIDTH): and the powers that go with them
    past: Floats1  # (bins,): smoothed energy
    usual: Floats1  # (bins,): energy, smoothed more
    floor: Floats1  # (bins,): its running minimum: the steady noise
    risen: Floats1  # (bins,): the share of the energy that stands clear of that
    onsets: Floats1  # (bins,): the share of the energy that is new
    fit: Floats1  # (bins,): |aᴴz|²
    agreement: Floats1  # (bins,): with the estimate, from 0 to 1
    known: Floats1  # (bins,): the same with the track that fits best; the tracker fills it in
    correlations: Fourier
    steered: Floats2  # scratch
    sums: Floats3  # scratch
    weight: float  # the sum of `onsets`
    strongest: int  # the slot that the correlations are against
    delay: Floats1  # (slots,) in ms
    gain: Floats1  # (slots,); negative for inverted polarity
    precision: float  # of the estimate: more with more bins that agree, and with higher ones

    def __init__(self, selection: Selection, rate: int, size: int, step_s: float, tuning: Tuning) -> None:
        self.tuning, bin_hz, slots = tuning, rate / size, len(selection)
        bins = min(round(TOP_HZ / bin_hz / BAND), size // 2 // BAND) * BAND
        self.microphones, self.trims = np.array(selection.microphones), np.array(selection.trims)
        self.onset_past, self.lag_ms = np.exp(-step_s / tuning.onset_s), 1000 / bin_hz / LAGS
        self.khz = np.arange(bins) * bin_hz / 1000
        self.points, self.pooled = zeros(2, bins // WIDTH, slots, 2 * WIDTH)
        self.powers = zeros(bins // WIDTH, slots, WIDTH)
        self.past, self.onsets, self.fit, self.agreement = zeros(4, bins)
        self.usual, self.floor, self.risen, self.known = zeros(4, bins)
        self.step_s, self.floor_rise = step_s, 10 ** (tuning.floor_rise_db * step_s / 10)
        self.correlations = Fourier(slots - 1, LAGS)
        self.steered, self.sums = zeros(slots, 2 * WIDTH), zeros(slots, 3, WIDTH)
        self.delay, self.gain = zeros(2, slots)

    def pass_silence(self, seconds: float) -> None:
        """A short digital silence shows that the sound is not steady. After a long one, nothing is known."""
        if seconds < LONG_SILENCE_S:
            self.floor[:] = np.maximum(self.usual * SILENT_FLOOR, TINY)
        else:
            self.heard_s = 0.0


@inline
def _find_onsets(b: Tdoa, t: int, energy: Lanes) -> None:
    tuning = b.tuning
    past, usual, floor = row(b.past), row(b.usual), row(b.floor)
    audible = minimum(maximum(row(b.khz)[t] * (2 / LOWEST_KHZ) - 1.0, 0.0), 1.0)
    row(b.onsets)[t] = maximum(1.0 - tuning.onset_margin * past[t] / energy, 0.0) * audible
    past[t] = energy + b.onset_past * (past[t] - energy)
    usual[t] += (energy - usual[t]) * (b.step_s / min(b.heard_s, tuning.usual_s))
    floor[t] = minimum(floor[t] * b.floor_rise, usual[t]) if b.heard_s > FIRST_FLOOR_S else usual[t]
    row(b.risen)[t] = maximum(1.0 - tuning.over_floor * floor[t] / energy, 0.0)


@inline
def _gcc_phat(b: Tdoa) -> float:
    """Leave the spectra onset · z_m z_r* / |z_m z_r*|, against the strongest microphone r. Return the onsets' sum."""
    size, tiles, onsets, khz = len(b.gain), len(b.points), row(b.onsets), row(b.khz)
    weight, b.strongest = 0.0, 0
    for m in range(size):
        level = fill(1e-12)
        for t in range(tiles):
            level += onsets[t] * power(complex_row(b.points, t)[m])
        b.gain[m] = np.sqrt(total(level))
        weight += total(level)
        if b.gain[m] > b.gain[b.strongest]:
            b.strongest = m
    for other in range(size - 1):
        m = other + (other >= b.strongest)
        for t in range(tiles):
            z = complex_row(b.points, t)
            cross = z[m] * conj(z[b.strongest]) * turn(khz[t] * (b.lag_ms * LAGS / 2))  # lag 0 goes to the middle
            complex_row(b.correlations.spectra, other)[t] = interleave(cross * (onsets[t] / sqrt(power(cross) + 1e-12)))
    return weight


@kernel
def pool(into: Tdoa, b: Tdoa) -> None:
    """Add the onsets that no track explains to running cross-spectra, against the first slot."""
    tuning = b.tuning
    keep = 1 - b.step_s / tuning.pool_s
    whole = fill(0.0)
    for t in range(len(b.points)):
        risen = maximum(1.0 - tuning.pool_floor * row(b.floor)[t] / row(b.past)[t], 0.0) * minimum(
            row(b.khz)[t] * 4, 1.0
        )
        weight = (row(b.onsets)[t] + tuning.pool_steady) * risen * (1.0 - tuning.pool_known * row(b.known)[t])
        row(into.fit)[t] = weight
        whole += weight
    scale = 1 / (1 + total(whole) / tuning.pool_most)
    for t in range(len(b.points)):
        z, sums, weight = complex_row(b.points, t), complex_row(into.pooled, t), row(into.fit)[t] * scale
        turned = conj(z[0]) * (weight / sqrt(power(z[0]) + 1e-6))
        for m in range(len(b.gain)):
            sums[m] = sums[m] * keep + z[m] * turned + pair(1e-9, 1e-9)
            row(into.powers, t)[m] = row(into.powers, t)[m] * keep + power(z[m]) * weight + 1e-9


@kernel
def correlate_pool(b: Tdoa) -> bool:
    """As `correlate`, for the pooled phases and levels. A bin counts for as much as its frames agree."""
    size = len(b.gain)
    for t in range(len(b.points)):
        z, sums, powers = complex_row(b.points, t), complex_row(b.pooled, t), row(b.powers, t)
        coherent, whole = fill(0.0), fill(0.0)
        for m in range(size):
            coherent, whole = coherent + power(sums[m]) * (1.0 if m else 0.0), whole + powers[m]
        row(b.onsets)[t], row(b.risen)[t] = sqrt(coherent * (size / (size - 1))), fill(1.0)
        for m in range(size):
            z[m] = sums[m] * sqrt(powers[m] / (whole * (power(sums[m]) + TINY)))
    b.weight = _gcc_phat(b)
    return b.weight > LEAST_WEIGHT


@kernel
def correlate(b: Tdoa, short: Fourier) -> bool:
    """Weight the bins by their onsets, which carry the direct sound. Return whether they suffice for an estimate."""
    size, tiles = len(b.gain), len(b.points)
    b.heard_s += b.step_s
    for t in range(tiles):
        z, energy = complex_row(b.points, t), fill(TINY)
        for m in range(size):
            z[m] = split(complex_row(short.spectra, b.microphones[m])[t]) * b.trims[m]
            energy += power(z[m])
        scale = 1.0 / sqrt(energy)
        for m in range(size):
            z[m] *= scale
        _find_onsets(b, t, energy)
    b.weight = _gcc_phat(b)
    return b.weight > LEAST_WEIGHT


@inline
def _start_at_peak(b: Tdoa, other: int) -> None:
    """Set a slot's delay and polarity from the peak of its cross-correlation."""
    curves, inverted = b.correlations.samples, b.tuning.inverted
    best, first = -1.0, LAGS // 2
    for start in range(LAGS // 2 - MOST_LAG, LAGS // 2 + MOST_LAG, WIDTH):
        values = row(curves, other, start)[0]
        peak = largest(maximum(values, -inverted * values))
        if peak > best:
            best, first = peak, start
    best, lag = -1.0, first
    for n in range(first, first + WIDTH):
        peak = max(curves[other, n], -inverted * curves[other, n])
        if peak > best:
            best, lag = peak, n
    before, here, after = curves[other, lag - 1], curves[other, lag], curves[other, lag + 1]
    bend = before - 2 * here + after
    vertex = 0.5 * (before - after) / bend if abs(bend) > abs(before - after) else 0.0
    m = other + (other >= b.strongest)
    b.delay[m] = (lag + vertex - LAGS // 2) * b.lag_ms
    b.gain[m] *= 1 if here >= 0 else -1


@kernel
def estimate(b: Tdoa) -> None:
    """Start from the correlations' peaks, and refine by regression on the bins that agree."""
    tuning = b.tuning
    size, onsets, khz, steered = len(b.gain), row(b.onsets), row(b.khz), complex_row(b.steered)
    b.delay[b.strongest] = 0.0
    for other in range(size - 1):
        _start_at_peak(b, other)
    steepness = 1 / (np.log(2.0) * tuning.agreement * np.sqrt(size - 1.0))
    agreed, height = fill(0.0), fill(0.0)
    for _ in range(tuning.refinements):
        norm = TINY
        for m in range(size):
            norm += b.gain[m] * b.gain[m]
            row(b.sums, m)[0] = row(b.sums, m)[1] = row(b.sums, m)[2] = fill(1e-15)
        agreed, height, scale = fill(1e-12), fill(0.0), 1 / np.sqrt(norm)
        for t in range(len(b.points)):
            beam = pair(0.0, 0.0)
            for m in range(size):
                steered[m] = complex_row(b.points, t)[m] * turn(khz[t] * b.delay[m])
                beam += steered[m] * (b.gain[m] * scale)
            row(b.fit)[t] = power(beam)
            row(b.agreement)[t] = exp2((power(beam) - 1.0) * steepness)
            weight = row(b.agreement)[t] * onsets[t]
            agreed += weight
            height += weight * khz[t]
            for m in range(size):
                sums, fit = row(b.sums, m), steered[m] * (conj(beam) * weight)
                sums[0] += real(fit)
                sums[1] += imag(fit) * khz[t]
                sums[2] += sqrt(power(fit) + TINY) * khz[t] * khz[t]
        for m in range(size):
            sums = row(b.sums, m)
            b.gain[m] = total(sums[0]) / total(agreed)
            if abs(b.gain[m]) > 1e-4:
                b.delay[m] -= total(sums[1]) / total(sums[2]) / (2 * np.pi if b.gain[m] > 0 else -2 * np.pi)
    b.precision = np.sqrt(total(agreed)) * (total(height) + LOWEST_KHZ * total(agreed)) / b.weight
