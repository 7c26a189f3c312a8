import numpy as np
import pytest

import rtstf
from rtstf.live.blocks import Known, LiveBlock
from rtstf.live.turns import Cutting, Turns
from tests.conftest import room_scene
from tests.live.conftest import RATE, as_standard_input, noise, wav_bytes
from tools.rigs.daemon import find


def cut(audio, events, **options):
    """Cut `audio`, hearing of each (event, time, source) half a second late."""
    size, events = RATE // 10, [rtstf.Event(*event) for event in events]
    blocks = [
        LiveBlock(
            audio[start : start + size], None, start, RATE,
            tuple(event for event in events if start <= (event.time + 0.5) * RATE < start + size), Known((), {}, 0),
        )
        for start in range(0, len(audio), size)
    ]  # fmt: skip
    return list(Turns(RATE, Cutting(**{"rate": None, "padding": 0.25, "longest": 30} | options)).cut(blocks))


def test_overlapping_turns_are_padded_within_the_stream():
    audio = noise(10, 2)
    events = [("speech_started", 0.1, 1), ("speech_started", 2, 2), ("speech_ended", 3, 2), ("speech_ended", 6, 1)]
    turns = cut(audio, [*events, ("speech_started", 8, 2)])
    assert [(turn.source, turn.start, turn.end) for turn in turns] == [(2, 1.75, 3.25), (1, 0, 6.25), (2, 7.75, 10)]
    for turn in turns:
        np.testing.assert_array_equal(
            turn.audio, audio[round(turn.start * RATE) : round(turn.end * RATE), turn.source - 1]
        )


def test_a_long_turn_is_cut_at_a_quiet_moment_and_loses_nothing():
    audio = noise(10, 1)
    audio[round(3.4 * RATE) : round(3.5 * RATE)] = 0
    turns = cut(audio, [("speech_started", 0, 1)], longest=4)
    assert 3.4 < turns[0].end < 3.5
    assert max(len(turn.audio) for turn in turns) <= 4 * RATE
    np.testing.assert_array_equal(np.concatenate([turn.audio for turn in turns]), audio[:, 0])


def test_utterances_of_a_conversation(tmp_path):
    scene = room_scene((((0.5, 3), (7.5, 10)), ((4, 6.5),)), azimuths=(40, 160))
    (tmp_path / "talk.wav").write_bytes(wav_bytes(scene.mix))
    with (tmp_path / "talk.wav").open("rb") as file, as_standard_input(file):
        heard = list(rtstf.utterances("-", rate=8000, positions=scene.positions))
    for second, source in (1.75, 1), (5.25, 2), (8.75, 1):
        turn = max(heard, key=lambda turn: min(turn.end, second + 1.25) - max(turn.start, second - 1.25))
        assert turn.source == source
        assert turn.azimuth == pytest.approx(scene.azimuth(source - 1), abs=10)
        assert len(turn.audio) == pytest.approx((turn.end - turn.start) * 8000, abs=1)
        at, likeness = find(turn.audio, scene.images[source - 1, ::2, 0])
        assert at == pytest.approx(turn.start * 8000, abs=4)
        assert likeness > 0.5


@pytest.mark.parametrize("options", [{"rate": 5}, {"padding": -1}, {"longest": 0}, {"recrod": "takes"}])
def test_bad_arguments_are_errors(options):
    with pytest.raises(rtstf.UsageError):
        next(rtstf.utterances("-", **options))
