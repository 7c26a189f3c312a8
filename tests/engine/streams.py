"""Ways to run the engine in tests."""

import numpy as np

import rtstf
from tests.conftest import CORPUS
from tools.scenes.families import throughout


def run(mix, rate=16_000, **options):
    """Return a separator that has had all of `mix`, and its aligned output."""
    separator = rtstf.Separator(rate, mix.shape[1], **options)
    voices = np.concatenate([separator.process(mix), separator.flush()])
    return separator, voices[separator.latency :]


def level_db(audio):
    return 10 * np.log10(np.mean(np.square(audio, dtype=float)) + 1e-30)


def dry(count):
    """`(frames, count)` voices at 16 kHz."""
    return 0.1 * throughout(CORPUS, np.random.default_rng(0), count).T


def bursts(rng, frames, count, rate=16_000):
    """`(frames, count)` white sources, switched on and off independently every 100 ms."""
    gates = rng.random((frames // (rate // 10) + 1, count)) < 0.4
    return (0.1 * rng.standard_normal((frames, count)) * gates.repeat(rate // 10, 0)[:frames]).astype("f4")


def pans(*degrees):
    return np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))], "f4")
