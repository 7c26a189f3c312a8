"""The speech detector's kernels against plain numpy, and its trained weights on sounds that they never heard."""

from importlib.resources import files

import numpy as np
import pytest
import soxr

from rtstf.engine.speech.detector import SpeechDetector
from rtstf.engine.speech.features import INPUTS, Features, describe
from rtstf.engine.speech.network import Layers, Network, infer
from tests.conftest import CORPUS
from tests.speech import plain
from tools.scenes import lifelike
from tools.train.hook import demixed, detected

WEIGHTS = files("rtstf.engine.speech") / "weights.npz"


def blank(rate=16_000, **options):
    return next(demixed(np.zeros((rate, 3), np.float32), rate, **options))


@pytest.fixture(scope="module")
def word():
    return lifelike.word(CORPUS, np.random.default_rng(0))


def loudest(mix, rate, **options):
    """The times of the steps, and the highest `speech` and `person` of any class at each."""
    steps = detected(mix, rate, **options)
    return np.array([(time, *found.outputs[:count, :2].max(0)) for time, count, found in steps]).T


@pytest.mark.parametrize(
    ("rate", "engine"),
    [(16_000, {}), (8000, {"window_ms": 64}), (44_100, {"band_hz": 2000}), (192_000, {"window_ms": 256})],
)
def test_features(rate, engine):
    rng, (frame, framing, *_) = np.random.default_rng(0), blank(rate, engine=engine)
    frame.classes, features, frames, found = 3, Features(frame, framing), [], []
    for _ in range(24):
        for array in frame.mixture, frame.voices:
            array[:] = rng.standard_normal(array.shape) * np.exp(
                rng.normal(-5, 1, (len(array), *[1] * (array.ndim - 1)))
            )
        assert describe(features, frame)
        frames.append((plain.untiled(frame.mixture.swapaxes(0, 1).reshape(3, -1)), plain.untiled(frame.voices[:3])))
        found.append(features.inputs[:3].copy())
    np.testing.assert_allclose(found, list(plain.features(frames, framing.bin_hz)), atol=5e-3)


@pytest.mark.parametrize("classes", [1, 4, 5])
def test_network(classes):
    weights, found = dict(np.load(WEIGHTS)), []
    network = Network(Layers(weights), classes)
    steps = np.random.default_rng(0).normal(0, 0.5, (30, 6, INPUTS)).astype(np.float32)
    for inputs in steps:
        infer(network, inputs, classes)
        found.append(network.outputs.copy())
    np.testing.assert_allclose(found, list(plain.network(weights, steps[:, :classes])), rtol=0.02, atol=1e-6)


def test_likeness_is_the_cosine_of_two_ripples():
    frame, framing, *_ = blank()
    frame.classes, frame.mixture[:], detector = 3, 1, SpeechDetector(frame, framing)
    frame.voices[:] = np.random.default_rng(0).standard_normal(frame.voices.shape)
    frame.voices[2] += frame.voices[1]
    detector.step()
    one, other = detector._features.ripples[1:3, :128]
    assert detector.likeness(1, 2) == pytest.approx(one @ other / np.sqrt((one @ one) * (other @ other)), abs=1e-4)
    assert detector.likeness(1, 2) > detector.likeness(0, 2) + 0.2


def test_the_weights_are_small():
    assert len(WEIGHTS.read_bytes()) < 300_000


@pytest.mark.parametrize(
    ("rate", "options"),
    [
        (16_000, {}),
        (8000, {"preset": "light"}),
        (48_000, {"preset": "low-latency"}),
        (44_100, {"preset": "instantaneous"}),
    ],
)
def test_a_word_over_a_fan_is_heard_at_once_and_the_fan_is_not(word, rate, options):
    time, speech, person = loudest(soxr.resample(word.mix, word.rate, rate), rate, **options)
    since = time - lifelike.WORD_AT_S
    assert max(speech[since < 0].max(), person[since < 0].max()) < 0.5
    assert speech[since < 0.2].max() > 0.5
    assert person[since < lifelike.WORD_S].max() > 0.9
    assert speech[since > lifelike.WORD_S + 0.4].max() < 0.5


@pytest.mark.parametrize("db", [-70, 90])
def test_level_does_not_matter(word, db):
    mix = np.pad(word.mix, ((word.rate, word.rate), (0, 0)))
    usual, other = (loudest(mix * np.float32(10 ** (gain / 20)), word.rate) for gain in (0, db))
    np.testing.assert_allclose(other, usual, atol=0.05)


def test_digital_silence_and_empty_classes_are_no_speech():
    frame, framing, *_ = blank()
    frame.classes, detector = 3, SpeechDetector(frame, framing)
    assert detector.step()
    assert not detector.outputs.any()
    frame.mixture[:] = np.random.default_rng(0).standard_normal(frame.mixture.shape)
    for _ in range(3000):
        detector.step()
    assert detector.outputs[:, :2].max() < 0.1
    for array in detector.by_class():
        assert (abs(array[array != 0]) > np.finfo(np.float32).tiny).all()  # denormals are slow


def test_a_zeroed_class_starts_afresh():
    rng, (frame, framing, *_) = np.random.default_rng(0), blank()
    frame.classes, frame.mixture[:] = 3, 1
    detector = SpeechDetector(frame, framing)
    for step in range(20):
        frame.voices[:] = rng.standard_normal(frame.voices.shape)
        if step == 10:
            for array in detector.by_class():
                array[1:3] = 0
        if step >= 10:
            frame.voices[2] = frame.voices[1]
        detector.step()
    assert detector.outputs[1, 1] == detector.outputs[2, 1] > 0
