"""Warm starts."""

import json
from pathlib import Path

import pytest

import rtstf
from tests.conftest import room_scene

from .streams import run

SEATS = (40, 160, 270)


@pytest.fixture(scope="module")
def meeting():
    return room_scene(3, seconds=20, azimuths=SEATS)


@pytest.fixture(scope="module")
def lesson(meeting):
    return run(meeting.mix[:160_000], positions=meeting.positions)


@pytest.fixture
def saved(lesson, tmp_path):
    lesson[0].profile().save(path := tmp_path / "room.json")
    return path


@pytest.mark.parametrize("preset", ["default", "low-latency"])
def test_each_seat_has_its_output_from_the_first_word(meeting, lesson, saved, preset):
    later = meeting.cut(10, 20)
    assert rtstf.Separator(16_000, 4, profile=saved).found == (1, 2, 3)
    warm, cold = (run(later.mix, preset=preset, profile=profile)[1] for profile in (saved, None))
    assert later.gain(warm, 0, 1) > later.gain(cold, 0, 1) + 3
    assert [o.column for o in later.outcomes(warm)] == [o.column for o in meeting.cut(0, 10).outcomes(lesson[1])]


def test_a_profile_survives_its_file(lesson, saved):
    assert rtstf.Profile.load(saved) == lesson[0].profile()


def test_a_stale_profile_is_outgrown(saved):
    elsewhere = room_scene(3, seconds=15, azimuths=(100, 215, 335), seed=1)
    stale, cold = (elsewhere.gain(run(elsewhere.mix, sources=3, profile=profile)[1], 8) for profile in (saved, None))
    assert stale > cold - 1.5


def test_another_arrays_profile_is_refused(meeting, saved):
    with pytest.raises(rtstf.Error, match="another array, with channels"):
        rtstf.Separator(16_000, 6, profile=saved)
    with pytest.raises(rtstf.Error, match="stand elsewhere"):
        rtstf.Separator(16_000, 4, profile=saved, positions=meeting.positions[::-1])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"rtstf_profile": 2}, "newer rtstf"),
        ({"wired": [1, 9]}, "do not agree"),
        ({"trims": [0, 0, 0, 0]}, "is damaged"),
        ({"seats": [{"channel": 1, "delays_ms": [0], "gains": [1], "statistics": ""}]}, "does not fit"),
    ],
)
def test_a_damaged_profile_names_the_cause(saved, change, cause):
    saved.write_text(json.dumps(json.loads(saved.read_text()) | change))
    with pytest.raises(rtstf.Error, match=cause):
        rtstf.Profile.load(saved)


@pytest.mark.parametrize(("path", "cause"), [(Path(__file__), "not a profile"), ("nowhere.json", "cannot read")])
def test_what_is_no_profile_is_refused(path, cause):
    with pytest.raises(rtstf.Error, match=cause):
        rtstf.Separator(16_000, 4, profile=path)
