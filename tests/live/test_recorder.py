"""Full disks, slow disks and huge files."""

import json
import resource
import signal
import threading

import numpy as np
import pytest
import soundfile

import rtstf
from rtstf.live.loop import LiveLoop
from rtstf.live.outputs import recorder
from rtstf.live.status import Status
from rtstf.settings import resolve
from tests.live.conftest import RATE, Hurried, noise
from tools.rigs.daemon import find


def parts(take):
    """Return where each part starts, and its input."""
    reports = [json.loads(path.read_text()) for path in sorted(take.glob("report*.json"))]
    return [(report["start_frame"], soundfile.read(take / report["input"], dtype="float32")[0]) for report in reports]


def test_a_full_disk_interrupts_nothing_else_and_recording_resumes(jack, live, tmp_path):
    jack.microphone("array", played := noise(40))
    with (
        (tmp_path / "pcm").open("wb") as pcm,
        live("--input", "array", "-n", 1, "--output", "-", "--format", "u8", env=jack.env, stdout=pcm) as daemon,
    ):
        daemon.record_more(0.5)
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (300_000, resource.RLIM_INFINITY))
        assert "input.wav" in daemon.until_event("output_failed", where="record")["reason"]
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        daemon.until_event("output_restored", where="record")
        assert daemon.finish(signal.SIGTERM) == 0
    stopped, (first, second) = daemon.events()[-1], parts(daemon.take)
    assert (tmp_path / "pcm").stat().st_size == stopped["frames"]
    lost = sum(event["frames"] for event in daemon.events("dropout", where="record"))
    assert stopped["dropped"] == {"record": lost}
    assert len(first[1]) + lost + len(second[1]) == stopped["frames"]
    began = find(first[1][-2000:, 0], played[:, 0])[0] + 2000 - len(first[1])
    np.testing.assert_array_equal(second[1], played[began + second[0] :][: len(second[1])])


def test_a_disk_that_hangs_holds_up_nothing_and_what_it_misses_is_counted(tmp_path, monkeypatch):
    disk, write = threading.Event(), recorder.AudioWriter.write
    monkeypatch.setattr(recorder.AudioWriter, "write", lambda *arguments: (disk.wait(), write(*arguments)))
    audio, status = noise(40), Status()
    loop = LiveLoop(Hurried(audio, disk.set), settings := resolve("light", sources=1), status)
    loop.run([output := recorder.Recorder(loop.stream, tmp_path, settings, status)])
    kept = parts(output.folder)
    assert sum(len(part) for _, part in kept) + status.dropped["record"] == len(audio)
    assert 0 < status.dropped["record"] <= 10 * RATE
    for start, part in kept:
        np.testing.assert_array_equal(part, audio[start : start + len(part)])


def test_a_track_past_4_gib_is_whole_even_before_it_is_closed(tmp_path):
    silence, voice = 2**30 + 12_345, noise(0.1, 1)[:, 0]
    with recorder.AudioWriter(tmp_path / "long.wav", RATE, keep_current=True) as track:
        track.pad_to(silence)
        track.write(voice)
        end = soundfile.read(track.path, start=silence - 5, dtype="float32")[0]
    track.path.unlink()
    np.testing.assert_array_equal(end, np.r_[np.zeros(5), voice])


def test_runs_in_the_same_second_get_their_own_folders(tmp_path):
    assert len({recorder.new_folder(tmp_path / "new") for _ in range(3)}) == 3
    with pytest.raises(rtstf.Error, match="cannot write"):
        recorder.new_folder(tmp_path / ("x" * 300))
