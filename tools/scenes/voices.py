"""New voices from a few: other pitches and throats, whispers, song and laughter."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from tools.scenes.effects import RATE, Rng, band, levelled, log_uniform, sped, wander, white

SIZE, HOP = 512, 128
WINDOW = np.hanning(SIZE + 1)[:-1].astype(np.float32)
SMOOTH = 36  # cepstral terms, which hold the formants and no pitch under 440 Hz


def disguised(rng: Rng, speech: np.ndarray) -> np.ndarray:
    """The same words from someone else, who may whisper, sing or laugh."""
    manner = rng.choice([_faster, _other_throat, whispered, sung, laughed], p=[0.62, 0.24, 0.06, 0.055, 0.025])
    return levelled(manner(rng, speech))


def whispered(rng: Rng, speech: np.ndarray) -> np.ndarray:
    envelope = _envelope(_analyse(_faster(rng, speech))) ** rng.uniform(0.8, 1.1)
    return band(_excite(envelope, white(rng, len(envelope) * HOP)), rng.uniform(400, 1000), RATE / 2)


def sung(rng: Rng, speech: np.ndarray) -> np.ndarray:
    """The vowels are drawn out, on a tune with the scoops, vibrato and unsteadiness of a voice."""
    envelope = _envelope(_analyse(_faster(rng, speech[: 6 * RATE])))
    vowel = _vowels(envelope)
    held = np.repeat(np.arange(len(envelope)), np.where(vowel, rng.integers(2, 5), 1))
    tune = np.repeat(rng.integers(-4, 5, len(held)), rng.integers(20, 80, len(held)))[: len(held)]
    frames, glide = len(held) * HOP, np.hanning(rng.integers(8, 24))
    semitones = np.repeat(np.convolve(tune, glide / glide.sum())[: len(held)], HOP) + 0.25 * wander(rng, frames, 5)
    semitones += rng.uniform(0, 0.6) * np.sin(np.arange(frames) * (2 * np.pi * rng.uniform(4.5, 6.5) / RATE))
    pulses = _pulses(rng, log_uniform(rng, 110, 440) * 2 ** (semitones / 12))
    return _excite(envelope[held], pulses * np.repeat(vowel[held], HOP) + rng.uniform(0.1, 0.3) * white(rng, frames))


def laughed(rng: Rng, speech: np.ndarray) -> np.ndarray:
    """Bouts of one breathy vowel, about five times a second, falling in pitch."""
    envelope, bouts = _envelope(_analyse(speech[: 6 * RATE])), []
    for _ in range(6):
        count, start = rng.integers(80, 220), rng.choice(np.flatnonzero(_vowels(envelope)))
        frames = count * HOP
        time = np.arange(frames) / RATE
        beat = (time * rng.uniform(4, 6) + 0.1 * wander(rng, frames, 3)) % 1
        swell = np.sin(np.pi * np.minimum(1, beat / rng.uniform(0.4, 0.7))) ** 2
        octaves = 0.08 * wander(rng, frames, 12) - rng.uniform(0.1, 0.5) * time - rng.uniform(0.1, 0.6) * beat
        source = _pulses(rng, log_uniform(rng, 170, 500) * 2**octaves) * swell + 0.2 * white(rng, frames)
        shape = envelope[np.minimum(start + np.arange(count) // 40, len(envelope) - 1)]
        bouts += [levelled(_excite(shape, source * np.exp(-time))), np.zeros(RATE // 3, np.float32)]
    return np.concatenate(bouts)


def _faster(rng: Rng, speech: np.ndarray) -> np.ndarray:
    return sped(speech, log_uniform(rng, 0.82, 1.25))


def _other_throat(rng: Rng, speech: np.ndarray) -> np.ndarray:
    """Pitch moves much further than the formants."""
    speed = log_uniform(rng, 0.65, 1.6)
    spectra = _analyse(sped(speech, speed))
    envelope, bins = _envelope(spectra), np.arange(SIZE // 2 + 1)
    warped = envelope[:, np.minimum(np.rint(bins * speed / log_uniform(rng, 0.85, 1.25)).astype(int), bins[-1])]
    return _synthesise(spectra * np.minimum(warped / envelope, 10))


def _vowels(envelope: np.ndarray) -> np.ndarray:
    low = envelope[:, 4:40].mean(1)
    return low >= np.percentile(low, 90) / 5


def _pulses(rng: Rng, hz: np.ndarray) -> np.ndarray:
    """A glottis of about unit power, with jitter and shimmer."""
    step = hz * (1 + rng.uniform(0.003, 0.015) * wander(rng, len(hz), 80)) / RATE
    phase = np.cumsum(step)
    at = np.flatnonzero(np.diff(np.floor(phase)))
    late, pulses = phase[at + 1] % 1 / step[at + 1], np.zeros(len(hz), np.float32)
    height = rng.normal(1, 0.08, len(at)) / np.sqrt(step[at])
    pulses[at], pulses[at + 1] = height * late, height * (1 - late)
    return pulses


def _analyse(sound: np.ndarray) -> np.ndarray:
    return fft.rfft(sliding_window_view(np.pad(sound.astype(np.float32), (0, SIZE)), SIZE)[::HOP] * WINDOW)


def _envelope(spectra: np.ndarray) -> np.ndarray:
    cepstra = fft.irfft(np.log(abs(spectra) + 1e-4))
    cepstra[:, SMOOTH : 1 - SMOOTH] = 0
    return np.exp(fft.rfft(cepstra).real)


def _excite(envelope: np.ndarray, source: np.ndarray) -> np.ndarray:
    return _synthesise(_analyse(source)[: len(envelope)] * envelope)


def _synthesise(spectra: np.ndarray) -> np.ndarray:
    pieces = (fft.irfft(spectra) * WINDOW).reshape(len(spectra), SIZE // HOP, HOP)
    sound = np.zeros((len(spectra) + SIZE // HOP, HOP), np.float32)
    for n in range(SIZE // HOP):
        sound[n : n + len(spectra)] += pieces[:, n]
    return sound.ravel()
