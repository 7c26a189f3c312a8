"""What a sound goes through before it reaches a room, or after: other speeds, colours and bad equipment."""

import numpy as np
import soxr
from scipy import fft
from scipy.signal import butter, oaconvolve, sosfilt

RATE = 16_000  # of all dry sounds
LOUD_FRAME = 512

Rng = np.random.Generator


def log_uniform(rng: Rng, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def white(rng: Rng, frames: int) -> np.ndarray:
    return rng.standard_normal(frames, np.float32)


def wander(rng: Rng, frames: int, hz: float) -> np.ndarray:
    """A random line of about unit size that takes a new value `hz` times a second."""
    step = max(1, round(RATE / hz))
    knots = white(rng, frames // step + 3)
    line = knots[:-1, None] + np.diff(knots)[:, None] * (np.arange(step, dtype=np.float32) / step)
    return line.ravel()[rng.integers(step) :][:frames]


def loudness(sound: np.ndarray) -> float:
    """The RMS of a mono sound while it sounds: over the frames within 25 dB of the loudest."""
    power = np.square(np.pad(sound, (0, -len(sound) % LOUD_FRAME))).reshape(-1, LOUD_FRAME).mean(1)
    return float(np.sqrt(power[power >= power.max() / 300].mean())) + 1e-12


def levelled(sound: np.ndarray) -> np.ndarray:
    return (sound / loudness(sound)).astype(np.float32, copy=False)


def faded(sound: np.ndarray, seconds: float = 0.015) -> np.ndarray:
    """With ends that do not click."""
    size = min(round(seconds * RATE), len(sound) // 2)
    ramp, sound = np.linspace(0, 1, size, dtype=np.float32), sound.copy()
    sound[:size] *= ramp
    sound[len(sound) - size :] *= ramp[::-1]
    return sound


def add(track: np.ndarray, start: int, sound: np.ndarray) -> None:
    """Mix a sound into a track, as far as it fits."""
    into = track[start : start + len(sound)]
    into += sound[: len(into)]


def sped(sound: np.ndarray, factor: float) -> np.ndarray:
    """Played faster, and so higher."""
    return sound if factor == 1 else soxr.resample(sound, RATE * factor, RATE, "LQ")


def coloured(rng: Rng, sound: np.ndarray, depth_db: float, knots: int = 9) -> np.ndarray:
    """Through a random equaliser, with knots evenly spaced in octaves. More of them make resonances."""
    octaves = np.log2(np.arange(1, 1026) / 1025)
    curve = np.interp(octaves, np.linspace(-7, 0, knots), rng.normal(0, depth_db, knots))
    gain = 10 ** ((curve + rng.normal(0, depth_db / 4) * octaves.clip(-7)) / 20)
    response = np.roll(fft.irfft(gain.astype(np.float32)), LOUD_FRAME // 2)[:LOUD_FRAME]
    response *= np.hanning(LOUD_FRAME).astype(np.float32)
    return oaconvolve(sound.astype(np.float32, copy=False), response)[LOUD_FRAME // 2 :][: len(sound)]


def band(sound: np.ndarray, low: float, high: float, order: int = 2) -> np.ndarray:
    filters = butter(order, (low, min(high, 0.49 * RATE)), "bandpass", fs=RATE, output="sos")
    return sosfilt(filters, sound + 1e-20).astype(np.float32)  # the offset keeps silence clear of denormals


def worn(rng: Rng, sound: np.ndarray) -> np.ndarray:
    """Coloured, and at times as a telephone, an overdriven loudspeaker or a coarse μ-law codec would leave it."""
    sound = levelled(coloured(rng, sound, rng.uniform(1, 6)))
    if rng.random() < 0.15:
        sound = levelled(band(sound, rng.uniform(120, 450), rng.uniform(2800, 4000), 4))
    if rng.random() < 0.08:
        sound = np.tanh(sound * rng.uniform(0.3, 1.2))
    if rng.random() < 0.05:
        steps = rng.uniform(2, 8)
        sound = np.sign(sound) * np.expm1(np.rint(np.log1p(abs(sound) * 20) * steps) / steps)
    return levelled(sound)
