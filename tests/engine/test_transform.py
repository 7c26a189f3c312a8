"""The short-time transform."""

import numpy as np
import pytest

from rtstf.engine.frontend.stft import Fourier, Framing, Stream, backward, cut, exchange, forward, overlap_add
from rtstf.engine.tuning import Tuning
from rtstf.settings import resolve

from .plain import assert_near


@pytest.mark.parametrize("rate", [8000, 16_000, 22_050, 44_100, 192_000])
@pytest.mark.parametrize(("preset", "most_ms"), [("default", 64), ("light", 64), ("low-latency", 16)])
def test_it_reconstructs_exactly_within_the_promised_latency(rate, preset, most_ms):
    framing = Framing(rate, resolve(preset).engine, Tuning())
    stream, fourier = Stream((0, 1, 2), 3, framing), Fourier(3, framing.size)
    audio = np.random.default_rng(0).uniform(-1, 1, (rate // 2, 3)).astype("f4")
    output, done = np.zeros_like(audio), 0
    while done < len(audio):
        done = exchange(stream, audio, output, done)
        if done % framing.hop == 0:
            cut(stream, np.arange(3), framing.analysis, 0, fourier)
            forward(fourier)
            backward(fourier)
            overlap_add(stream, fourier, framing.synthesis)
    assert framing.latency <= most_ms * rate / 1000
    np.testing.assert_allclose(output[framing.latency :], audio[: -framing.latency], atol=1e-5)


def test_a_frame_is_the_spectrum_of_the_cleaned_samples():
    framing = Framing(16_000, resolve().engine, Tuning())
    stream, fourier = Stream((2, 0), 1, framing), Fourier(2, framing.size)
    audio = np.random.default_rng(0).uniform(-1, 1, (5000, 3)).astype("f4")
    audio[4000, 0], audio[4500, 2], audio[4600, 1] = np.nan, -np.inf, np.nan
    output, done = np.zeros((5000, 1), "f4"), 0
    while done < len(audio):
        done = exchange(stream, audio, output, done)
    cut(stream, np.arange(2), framing.analysis, 100, fourier)
    forward(fourier)
    clean = np.nan_to_num(audio[-100 - framing.size : -100, [2, 0]], neginf=0)
    assert_near(fourier.spectra[:2, : framing.size // 2 + 1], np.fft.rfft(clean.T * framing.analysis), 1e-5)
    assert stream.bad_samples == 2
