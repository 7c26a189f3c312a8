"""Three talkers at once, round four microphones 64 mm across."""

from importlib.resources import files

import numpy as np
import soundfile
from scipy.signal import oaconvolve

from rtstf.demo.gain import Audio

RATE = 16_000
TALKERS = 3
PEAK = 0.5
SELF_NOISE_DB = -45  # under the mixture, as cheap microphones have


def load() -> tuple[Audio, Audio]:
    """Return each talker's `(frames, channels)` sound at the microphones, and the mixture."""
    heard = [oaconvolve(_read(f"voice_{k}"), _read(f"room_{k}"), axes=0) for k in range(1, TALKERS + 1)]
    frames = max(map(len, heard))
    images = np.stack([np.pad(image, ((0, frames - len(image)), (0, 0))) for image in heard])
    images *= PEAK / np.abs(images.sum(axis=0)).max()
    mix = images.sum(axis=0)
    mix += np.random.default_rng(0).normal(0, mix.std() * 10 ** (SELF_NOISE_DB / 20), mix.shape)
    return images, mix


def _read(name: str) -> Audio:
    with (files(__package__) / f"{name}.flac").open("rb") as file:
        return np.asarray(soundfile.read(file, dtype="float32", always_2d=True)[0])
