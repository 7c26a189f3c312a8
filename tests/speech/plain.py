"""The speech features and network in plain numpy, for a fixed set of classes."""

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.special import expit

from rtstf.engine.simd.options import WIDTH
from rtstf.engine.speech import features as F


def untiled(array):
    """Complex bins along the last axis, from tiles of real and imaginary parts."""
    tiles = array.reshape(*array.shape[:-1], -1, 2, WIDTH).astype(float)
    return (tiles[..., 0, :] + 1j * tiles[..., 1, :]).reshape(*array.shape[:-1], -1)


def bands(power):
    return np.add.reduceat(power, F.EDGES[:-1], axis=-1)


def zones(values):
    return values.reshape(len(values), F.ZONES, F.ZONE).mean(-1)


def ripple(amplitude):
    mean = uniform_filter1d(amplitude, 2 * F.REACH + 1, mode="constant")
    return np.minimum((amplitude - mean) / (mean + 0.05 * amplitude.mean(1, keepdims=True)), 3)


def features(frames, bin_hz):
    """Yield `(classes, INPUTS)` for each pair of `(slots, bins)` microphones and `(classes, bins)` voices."""
    hz = np.arange(F.POINTS) * F.POINT_HZ
    taper = np.cos(np.arange(F.PITCH_POINTS) / F.PITCH_POINTS * np.pi / 2) / 12
    cosines = taper[:, None] * np.cos(2 * np.pi * hz[: F.PITCH_POINTS, None] * F.LAGS_S)
    floor = usual = lately = last_ripple = usual_ripple = last_phasor = last_advance = last_period = 0
    peak = own_peak = -np.inf
    for step, (mixture, voices) in enumerate(frames, 1):
        nearest, rate = np.rint(hz / bin_hz).astype(int), max(1 / step, F.USUAL)
        mixture, voices = (np.pad(x, ((0, 0), (0, nearest[-1])))[:, nearest] * (hz > 40) for x in (mixture, voices))
        heard = bands((abs(mixture) ** 2).mean(0))
        level, spectra = np.log2(heard.sum()), voices / np.sqrt(heard.sum()) + F.EMPTY * (1 + 1j)
        power = abs(spectra) ** 2 + F.EMPTY**2
        own, everyone = bands(power), bands(power).sum(0)
        energy = own.sum(1)
        logs, loudness = np.log2(own + 1e-6 * energy[:, None]), np.log2(energy) + level
        share = 0.3 * np.log2((own + 1e-3 * everyone) / (1.001 * everyone - own))
        news, over = logs + level - usual, np.log2(heard / heard.sum() + 1e-8) + level - floor
        usual, lately = usual + rate * news, lately + rate * (2**loudness - lately)
        floor = floor + over * np.maximum(np.where(over > 0, F.FLOOR_RISE, F.FLOOR_FALL), 1 / step)
        peak, own_peak = max(peak - F.PEAK_FALL, level), np.maximum(own_peak - F.PEAK_FALL, loudness)
        by_band = [0.3 * (logs - np.log2(energy)[:, None] + 8), share, 0.3 * news * (step > 1), share[0]]
        by_band.append(0.25 * over * (step > 1))

        amplitude = np.sqrt(power)
        mine, rest = ripple(amplitude), ripple(np.sqrt(1.0001 * power.sum(0) - abs(spectra) ** 2))
        padded, phasor = np.pad(mine, ((0, 0), (1, 1))), spectra / amplitude
        advance = phasor * np.conj(last_phasor)
        products = [2 * mine**2, 2 * mine * last_ripple, 3 * mine * usual_ripple, 2.5 * mine * rest]
        by_zone = [*map(zones, products), 4 * zones((padded[:, 2:] - padded[:, :-2]) * last_ripple)]
        by_zone.append(2 * zones(amplitude * (advance * np.conj(last_advance)).real) / zones(amplitude))
        last_ripple, usual_ripple = mine, usual_ripple + rate * (mine - usual_ripple)
        last_phasor, last_advance = phasor, advance

        fits, classes = mine[:, : F.PITCH_POINTS] @ cosines, np.arange(len(own))
        period = np.log2(F.LAGS_S[fits.argmax(1)] / 0.005)
        rival = np.array([np.delete(lately, [0, k]).max(initial=0) for k in classes])
        if step == 1:
            last_loudness = loudness
        overall = [fits.max(1), period, 2 * np.sqrt(abs(period - last_period) + 1e-3), 0.2 * (loudness - own_peak)]
        overall += [0.5 * (loudness - last_loudness), 0.2 * (level - peak), 0.2 * (own_peak - peak)]
        overall += [0.2 * (loudness - level), 3 * energy / energy.sum(), 0.25 * np.log2(lately / lately.sum() + 1e-6)]
        overall += [0.25 * np.log2(rival / lately.sum() + 1e-4), 0.25 * (loudness - np.log2(lately)), classes == 0]
        overall += [2 * rate, np.log2(F.POINT_HZ / bin_hz), np.log2(len(mixture)) - 2]
        last_period, last_loudness = period, loudness
        groups = [*np.broadcast_arrays(*by_band), np.stack(by_zone, -1).reshape(len(own), -1), fits]
        yield np.hstack([*groups, np.stack(np.broadcast_arrays(*overall), -1)]).clip(-F.LIMIT, F.LIMIT)


def network(weights, steps):
    """Yield `(classes, 2)` for each `(classes, INPUTS)`."""

    def layer(name, *inputs):
        return np.hstack(inputs) @ weights[name][:-1].astype(float) + weights[name][-1]

    hidden = cells = np.zeros((len(steps[0]), len(weights["head"]) - 1))
    for inputs in steps:
        admit, keep, new, show = np.split(layer("gates", layer("first", inputs).clip(0), hidden), 4, axis=1)
        cells = expit(keep) * cells + expit(admit) * np.tanh(new)
        hidden = expit(show) * np.tanh(cells)
        yield expit(layer("last", layer("head", hidden).clip(0)))
