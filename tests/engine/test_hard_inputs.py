"""Faulty channels and unusual signals, each against the input that it should be as good as."""

from functools import cache

import numpy as np
import pytest

import rtstf
from tests.conftest import CORPUS, room_scene
from tools.quality.inputs import FAULTS, SILENCE_S, clean
from tools.scenes.families import coincident, panned, podcast

from .streams import dry, run

CASES = {name: (baseline, fault) for baseline, faults in FAULTS.items() for name, fault in faults.items()}
ALLOWED_DB = {
    "A board's processed and playback channels too": 2,
    "1% of samples clipped": 6,
    "Channel 1 is 20 ms late": 2,  # the wait comes out of the latency, which leaves the model 44 ms of 64
    "Channel 1's lag jumps from 5 to 13 ms": 2.5,  # and after a jump, that microphone is learned anew
}
LAGS_MS = {
    "Channel 1 is 4 ms late": [4],
    "Channel 1 is 20 ms late": [20],
    "Channel 1's lag jumps from 5 to 13 ms": [5, 13],
}
REASONS = {
    "Channel 1 is dead": {1: "silent"},
    "Channel 1 dies half way": {1: "silent"},
    "Channel 1 returns half way": {1: "silent"},
    "Two more channels of noise, 80 dB down": {5: "silent", 6: "silent"},
    "Channel 1 is loud hiss": {1: "unrelated"},
    "Channel 1 is loud hum": {1: "unrelated"},
    "Channel 1 is a copy of 2": {2: "copy of channel 1"},
    "A board's processed and playback channels too": {1: "unrelated", 6: "unrelated"},
}


@cache
def outcome(fault, causal):
    """The mean gain over the two halves, since an output moves when its microphone dies, and the results."""
    gains, results = [], []
    for seed in (0, 1):
        scene = room_scene(2, seconds=14, azimuths=(40, 160), seed=seed)
        results.append(rtstf.separate(fault(scene.mix, scene.rate), scene.rate, causal=causal))
        voices = results[-1].audio[-len(scene.mix) :]
        gains += [scene.gain(voices, end=6.5), scene.gain(voices, start=7.5)]
    return np.mean(gains), results


@pytest.mark.parametrize("causal", [True, False])
@pytest.mark.parametrize("name", CASES)
def test_it_is_as_good_as_the_sound_input(name, causal):
    baseline, fault = CASES[name]
    gain, results = outcome(fault, causal)
    assert gain > outcome(baseline, causal)[0] - ALLOWED_DB.get(name, 1)
    for result in results:
        assert result.audio.shape[1] == 2
        assert result.ignored_channels == REASONS.get(name, {})
        assert bool(result.report["bad_samples"]) == name.startswith("Runs of")
        lags = [(event["channel"], event["lag_ms"]) for event in result.report["events"] if "lag_ms" in event]
        assert lags == [(1, pytest.approx(lag, abs=0.4)) for lag in LAGS_MS.get(name, ())]
        if name.startswith("After"):
            assert not result.audio[: (SILENCE_S - 1) * result.rate].any()


def test_a_recording_separates_better_than_a_stream():
    assert outcome(clean, False)[0] > outcome(clean, True)[0] + 1


@pytest.mark.parametrize(("family", "least"), [(podcast, 10), (panned, 10), (coincident, 6)])
def test_talkers_are_separated_by_level(family, least):
    scene = family(CORPUS, np.random.default_rng(0))
    separator, voices = run(scene.mix, scene.rate)
    assert len(separator.found) == scene.talkers
    assert scene.gain(voices) > least
    if family is podcast:
        assert [separator.talkers[found.column].channel for found in scene.outcomes(voices)] == [1, 2, 3]


def test_gated_tracks_without_bleed_keep_their_outputs():
    tracks = dry(3)
    turn = np.arange(len(tracks))[:, None] // 24_000
    tracks *= (turn - np.arange(3)) % 3 != 2
    separator, voices = run(tracks)
    assert sorted(talker.channel for talker in separator.talkers) == [1, 2, 3]
    for talker in separator.talkers:
        assert np.corrcoef(voices[64_000:, talker.source - 1], tracks[64_000:, talker.channel - 1])[0, 1] > 0.95


def test_more_microphones_do_no_harm():
    gains = [
        (scene := room_scene(2, microphones=count, azimuths=(40, 160))).gain(run(scene.mix)[1]) for count in (8, 16)
    ]
    assert gains[1] > gains[0] - 1


@pytest.mark.parametrize("causal", [True, False])
@pytest.mark.parametrize("frames", [0, 1, 700])
def test_less_than_a_window(two_talkers, frames, causal):
    assert rtstf.separate(two_talkers.mix[9000 : 9000 + frames], 16_000, 2, causal=causal).audio.shape == (frames, 2)
