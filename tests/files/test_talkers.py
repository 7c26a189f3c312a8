"""Who is in which file, and what is said of it."""

import numpy as np

import rtstf
from rtstf.results.timeline import Timeline
from tests.files.helpers import RATE, load, save, separate


def timeline_of(events, **options):
    timeline = Timeline(**options)
    timeline.add(rtstf.Event(name, time, source, talker=talker) for name, time, source, talker in events)
    return timeline


def test_two_talkers_may_overlap_on_one_column():
    events = [("speech_started", 1, 1, 1), ("speech_started", 2, 1, 5), ("speech_ended", 3, 1, 1)]
    events += [("speech_ended", 4, 1, 5), ("speech_started", 6, 2, 5)]
    assert timeline_of(events).segments(1, 9) == [(1, 4)]
    assert [timeline_of(events, by_talker=True).segments(k, 9) for k in (1, 2, 5)] == [[(1, 3)], [], [(2, 4), (6, 9)]]


def test_a_talkers_file_never_changes_hands():
    events = [("source_found", 0, 1, 1), ("source_lost", 1, 1, 1), ("source_found", 1, 1, 5), ("source_found", 2, 3, 1)]
    assert [(e.time, e.source) for e in timeline_of(events, by_talker=True).events] == [(0, 1), (1, 5)]


def test_a_late_channel_is_named(tmp_path, two_talkers):
    mix = two_talkers.mix.copy()
    mix[:, 2] = np.roll(mix[:, 2], RATE // 100)
    (outcome,) = separate([save(tmp_path / "late.wav", mix)], tmp_path, causal=True)
    assert "channel 3 was" in outcome.message and "ms late, and is aligned" in outcome.message


def test_the_residual_is_a_top_level_key_too(tmp_path, two_talkers):
    mix, preset = two_talkers.mix[: 3 * RATE], {"residual": True}
    separate([save(tmp_path / "a.wav", mix)], tmp_path, preset, causal=True)
    result = rtstf.separate(mix, RATE, preset=preset, causal=True)
    np.testing.assert_array_equal(result.residual, load(tmp_path / "a/residual.wav"))
    assert rtstf.separate(mix[:RATE], RATE, preset={"separate": preset}, causal=True, residual=False).residual is None
