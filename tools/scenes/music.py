"""Synthetic music: plucked, struck, blown, bowed and electronic instruments, and drums."""

from collections.abc import Callable
from functools import cache

import numpy as np

from tools.scenes.effects import RATE, Rng, add, band, coloured, faded, levelled, log_uniform, wander, white

SCALES = ((0, 2, 4, 5, 7, 9, 11), (0, 2, 3, 5, 7, 8, 10), (0, 3, 5, 7, 10), tuple(range(12)))
TABLE = 2048  # samples in one period of a held note

Instrument = Callable[[float, int], np.ndarray]  # from a pitch in Hz and a length in frames to a note


def music(rng: Rng, frames: int) -> np.ndarray:
    """One to four parts in one key, with or without drums."""
    beat, scale = round(RATE * 60 / rng.uniform(60, 180)), SCALES[rng.integers(len(SCALES))]
    root, track = log_uniform(rng, 55, 110), np.zeros(frames, np.float32)
    for _ in range(rng.choice([1, 1, 2, 3, 4])):
        part = _part(rng, frames, beat, scale, root * 2 ** rng.choice([0, 1, 1, 2, 2, 3]))
        track += levelled(coloured(rng, part, rng.uniform(2, 9), rng.integers(6, 30))) * log_uniform(rng, 0.3, 1)
    if rng.random() < 0.35:
        track += levelled(drums(rng, frames, beat // 2)) * log_uniform(rng, 0.2, 1.5)
    return track


def drums(rng: Rng, frames: int, step: int) -> np.ndarray:
    track, time = np.zeros(frames, np.float32), np.arange(RATE // 3, dtype=np.float32) / RATE
    for _ in range(rng.integers(2, 5)):
        skin = np.sin(2 * np.pi * log_uniform(rng, 45, 300) * (time - rng.uniform(0, 0.06) * np.exp(-30 * time)))
        rattle = band(white(rng, len(time)), log_uniform(rng, 150, 5000), RATE / 2)
        hit = (skin * rng.random() ** 2 + rattle * rng.random() ** 2) * np.exp(-time / log_uniform(rng, 0.015, 0.1))
        pattern = rng.random(16) < rng.uniform(0.2, 0.8)
        for n in np.flatnonzero(np.resize(pattern, frames // step + 1)):
            add(track, n * step, hit * rng.uniform(0.6, 1))
    return track


def struck(rng: Rng) -> Instrument:
    """A piano, a guitar or a bell: partials that die away, the high ones first."""
    count, ring_s = rng.integers(3, 20), log_uniform(rng, 0.12, 1.5)
    order = np.arange(1, count + 1)
    ratios = order * np.sqrt(1 + log_uniform(rng, 1e-5, 2e-3) * order**2)
    if rng.random() < 0.15:
        ratios = np.cumsum(rng.uniform(0.5, 2, count))
    gains = abs(np.sin(order * rng.uniform(0.3, 1.5))) * order ** -rng.uniform(0.3, 1.8)
    decays, beating = order ** rng.uniform(0.2, 1) / ring_s, rng.uniform(0, 0.003)

    @cache
    def note(hz: float, frames: int) -> np.ndarray:
        time, heard = np.arange(frames + RATE // 6, dtype=np.float32) / RATE, ratios * hz < 0.47 * RATE
        speeds = (2 * np.pi * hz * ratios[heard, None]).astype(np.float32)
        partials = np.sin(speeds * time) * np.exp(-decays[heard, None].astype(np.float32) * time)
        sound = gains[heard].astype(np.float32) @ (partials * (1 + 0.3 * np.cos(speeds * beating * time)))
        sound[:160] += white(rng, 160) * 0.1
        return sound * np.minimum(1, (time[-1] - time) * 6)

    return note


def held(rng: Rng) -> Instrument:
    """Strings, winds, an organ or a synthesiser: vibrato, bends, breath, and a tone that changes through the note."""
    order = np.arange(1, 61)
    gains = order ** -rng.uniform(0.5, 2.2) * 10 ** (rng.normal(0, rng.uniform(0, 6), 60) / 20)
    gains[1::2] *= rng.choice([1, 1, 0.1])
    vibrato, vibrato_hz = rng.choice([0, 1]) * rng.uniform(0.002, 0.025), rng.uniform(4, 7.5)
    unsteady, bend = rng.choice([0, 1]) * rng.uniform(0, 0.005), rng.choice([0, 0, 1]) * rng.normal(0, 0.06)
    attack_s, breath, sweep_s = log_uniform(rng, 0.004, 0.15), log_uniform(rng, 0.001, 0.08), log_uniform(rng, 0.05, 2)
    players = 1 + rng.normal(0, 0.004, rng.choice([1, 1, 2, 3]))

    @cache
    def note(hz: float, frames: int) -> np.ndarray:
        time, top = np.arange(frames, dtype=np.float32) / RATE, max(1, int(0.45 * RATE / hz))
        bright, dull = (np.fft.irfft(np.r_[0, each[:top]] * 1j, TABLE) * TABLE for each in (gains, gains / order))
        pitch = vibrato * np.sin(2 * np.pi * vibrato_hz * time) + bend * np.exp(-time * 15)
        phase = np.cumsum(1 + pitch + unsteady * wander(rng, frames, 15), dtype=float) * (hz / RATE * TABLE)
        places, opened = (players[:, None] * phase).astype(int) % TABLE, np.exp(-time / sweep_s)
        sound = bright[places].sum(0) * opened + dull[places].sum(0) * (1 - opened) + breath * white(rng, frames)
        return faded(sound * (1 + 20 * unsteady * wander(rng, frames, 6)), attack_s).astype(np.float32)

    return note


def _part(rng: Rng, frames: int, beat: int, scale: tuple[int, ...], root: float) -> np.ndarray:
    instrument, track = (struck if rng.random() < 0.45 else held)(rng), np.zeros(frames, np.float32)
    lengths = np.array([1, 1, 2, 2, 4]) * beat // rng.choice([1, 2, 2, 4])
    chord, rests = rng.choice([1, 1, 1, 2, 3, 4]), rng.uniform(0, 0.35)
    now, degree, legato = 0, len(scale) // 2, rng.uniform(0.6, 1.3)
    while now < frames:
        length, degree = int(rng.choice(lengths)), int(np.clip(degree + rng.integers(-2, 3), 0, len(scale) + 2))
        for n in range(chord if not now or rng.random() > rests else 0):
            octave, step = divmod(degree + 2 * n, len(scale))
            note = instrument(root * 2 ** (octave + scale[step] / 12), round(length * legato))
            add(track, now + rng.integers(200), note * rng.uniform(0.5, 1))
        now += length
    return track
