"""The training data, from scenes to the measures. None of it needs PyTorch."""

import numpy as np

from rtstf.engine.speech.features import INPUTS, STEP_S, frames_a_step
from tests.conftest import CORPUS
from tests.speech.test_detector import WEIGHTS
from tools.scenes import lifelike
from tools.train import measures, shards
from tools.train.examples import Forgetful, Listener
from tools.train.hook import demixed, detected

TURNS = [[(1, 3)], [(4, 6)]]


def heard_by(listener):
    scene = lifelike.gathering(CORPUS, np.random.default_rng(1), TURNS, seconds=7, noises_db=[-12])
    for hops, now in enumerate(demixed(scene.mix, scene.rate), 1):
        assert frames_a_step(now.framing) == 1
        listener.hear(now, hops * now.framing.hop)
    return scene, listener.examples(scene)


def test_speech_is_in_one_class_at_a_time():
    _, examples = heard_by(Listener())
    background, *sources = np.split(examples.targets, np.cumsum(examples.lengths)[:-1])
    assert examples.inputs.shape == (len(examples.targets), INPUTS)
    assert background[:, 0].mean() < 0.1
    assert 3 < sum(life[:, 0].sum(dtype=float) for life in sources) * STEP_S < 4.6
    assert sum((life[:, 1] > 0.9).sum() > 20 for life in sources) >= 2


def test_missed_talkers_are_speech_in_the_background():
    listener = Forgetful(np.random.default_rng(0), noticed=0, waking=False)
    _, examples = heard_by(listener)
    speech, time = examples.targets[:, 0], (1 + np.arange(*examples.lengths)) * STEP_S
    talking = (abs(time - 2.05) < 1.1) | (abs(time - 5.05) < 1.1)
    assert speech[talking].mean() > 0.7
    assert not speech[~talking].any()


def test_training_hears_what_the_detector_hears():
    scene, examples = heard_by(Listener())
    live = [found.outputs[:count, 0].copy() for _, count, found in detected(scene.mix, scene.rate)]
    stored = measures.predict(dict(np.load(WEIGHTS)), examples)[:, 0]
    np.testing.assert_allclose(np.sort(np.concatenate(live)), np.sort(stored), atol=0.05)


def test_a_shard_comes_again_from_its_seed_and_can_be_judged(capsys):
    first, again = (shards.make(CORPUS, "train", 0, 2, seconds=20) for _ in range(2))
    assert all(map(np.array_equal, first, again))
    assert first.lengths.sum() == len(first.inputs)
    assert 0 <= first.targets.min() < first.targets.max() <= 1
    measures.report("Trained", dict(np.load(WEIGHTS)), first)
    assert "Median delay" in capsys.readouterr().out
