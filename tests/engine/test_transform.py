"""The short-time transform."""

import numpy as np
import pytest

from rtstf.engine.config import Config
from rtstf.engine.frontend.selection import Selection
from rtstf.engine.frontend.stft import Fourier, Framing, Stream, backward, cut, exchange, forward, overlap_add
from rtstf.engine.frontend.transform import Stft
from rtstf.engine.tuning import Tuning
from rtstf.engine.voices import ROWS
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
            overlap_add(stream, fourier, framing.synthesis, np.arange(3), np.arange(ROWS))
    assert framing.latency <= most_ms * rate / 1000
    np.testing.assert_allclose(output[framing.latency :], audio[: -framing.latency], atol=1e-5)


@pytest.mark.parametrize("lag", [64, 333])
def test_waiting_for_a_late_microphone_adds_no_latency(lag):
    stft, selection = (
        Stft(Config(rate=16_000, microphones=(0, 1), columns=2), Tuning()),
        Selection((0, 1), (1, 1), (0, lag)),
    )
    sound = np.pad(np.random.default_rng(0).uniform(-1, 1, 8000), 1024)
    block = np.column_stack([sound, np.roll(sound, lag)]).astype("f4")

    def step(_):
        if spectra := stft.analyse(selection):
            stft.synthesise(spectra, np.arange(2), np.arange(ROWS))

    np.testing.assert_allclose(stft.run(block, step)[1024:].T, [sound[:-1024]] * 2, atol=1e-5)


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
