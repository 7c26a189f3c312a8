"""The benchmarks' scenes and measures, against cases whose answers are known."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.conftest import CORPUS, room_scene
from tools.quality.arrival import unheard
from tools.quality.recognition import word_errors
from tools.quality.systems import Run, System
from tools.scenes.families import MEETING_SECONDS, draw, meeting
from tools.scenes.room import Room, circle, polar
from tools.scenes.scene import Scene

RATE = 16_000
SOUND_M_PER_S = 343


def bursts(*talkers, seconds=10):
    """A scene of noise bursts, the same at two microphones."""
    images = np.zeros((len(talkers), seconds * RATE, 2), np.float32)
    rng = np.random.default_rng(0)
    for image, turns in zip(images, talkers, strict=True):
        for start, end, level in turns:
            span = image[round(start * RATE) : round(end * RATE)]
            span[:] = rng.normal(0, level, (len(span), 1))
    return Scene(RATE, images, np.zeros_like(images[0]))


def test_sound_reaches_the_microphones_in_the_order_that_its_azimuth_implies():
    room = Room.draw(np.random.default_rng(0), circle(4, 0.6), RATE)
    mouth = polar(np.array(100), 1.5, 0.3)
    response = np.abs(room.response(mouth))
    arrivals = np.argmax(response > response.max(axis=0) / 2, axis=0)
    expected = np.linalg.norm(mouth - room.microphones, axis=1) / SOUND_M_PER_S * RATE
    assert arrivals.argmin() == 1  # the microphone on +y
    assert arrivals - arrivals[0] == pytest.approx(expected - expected[0], abs=1.5)
    assert room_scene(2, azimuths=(40, 160)).azimuth(1) == pytest.approx(160)


def test_a_walk_on_the_spot_sounds_like_sitting_there():
    rng = np.random.default_rng(0)
    room, mouth, dry = Room.draw(rng, circle(2), RATE), np.array([1, 0.5, 0.3]), rng.standard_normal(RATE + 7)
    np.testing.assert_allclose(room.hear(dry, np.tile(mouth, (7, 1))), room.hear(dry, mouth), atol=0.01)


def test_a_meeting_has_overlaps_a_late_arrival_and_a_long_silence():
    scene = draw(meeting, CORPUS, "meeting", 0)
    speech = [np.array(scene.speech(talker)) for talker in range(3)]
    assert speech[2][0, 0] > MEETING_SECONDS / 5
    assert np.max(speech[0][1:, 0] - speech[0][:-1, 1]) > MEETING_SECONDS / 3
    turns = np.array(sorted(np.concatenate(speech).tolist()))
    assert np.any(turns[1:, 0] < turns[:-1, 1])


def test_speech_is_what_lies_within_30_db_with_short_gaps_closed():
    scene = bursts([(1, 2, 1), (2.2, 3, 1), (3.4, 4, 0.06), (6, 7, 0.015)])
    np.testing.assert_allclose(scene.speech(0), [(1, 3), (3.4, 4)])


def test_only_a_talkers_own_speech_counts_as_waiting_for_an_output():
    scene = bursts([(0, 10, 1)], [(2, 3, 1), (5, 10, 1)], [(1, 9, 1)])
    outputs = scene.images[:2, :, 0].T.copy()
    outputs[: 6 * RATE, 1] = 0
    assert unheard(scene, Run(outputs, None, [], 0.064)) == pytest.approx([0.064, 2.064, np.inf])


@pytest.mark.parametrize(
    ("streams", "errors"),
    [(["d e", "a b c"], 0), (["d x", "a c"], 2), (["a b c d e"], 4), (["a b c", "x y", "d e"], 2), ([], 5)],
)
def test_word_errors_are_counted_under_the_best_matching(streams, errors):
    assert word_errors([["a", "b", "c"], ["d", "e"]], [stream.split() for stream in streams]) == errors


def test_a_system_is_named_by_its_mode_presets_and_settings():
    system = System.parse("file,told,light,filter=linear,max_reduction=12,engine.memory_s=4.5")
    assert (system.causal, system.told, system.presets) == (False, True, ("light",))
    assert system.options == {"filter": "linear", "max_reduction": 12, "engine": {"memory_s": 4.5}}


def test_the_quality_benchmark_prints_a_table_of_what_the_corpus_allows():
    options = ["--seeds", "0", "--systems", "live", "--families", "array2", "recorded"]
    command = [sys.executable, "-m", "tools.quality", "separation", CORPUS.folder, *options]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    rows = dict(line.strip("| ").split(" | ") for line in done.stdout.splitlines() if line.startswith("| "))
    assert float(rows["array2"]) > 10
    assert "recorded" not in rows
    assert "Left out recorded" in done.stderr
