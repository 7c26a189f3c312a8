"""What `Separator` promises its callers."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import welch

import rtstf
from rtstf.engine.tuning import Tuning
from tests.conftest import room_scene
from tools.quality.systems import System

from .streams import bursts, dry, level_db, pans, run


@pytest.mark.parametrize(("preset", "least"), [("default", 14), ("low-latency", 11), ("light", 11), ("asr", 8)])
def test_three_talkers_are_counted_and_separated(three_talkers, preset, least):
    separator, voices = run(three_talkers.mix, preset=preset)
    assert separator.found == (1, 2, 3)
    assert not voices[:, 3].any()
    assert three_talkers.gain(voices) > least


def test_more_talkers_than_microphones():
    scene = room_scene(3, microphones=2, azimuths=(30, 90, 150))
    assert scene.gain(run(scene.mix, sources=3)[1]) > 8


@pytest.mark.parametrize("preset", ["default", "low-latency", "instantaneous"])
def test_blocks_of_any_size_give_the_same(two_talkers, preset):
    mix, cuts = two_talkers.mix[:48_000], np.sort(np.random.default_rng(0).integers(48_000, size=400))
    whole, pieces = (rtstf.Separator(16_000, 4, preset=preset) for _ in range(2))
    expected = whole.process(mix)
    assert expected.any()
    np.testing.assert_array_equal(np.concatenate([pieces.process(block) for block in np.split(mix, cuts)]), expected)
    assert pieces.events() == whole.events()


def test_integers_and_other_layouts_give_the_same(two_talkers):
    integers = (two_talkers.mix[:32_000] * 32_768).astype("i2")
    floats = integers / np.float32(32_768)
    floats.flags.writeable = False
    expected = run(floats)[1]
    assert expected.any()
    for form in (integers, integers.astype("i4") << 16, np.asfortranarray(floats), floats.astype(">f8")):
        np.testing.assert_array_equal(run(form)[1], expected)


def test_16_bit_values_in_lists_or_wider_integers_are_separated(two_talkers):
    integers = (two_talkers.mix * 32_768).astype("i8")
    for form in integers, integers.tolist(), integers.astype("i4"), (integers + 32_768).astype("u8"):
        assert two_talkers.gain(rtstf.separate(form, 16_000, causal=True).audio) > 14


def test_channels_are_picked_as_the_error_says(two_talkers):
    picked = rtstf.Separator(16_000, 4, preset={"channels": "1-3"}).process(two_talkers.mix)
    np.testing.assert_array_equal(picked, rtstf.Separator(16_000, 3).process(two_talkers.mix[:, :3]))


def test_the_stream_goes_on_after_any_number_of_flushes(two_talkers):
    separator, _ = run(two_talkers.mix)
    for _ in range(2000):
        separator.flush()
    assert two_talkers.gain(separator.process(np.pad(two_talkers.mix, ((0, 1024), (0, 0))))[1024:]) > 14
    assert separator.found == (1, 2)


@pytest.mark.parametrize("preset", ["default", "instantaneous"])
@pytest.mark.parametrize("sources", [2, 3, 4])
def test_the_linear_filter_stays_near_the_level_of_its_input(three_talkers, preset, sources):
    voices = run(three_talkers.mix, sources=sources, preset=preset, filter="linear")[1]
    assert 0.1 < abs(voices).max() < 2 * abs(three_talkers.mix).max()


def test_a_change_of_tuning_reaches_the_kernels(two_talkers):
    usual, same, blunt = (
        System.parse("live").run(two_talkers, tuning=tuning).audio
        for tuning in (None, Tuning(), Tuning(least_share=5.0))
    )
    np.testing.assert_array_equal(same, usual)
    assert two_talkers.gain(blunt) < two_talkers.gain(usual) - 5


@pytest.mark.parametrize("rate", [16_000, 48_000])
@pytest.mark.parametrize("steady", [False, True])
def test_a_lone_source_keeps_its_level_in_every_octave(rate, steady):
    rng = np.random.default_rng(0)
    source = rng.normal(0, 0.1, 6 * rate) if steady else bursts(rng, 6 * rate, 1, rate)[:, 0]
    mix = np.stack([np.roll(source, lag) * gain for lag, gain in ((0, 1), (2, 0.8), (-3, 0.9))], 1)
    mix += rng.normal(0, 1e-4, mix.shape)
    separator, voices = run(mix, rate, sources=1)
    both = np.stack([mix[:, separator.talkers[0].channel - 1], voices[:, 0]])
    hz, (heard, given) = welch(both[:, 2 * rate :], rate, nperseg=4096)
    for low in [low for low in 31.25 * 2 ** np.arange(10) if low < rate / 2]:
        octave = (hz >= low) & (hz < 2 * low)
        assert abs(10 * np.log10(given[octave].sum() / heard[octave].sum())) < 1, low


def test_no_reduction_gives_back_the_microphone(two_talkers):
    separator, voices = run(two_talkers.mix, max_reduction=0)
    assert separator.found == (1, 2)
    for talker in separator.talkers:
        np.testing.assert_allclose(
            voices[48_000:, talker.source - 1], two_talkers.mix[48_000:, talker.channel - 1], atol=1e-5
        )


def test_the_linear_filter_separates(two_talkers):
    assert two_talkers.gain(run(two_talkers.mix, filter="linear")[1]) > 7


@pytest.mark.parametrize(("preset", "tolerance"), [("default", 0.03), ("instantaneous", 0.02)])
def test_a_known_mixing_is_recovered(preset, tolerance):
    """The room model assigns softly, so points that two talkers share pull each outer column a degree inwards."""
    mixing = pans(10, 45, 80)
    separator, _ = run(dry(3) @ mixing.T, sources=3, preset=preset)
    found = separator.mixing[:, np.argsort(separator.mixing[1])]
    np.testing.assert_allclose(found, mixing, atol=tolerance)


def test_the_inverse_undoes_an_instantaneous_mixing():
    sources = dry(2)
    _, voices = run(sources @ pans(20, 65).T, sources=2, preset="instantaneous", filter="linear")
    assert abs(np.corrcoef(sources[48_000:].T, voices[48_000:].T)[:2, 2:]).max(1).min() > 0.99


@pytest.mark.parametrize("memory_s", [1, 3])
def test_a_changed_mixing_is_followed_at_the_rate_of_the_memory(memory_s):
    """After one memory, 1/e of the old covariance is left, and so about that much of a small turn."""
    source = np.random.default_rng(0).normal(0, 0.1, (16_000 * 6 * memory_s, 1))
    separator = rtstf.Separator(16_000, 2, 1, "instantaneous", engine={"memory_s": memory_s})
    separator.process(source[: -16_000 * memory_s] @ pans(40).T)
    separator.process(source[-16_000 * memory_s :] @ pans(48).T)
    angle = np.degrees(np.arctan2(*separator.mixing[::-1, 0]))
    assert (48 - angle) / 8 == pytest.approx(1 / np.e, abs=0.03)


def test_a_shorter_memory_follows_a_changed_room_sooner():
    before, after = (
        room_scene(2, seconds=seconds, azimuths=(40, 160), seed=seed) for seconds, seed in ((30, 0), (4, 1))
    )
    mix = np.concatenate([before.mix, after.mix])
    short, long = (after.gain(run(mix, sources=2, engine={"memory_s": s})[1][-64_000:], 1) for s in (1, 100))
    assert short > long + 0.5


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: rtstf.Separator(16_000, 1), "two different microphones"),
        (lambda: rtstf.Separator(16_000, 10_000), "--channels"),
        (lambda: rtstf.Separator(10**9, 2), "resample"),
        (lambda: rtstf.Separator("fast", 2), "whole number"),
        (lambda: rtstf.Separator(16_000, 4, channels="1-3"), "to pick some"),
        (lambda: rtstf.Separator(16_000, channels=[1, 2]), "to pick some"),
        (lambda: rtstf.Separator(16_000, 2).process(np.full((9, 2), 2**40)), "64-bit"),
        (lambda: rtstf.Separator(16_000, 2, 17), "sources"),
        (lambda: rtstf.Separator(16_000, 2, engine={"hop_ms": 64}), "twice hop_ms"),
        (lambda: rtstf.Separator(16_000, 2, profile=3), "not a profile"),
        (lambda: rtstf.Separator(16_000, 2).process(np.zeros(10)), "mono"),
        (lambda: rtstf.Separator(16_000, 2).process(np.zeros((2, 100))), "transpose"),
        (lambda: rtstf.Separator(16_000, 2).process(np.zeros((10, 2), complex)), "real numbers"),
    ],
)
def test_mistakes_get_one_line(call, cause):
    with pytest.raises(rtstf.Error, match=cause) as raised:
        call()
    assert "\n" not in str(raised.value)


def test_memory_does_not_grow(three_talkers):
    separator = rtstf.Separator(16_000, 4, preset="light")
    tracemalloc.start()
    held = []
    for _ in range(12):
        separator.process(three_talkers.mix)
        separator.events()
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[-1] < held[2] + 50_000


SPOILERS = st.sampled_from([0.0, 1e-42, 1e-11, 1e-3, 1.0, -1.0, 1e9, 3e38, np.inf, np.nan])


@settings(max_examples=120, derandomize=True, deadline=None, database=None)
@given(
    rate=st.sampled_from([8000, 11_025, 16_000, 44_100, 192_000]),
    channels=st.sampled_from([2, 3, 4, 9, 32]),
    preset=st.sampled_from(["default", "low-latency", "light", "instantaneous"]),
    sources=st.sampled_from([None, 1, 8]),
    linear=st.booleans(),
    blocks=st.lists(st.tuples(st.integers(0, 6000), SPOILERS, st.integers(0, 32), st.booleans()), max_size=12),
)
def test_any_samples_give_finite_output_of_the_right_length(rate, channels, preset, sources, linear, blocks):
    """Each block is speech, with its first channels scaled by an extreme value, or set to it."""
    speech, at = np.resize(room_scene(2, azimuths=(40, 160)).mix.T, (channels, 160_000)).T, 8000
    separator = rtstf.Separator(rate, channels, sources, preset, filter="linear" if linear else "mask")
    for frames, value, spoiled, constant in [(8000, 1.0, 0, False), *blocks]:
        block, at = speech[at : at + frames].copy(), at + frames
        with np.errstate(all="ignore"):
            block[:, :spoiled] = value if constant else block[:, :spoiled] * np.float32(value)
        voices = separator.process(block)
        assert voices.shape == (frames, separator.columns)
        assert np.isfinite(voices).all()
    assert np.isfinite(separator.flush()).all()
    assert np.isfinite(separator.mixing).all()


def test_digital_silence_gives_silence(two_talkers):
    _, voices = run(np.concatenate([two_talkers.mix[:48_000], np.zeros((16_000, 4), "f4")]))
    assert level_db(voices[32_000:48_000]) > -50
    assert not voices[-12_000:].any()
