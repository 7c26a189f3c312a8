"""The lifelike scenes are what they say they are."""

import numpy as np
import pytest
from scipy.signal import coherence

from tests.conftest import CORPUS
from tools.scenes import lifelike, noises, voices
from tools.scenes.acoustics import LEAD_S, SOUND_SPEED, Acoustics, Pose
from tools.scenes.anything import anything
from tools.scenes.effects import RATE
from tools.scenes.music import music
from tools.scenes.room import Room, circle, polar
from tools.scenes.stock import stock_of


def response(rt60=0.4, facing=None):
    rng = np.random.default_rng(0)
    room, click = Room.draw(rng, circle(2, 0.2), RATE, rt60), np.eye(1, RATE, dtype=np.float32)[0]
    return Acoustics(room, rng).hear(click, [Pose(0, polar(0, 1.1, 0), facing)])


@pytest.mark.parametrize("rt60", [0.2, 0.7])
def test_a_response_has_its_delay_and_its_reverberation_time(rt60):
    near, far = response(rt60)
    for heard, metres in ((near, 1.0), (far, 1.2)):
        assert abs(heard).argmax() == round((metres / SOUND_SPEED + LEAD_S) * RATE)
    left = np.cumsum(near[::-1].astype(float) ** 2)[::-1]
    fall = np.searchsorted(-left, -left[0] * np.array([1e-1, 1e-3]))
    assert 3 * np.diff(fall)[0] / RATE == pytest.approx(rt60, rel=0.25)


def test_a_mouth_is_duller_from_behind():
    ahead, behind = (abs(np.fft.rfft(response(facing=facing)[0, :110], RATE)) for facing in (180, 0))
    assert behind[200] > 0.8 * ahead[200]
    assert behind[4000] < 0.4 * ahead[4000]


def test_ventilation_is_diffuse():
    rng = np.random.default_rng(0)
    sound = Acoustics(Room.draw(rng, circle(2, 0.1), RATE), rng).ventilation(4 * RATE)
    hz, found = coherence(*sound, RATE)
    assert abs(found - np.sinc(2 * hz * 0.1 / SOUND_SPEED) ** 2)[3:].max() < 0.1


def test_the_word_stands_5_db_over_the_fan():
    scene = lifelike.word(CORPUS, np.random.default_rng(0))
    during = scene.cut(lifelike.WORD_AT_S, lifelike.WORD_AT_S + lifelike.WORD_S)
    assert 20 * np.log10(during.images.std() / during.noise.std()) == pytest.approx(5, abs=1.5)
    assert not scene.cut(0, lifelike.WORD_AT_S).images.any()


def test_more_people_than_readers_all_speak():
    scene = lifelike.gathering(CORPUS, np.random.default_rng(0), 12, seconds=55, microphones=circle(2), rate=8000)
    assert scene.images.shape == (12, 55 * 8000, 2)
    assert scene.dry.any(1).all()


@pytest.mark.parametrize("seed", range(8))
def test_a_random_scene_is_sound_and_comes_again_from_its_seed(seed):
    first, again = (anything(stock_of(CORPUS).vary(), np.random.default_rng(seed), 4, RATE) for _ in range(2))
    assert first.mix.dtype == np.float32
    assert 0.01 < abs(first.mix).max() < 0.51
    assert np.array_equal(first.mix, again.mix)


def test_every_synthetic_sound_sounds():
    rng = np.random.default_rng(0)
    (speech,) = stock_of(CORPUS).voices(rng, 1)
    made = [maker(rng, RATE) for maker in (*noises.MAKERS, music) for _ in range(3)]
    assert {len(sound) for sound in made} == {RATE}
    made += [manner(rng, speech) for manner in (voices.whispered, voices.sung, voices.laughed)]
    assert all(np.isfinite(sound).all() and sound.any() for sound in made)
