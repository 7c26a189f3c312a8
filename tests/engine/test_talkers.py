"""Counting, following and placing talkers, and saying when they speak."""

import numpy as np
import pytest
from scipy.signal import oaconvolve

import rtstf
from tests.conftest import CORPUS, room_scene
from tools.quality.counting import by_a_wall, fan, hiss
from tools.quality.everyday import whereabouts, word_is_kept
from tools.quality.systems import System
from tools.scenes import lifelike
from tools.scenes.families import amid, moving

from .streams import dry, level_db, run


def times(events, name):
    return [(event.source, event.time) for event in events if event.event == name]


@pytest.mark.parametrize("talkers", [1, 4, 5])
def test_talkers_are_counted(talkers):
    scene = room_scene(talkers, azimuths=(10, 80, 150, 220, 290)[:talkers])
    assert rtstf.separate(scene.mix, 16_000, causal=True).audio.shape[1] == talkers


@pytest.mark.parametrize("noise", [fan, hiss])
def test_steady_noise_is_nobody(noise):
    scene = amid(CORPUS, np.random.default_rng(0), 1, noise, -10)
    assert run(scene.noise)[0].found == ()
    assert run(scene.mix)[0].found == (1,)


def test_an_echo_is_nobody():
    assert run(by_a_wall(CORPUS, np.random.default_rng(0)).mix)[0].found == (1,)


def test_a_very_clean_six_microphone_array_finds_every_talker():
    scene = room_scene(3, microphones=6, azimuths=(20, 140, 260))
    voices = run(scene.images.sum(0) + scene.noise / 10)[1]
    assert scene.gain(voices) > scene.gain(run(scene.mix)[1]) - 1
    assert min(outcome.gain for outcome in scene.outcomes(voices)) > 10


def test_spare_outputs_stay_silent(two_talkers):
    _, voices = run(two_talkers.mix, sources=4)
    assert voices.any(0).tolist() == [True, True, False, False]


@pytest.mark.parametrize("causal", [True, False])
def test_with_too_few_outputs_no_word_is_lost(three_talkers, causal):
    result = rtstf.separate(three_talkers.mix, 16_000, 2, causal=causal)
    assert whereabouts(three_talkers, result.audio)[0] < 0.03
    assert [event["talker"] for event in result.report["events"] if event["event"] == "output_shared"]


def test_five_talkers_take_turns_on_four_columns_and_have_a_file_each():
    turns = tuple(((2.5 * n + 0.5, 2.5 * n + 2.5), (2.5 * n + 13, 2.5 * n + 15)) for n in range(5))
    scene = room_scene(turns, microphones=6, seconds=26, azimuths=(0, 144, 288, 72, 216))
    separator, voices = run(scene.mix)
    events = separator.events()
    starts = [event for event in events if event.event == "speech_started"]
    found = [(event.talker, event.source) for event in events if event.event == "source_found"]
    assert found[:7] == [(1, 1), (2, 2), (3, 3), (4, 4), (5, 1), (1, 2), (2, 3)]
    for talker, (image, own) in enumerate(zip(scene.images, turns, strict=True), 1):
        for start, end in own:
            event = min(starts, key=lambda event: abs(event.time - start))
            span = slice(int(start * 16_000), int(end * 16_000))
            assert event.talker == talker
            assert level_db(voices[span, event.source - 1] - image[span, 0]) < level_db(image[span, 0]) - 8
    assert len(separator._engine.model.awake) < 5
    for causal in True, False:
        audio = rtstf.separate(scene.mix, 16_000, causal=causal).audio
        assert [outcome.column for outcome in scene.outcomes(audio)] == list(range(audio.shape[1]))


@pytest.mark.parametrize("causal", [True, False])
def test_noise_and_music_get_no_output_unless_one_is_asked_for(causal):
    scene = lifelike.gathering(CORPUS, np.random.default_rng(0), 1, seconds=15, music_db=[-3], knocks_db=-40)
    assert rtstf.separate(scene.noise, 16_000, causal=causal).audio.shape[1] == 0
    assert rtstf.separate(scene.mix, 16_000, causal=causal).audio.shape[1] == 1
    result = rtstf.separate(scene.mix, 16_000, 2, causal=causal)
    assert [talker.talker for talker in result.talkers] == [1, None]
    for output, sound in zip(result.audio[48_000:].T, (scene.images[0], scene.noise), strict=True):
        assert np.corrcoef(output, sound[48_000:, 0])[0, 1] > 0.8


@pytest.mark.parametrize("seed", range(3))
def test_several_noises_and_music_are_nobody(seed):
    assert run(lifelike.nobody(CORPUS, np.random.default_rng(seed), 30).mix)[0].found == ()


@pytest.mark.parametrize("seed", range(4))
def test_a_word_from_a_new_place_over_a_fan_is_kept(seed):
    assert word_is_kept(lifelike.word(CORPUS, np.random.default_rng(seed)), System.parse("live"))


def test_speech_with_no_direction_has_an_output():
    """Each microphone hears the voice through a reverberation of its own, with no direct sound."""
    rng = np.random.default_rng(0)
    responses = rng.standard_normal((2000, 3)) * np.exp(-np.arange(2000) / 400)[:, None] / 20
    mix = oaconvolve(dry(1)[:80_000], responses, axes=0)
    result = rtstf.separate(mix, 16_000, causal=True)
    assert level_db(result.audio.sum(1)) > level_db(mix[:, result.talkers[0].channel - 1]) - 1.5


def test_turns_are_found_promptly_and_a_talker_returns_on_the_same_output():
    scene = room_scene((((1, 4), (40, 44)), ((6, 36),)), seconds=45, azimuths=(40, 160))
    separator, voices = run(scene.mix)
    events = separator.events()
    assert times(events, "source_found") == [(1, pytest.approx(1.4, abs=0.4)), (2, pytest.approx(6.4, abs=0.4))]
    for start in (2, 41):
        first, second = (level_db(voice) for voice in voices[start * 16_000 : (start + 2) * 16_000, :2].T)
        assert first > second + 20
    assert level_db(voices[8 * 16_000 : 35 * 16_000, 0]) < level_db(voices[8 * 16_000 : 35 * 16_000, 1]) - 25
    edges = [time for name in ("speech_started", "speech_ended") for source, time in times(events, name) if source == 1]
    assert all(min(abs(np.array(edges) - edge)) < 0.4 for edge in (1.1, 4, 40, 44))
    assert not [time for time in edges if 5 < time < 39]


def test_the_longest_silent_gives_way_to_a_newcomer():
    scene = room_scene((((0, 3),), ((3, 6),), ((9, 13),)), seconds=13, azimuths=(40, 160, 270))
    separator, voices = run(scene.mix, max_sources=2)
    assert times(separator.events(), "source_lost") == [(1, pytest.approx(9.7, abs=0.7))]
    assert level_db(voices[-32_000:, 0]) > level_db(voices[-32_000:, 1]) + 20


@pytest.mark.parametrize("causal", [True, False])
def test_a_single_short_word_is_kept(causal):
    word = room_scene((((0.5, 1.1),),), seconds=2, azimuths=(40,))
    result = rtstf.separate(word.mix, 16_000, causal=causal)
    assert result.audio.shape[1] == 1
    assert level_db(result.audio) == pytest.approx(level_db(word.mix[:, result.talkers[0].channel - 1]), abs=1.5)
    assert result.segments[0]


def test_a_turned_array_finds_its_talkers_again(two_talkers):
    """Shifting a square array's channels by one turns it by 90°."""
    mix = np.concatenate([two_talkers.mix, np.roll(two_talkers.mix, 1, axis=1)])
    separator, voices = run(mix, sources=2, positions=two_talkers.positions)
    assert two_talkers.gain(voices[160_000:], 5) > 10
    assert sorted(talker.azimuth for talker in separator.talkers if talker.source) == pytest.approx([130, 250], abs=6)


def test_a_walker_keeps_an_output_and_reports_directions():
    scene = moving(CORPUS, np.random.default_rng(0))
    separator, voices = run(scene.mix, positions=scene.positions)
    walker = scene.outcomes(voices)[1].column + 1
    moves = [event for event in separator.events() if event.event == "source_moved" and event.source == walker]
    errors = [(event.azimuth - scene.azimuth(1, event.time) + 180) % 360 - 180 for event in moves]
    assert separator.found == (1, 2)
    assert len(moves) > 8
    assert np.median(np.abs(errors)) < 10


def test_a_line_puts_talkers_in_front():
    scene = room_scene(1, microphones=2, seconds=4, azimuths=(300,))
    assert run(scene.mix, positions=scene.positions)[0].talkers[0].azimuth == pytest.approx(60, abs=10)
