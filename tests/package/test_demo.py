import json
import re
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from rtstf.demo import scene
from rtstf.demo.gain import outcomes
from rtstf.demo.run import separate_into
from rtstf.errors import Error
from tests.conftest import run_rtstf
from tools.rigs import pulse_server
from tools.rigs.daemon import find, wait_for


def si_sdr(reference, estimate):
    target = reference * (estimate @ reference) / (reference @ reference)
    return 10 * np.log10(np.sum(target**2) / np.sum((estimate - target) ** 2))


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    return run_rtstf("demo", cwd=folder).stdout, folder / "rtstf-demo"


def test_leaves_three_clean_voices_and_prints_their_true_gain(demo):
    printed, folder = demo
    images, _ = scene.load()
    mix, _ = soundfile.read(folder / "mixture.wav")
    assert len(json.loads((folder / "mixture" / "report.json").read_text())["sources"]) == 3
    names = re.findall(r"source_\d.wav", printed)
    assert len(set(names)) == 3

    gains = []
    for image, name in zip(images, names, strict=True):
        voice, _ = soundfile.read(folder / "mixture" / name)
        gains.append(max(si_sdr(heard, voice) for heard in image.T) - max(map(si_sdr, image.T, mix.T)))
    assert min(gains) > 10
    assert float(re.search(r"Mean gain: (\S+) dB", printed)[1]) == pytest.approx(np.mean(gains), abs=0.1)
    assert "synthetic" in printed


def test_runs_again_in_its_own_folder(demo):
    _, folder = demo
    (folder / "mixture" / "source_1.wav").unlink()
    assert folder / "mixture" / "source_1.wav" in separate_into(folder).sources


@pytest.mark.parametrize("name", ["mixture.wav", "mixture/source_1.wav"])
def test_never_replaces_the_users_own_files(tmp_path, name):
    (tmp_path / "mixture").mkdir()
    soundfile.write(tmp_path / name, np.ones((100, 2)), 16_000)
    with pytest.raises(Error, match="not the demo's"):
        separate_into(tmp_path)
    assert [soundfile.info(path).frames for path in tmp_path.rglob("*.wav")] == [100]


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(Error, match=r"cannot write .*file"):
        separate_into(tmp_path / "file" / "demo")


@pytest.mark.skipif(bool(pulse_server.missing()), reason=str(pulse_server.missing()))
def test_plays_the_first_channel_on_both_sides_of_the_default_speaker(tmp_path):
    sound = scene.load()[1][3 * scene.RATE : 4 * scene.RATE]
    soundfile.write(tmp_path / "sound.wav", sound, scene.RATE)
    code = "from rtstf.demo.playback import *; play(Path('sound.wav'), default_speaker())"
    with pulse_server.PulseServer(scene.RATE) as server:
        heard = server.record("headphones.monitor", 2)
        wait_for(lambda: len(heard()), "the recording")
        subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=server.env, check=True, timeout=60)
        sides = heard().T
    pieces = np.split(sound[:, 0], 10)  # a busy machine may break some
    assert all(np.median([find(piece, side)[1] for piece in pieces]) > 0.98 for side in sides)


def test_outputs_are_matched_to_talkers_and_a_talker_without_one_gains_nothing():
    images = np.random.default_rng(0).standard_normal((3, 50_000, 1)) * [[[1, 1]], [[1, 1]], [[1, 2]]]
    first, _, third = images[:, :, 0]
    outputs = np.column_stack([third + first / 10, np.zeros_like(first), -5 * (first + third / 100)])
    found = outcomes(images, images.sum(axis=0), outputs)
    assert [outcome.column for outcome in found] == [2, None, 0]
    assert [outcome.gain for outcome in found] == pytest.approx([40 + 3, 0, 20 - 3], abs=0.2)
