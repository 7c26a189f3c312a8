"""Synthetic everyday noises. Each maker returns that many frames of mono sound, at any level."""

import numpy as np

from tools.scenes.effects import RATE, Rng, add, band, coloured, faded, levelled, log_uniform, wander, white


def typing(rng: Rng, frames: int) -> np.ndarray:
    keys = [_impact(rng, log_uniform(rng, 150, 1500), log_uniform(rng, 0.002, 0.015)) for _ in range(6)]
    return _scatter(rng, frames, keys, log_uniform(rng, 4, 16))


def dishes(rng: Rng, frames: int) -> np.ndarray:
    plates = [_impact(rng, log_uniform(rng, 300, 2500), log_uniform(rng, 0.015, 0.3)) for _ in range(8)]
    return _scatter(rng, frames, plates, log_uniform(rng, 0.8, 6))


def knocks(rng: Rng, frames: int) -> np.ndarray:
    """Doors, steps and things put down."""
    thuds = [_impact(rng, log_uniform(rng, 60, 600), log_uniform(rng, 0.005, 0.06)) for _ in range(6)]
    return _scatter(rng, frames, thuds, log_uniform(rng, 0.6, 2.5))


def rustling(rng: Rng, frames: int) -> np.ndarray:
    """Paper, brushes and scraping: bursts of coloured noise."""
    strokes = []
    for size in rng.integers(RATE // 20, RATE // 2, 6):
        grain = np.exp(rng.uniform(0, 1.5) * wander(rng, size, log_uniform(rng, 30, 600)))
        strokes.append(levelled(faded(coloured(rng, white(rng, size) * grain, 6), log_uniform(rng, 0.005, 0.2))))
    return _scatter(rng, frames, strokes, log_uniform(rng, 0.7, 4))


def water(rng: Rng, frames: int) -> np.ndarray:
    """Bubbles, which rise in pitch as they die, over a splashing hiss."""
    bubbles, time = [], np.arange(RATE // 8, dtype=np.float32) / RATE
    for hz in log_uniform(rng, 250, 1200) * 2 ** rng.uniform(0, 2, 24):
        bubbles.append(np.sin(2 * np.pi * hz * time * (1 + rng.uniform(0, 5) * time)) * np.exp(-time * (30 + hz / 25)))
    hiss = coloured(rng, white(rng, frames), 5) * np.exp(0.4 * wander(rng, frames, 12))
    return levelled(_scatter(rng, frames, bubbles, log_uniform(rng, 3, 150))) + levelled(hiss) * rng.random() ** 2


def fan(rng: Rng, frames: int) -> np.ndarray:
    """Steady rushing air, with the hum of the blades."""
    air = band(white(rng, frames), log_uniform(rng, 40, 200), log_uniform(rng, 300, 5000), 1)
    blades = _buzz(rng, log_uniform(rng, 45, 300) * (1 + 0.002 * wander(rng, frames, 2)))
    return levelled(coloured(rng, air, 4, 20)) + levelled(blades) * log_uniform(rng, 0.03, 0.7)


def motor(rng: Rng, frames: int) -> np.ndarray:
    """Mains hum, pumps, drills and engines, which may rev, throb and stop."""
    revs = log_uniform(rng, 0.001, 0.25) * wander(rng, frames, log_uniform(rng, 0.2, 2))
    sound = levelled(_buzz(rng, log_uniform(rng, 25, 500) * np.exp(revs)))
    sound = coloured(rng, sound + white(rng, frames) * log_uniform(rng, 0.01, 0.7), 8, rng.integers(6, 40))
    throb = np.sin(np.arange(frames, dtype=np.float32) * (2 * np.pi * log_uniform(rng, 0.7, 25) / RATE))
    running = np.clip(8 * wander(rng, frames, log_uniform(rng, 0.3, 2)) + rng.choice([4, 40]), 0.01, 1)
    return sound * (1 + rng.random() ** 2 * throb) * running


def beeps(rng: Rng, frames: int) -> np.ndarray:
    """Alarms, ringtones and notifications: a short motif, again and again."""
    calls = []
    for _ in range(rng.integers(1, 5)):
        base, size = log_uniform(rng, 200, 2200), round(RATE * log_uniform(rng, 0.05, 0.5))
        time = np.arange(size) / RATE
        trill = rng.choice([0, 0, 0.1]) * np.sign(np.sin(2 * np.pi * rng.uniform(8, 25) * time))
        shape = rng.choice([0, 0, 1]) * rng.normal(0, 0.6) * time / time[-1] + trill
        overtones, fall = rng.choice([0, 0.3, 1]) * rng.random(3), np.exp(-time * rng.choice([0, 8, 25]))
        notes = []
        for semitone in rng.integers(-5, 8, rng.integers(1, 6)):
            phase = np.cumsum(base * 2 ** (shape + semitone / 12)) * (2 * np.pi / RATE)
            tone = np.r_[1, overtones] @ np.sin(np.outer([1, 2, 3, rng.choice([1.26, 4, 5])], phase).astype(np.float32))
            notes += [faded(tone * fall, 0.004), np.zeros(rng.choice([0, size // 2]))]
        calls.append(np.concatenate(notes).astype(np.float32))
    return _scatter(rng, frames, calls, log_uniform(rng, 0.3, 1.2))


def creaks(rng: Rng, frames: int) -> np.ndarray:
    """Hinges, chairs and squeaking wheels: uneven pulses through sharp, fixed resonances."""
    body, sounds = _impact(rng, log_uniform(rng, 300, 1500), log_uniform(rng, 0.004, 0.02))[:800], []
    for size in rng.integers(RATE // 8, RATE, 5):
        hz = log_uniform(rng, 20, 1200) * np.exp(0.3 * wander(rng, size, 3) + 0.06 * wander(rng, size, 60))
        slips = np.diff(np.floor(np.cumsum(hz) / RATE), prepend=0) * np.exp(0.7 * wander(rng, size, 25))
        sounds.append(levelled(faded(np.convolve(slips.astype(np.float32), body))))
    return _scatter(rng, frames, sounds, log_uniform(rng, 0.3, 1))


MAKERS = (typing, dishes, knocks, rustling, water, fan, motor, beeps, creaks)


def _buzz(rng: Rng, hz: np.ndarray) -> np.ndarray:
    order = np.arange(1, int(np.clip(0.45 * RATE / hz.max(), 2, 80)))
    gains = order ** -rng.uniform(0.3, 1.5) * np.exp(rng.normal(0, 1, len(order)) + 2j * np.pi * rng.random(len(order)))
    period = np.fft.irfft(np.r_[0, gains], 4096).astype(np.float32)
    return period[(np.cumsum(hz, dtype=float) * (len(period) / RATE)).astype(int) % len(period)]


def _impact(rng: Rng, lowest_hz: float, ring_s: float) -> np.ndarray:
    """A click, and the modes that it sets ringing."""
    time = np.arange(round(RATE * (5 * ring_s + 0.02)), dtype=np.float32) / RATE
    hz = np.minimum(lowest_hz * np.cumprod(np.r_[1, rng.uniform(1.1, 1.9, 7)]), 0.47 * RATE).astype(np.float32)[:, None]
    modes = np.sin(2 * np.pi * hz * time) * np.exp(-time / ring_s * np.sqrt(hz / lowest_hz))
    click = white(rng, len(time)) * np.exp(-np.minimum(time / log_uniform(rng, 0.001, 0.012), 30))
    return levelled(rng.random(8) ** 2 @ modes + click * rng.random())


def _scatter(rng: Rng, frames: int, sounds: list[np.ndarray], per_second: float) -> np.ndarray:
    """Sounds at random times and levels, in spells."""
    track, busy = np.zeros(frames, np.float32), wander(rng, frames, 0.7) > rng.uniform(-2, 0)
    starts = rng.integers(frames, size=1 + round(per_second * frames / RATE))
    for start in [starts[0], *starts[1:][busy[starts[1:]]]]:
        add(track, start, sounds[rng.integers(len(sounds))] * float(np.exp(rng.normal(0, 0.5))))
    return track
