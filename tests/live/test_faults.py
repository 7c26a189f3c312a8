"""Inputs and outputs that misbehave, and settings that would do harm."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing
from subprocess import PIPE

import numpy as np
import pytest

import rtstf
from rtstf.audio.devices import link
from rtstf.audio.devices.packets import Packet
from rtstf.audio.rotation import STEP_S, Rotation
from rtstf.live.loop import LiveLoop
from rtstf.live.outputs import backlog, recorder, streams
from rtstf.live.outputs.checks import check_outputs
from rtstf.live.pace import Pace
from rtstf.live.status import Status
from rtstf.settings import resolve
from tests.conftest import COMMAND, CORPUS, run_rtstf
from tests.live.conftest import RATE, Hurried, as_standard_input, noise, wav_bytes
from tools.rigs.daemon import wait_for
from tools.scenes.scene import at_table


class Collector:
    where = "test"

    def __init__(self):
        self.blocks = []
        self.write = self.blocks.append

    def close(self):
        pass

    def events(self, *names):
        return [event for block in self.blocks for event in block.events if event.event in names]


def run_loop(source, outputs=lambda *_: []):
    settings, status, heard = resolve("light", sources=1), Status(), Collector()
    loop = LiveLoop(source, settings, status)
    loop.run(outputs(loop.stream, settings, status), [heard])
    return heard, status


def broken(*_, **__):
    raise ZeroDivisionError("injected")


@pytest.mark.parametrize("can_wait", [True, False])
@pytest.mark.parametrize(
    ("owner", "method", "where"),
    [
        (recorder.AudioWriter, "write", "record"),
        (recorder, "build_report", "record"),
        (recorder.Recorder, "write", "record"),
        (streams, "json_lines", "events"),
    ],
)
def test_an_output_that_breaks_is_reported_and_holds_up_nothing(owner, method, where, can_wait, tmp_path, monkeypatch):
    monkeypatch.setattr(owner, method, broken)
    monkeypatch.setattr(recorder, "BACKLOG_S", 0.5)
    source = Hurried(noise(2))
    source.can_wait = can_wait
    heard, status = run_loop(
        source,
        lambda stream, settings, status: [
            recorder.Recorder(stream, tmp_path, settings, status),
            streams.EventsFile(stream, str(tmp_path / "events"), status),
        ],
    )
    (failure,) = heard.events("output_failed")
    assert failure.where == where
    assert "injected" in failure.reason == str(status.failure)
    assert sum(block.frames for block in heard.blocks) == 2 * RATE


def test_a_block_pins_only_its_own_samples():
    heard, _ = run_loop(Hurried(noise(0.4)))
    for block in heard.blocks:
        assert block.input.base is None
        assert block.audio.base is None or not block.frames


def test_a_backlog_of_tiny_items_is_bounded_and_a_batch_is_a_small_part_of_it():
    status = Status()
    tiny = backlog.Backlog("tiny", status, backlog.Policy(10**9, lambda: False))
    for number in range(backlog.MOST_ITEMS + 5):
        tiny.put(number, 1)
    assert (tiny.take(), status.dropped) == ([5], {"tiny": 5})
    batched = backlog.Backlog("batched", status, backlog.Policy(80, lambda: False, batch_s=60))
    for number in range(80):
        batched.put(number, 1)
    assert batched.take() == list(range(10))


def test_ten_seconds_of_zeros_are_told_once_and_so_is_their_end():
    audio = np.concatenate([np.zeros((9 * RATE, 4)), noise(1), np.zeros((21 * RATE, 4)), noise(9)], dtype="f4")
    heard, _ = run_loop(Hurried(audio))
    silent, restored = heard.events("input_silent", "input_restored")
    assert (silent.event, restored.event) == ("input_silent", "input_restored")
    assert 20 <= silent.time <= 21 < 31 <= restored.time
    assert "permission" in silent.reason


@pytest.mark.parametrize(
    ("speed", "burst_s", "has_room", "is_live"),
    [(1, 0.01, True, True), (1, 1, True, True), (1, 0.01, False, False), (4, 0.1, True, False), (0, 1, True, False)],
    ids=["microphone", "in bursts", "held up by us", "fast", "paused"],
)
def test_a_pipe_is_live_by_its_writers_pace(speed, burst_s, has_room, is_live):
    pace, verdicts = Pace(), set()
    for now in np.arange(100, 700, 0.1):
        pace.observe(now, speed * (now - now % burst_s), has_room=has_room)
        verdicts |= {pace.is_live} if now > 105 else set()
    assert verdicts == {is_live}
    pace.observe(700, speed * 700 + 20, has_room=True)
    assert not pace.is_live  # nothing live runs ahead of the clock


def test_a_real_time_pipe_stays_live_under_load_so_a_hung_disk_cannot_hold_up_its_writer(tmp_path, monkeypatch):
    disk, write, process = threading.Event(), recorder.AudioWriter.write, rtstf.Separator.process
    monkeypatch.setattr(recorder.AudioWriter, "write", lambda *arguments: (disk.wait(), write(*arguments)))
    monkeypatch.setattr(rtstf.Separator, "process", lambda self, x: time.sleep(0.7 * len(x) / RATE) or process(self, x))
    monkeypatch.setattr(recorder, "BACKLOG_S", 6)
    microphone = (
        "import os, time\nfor n in range(600): os.write(1, os.urandom(12800)); time.sleep(0.1)"  # as arecord writes
    )
    raw = {"rate": RATE, "input_channels": 4, "preset": "light", "record": str(tmp_path), "duration": 30}
    with (
        subprocess.Popen([sys.executable, "-c", microphone], stdout=PIPE) as writer,
        as_standard_input(writer.stdout),
        rtstf.listen("-", **raw) as listener,
    ):
        hung = threading.Timer(40, disk.set)
        hung.start()
        dropout = next(event for block in listener for event in block.events if event.event == "dropout")
        hung.cancel()
        disk.set()
        writer.kill()
    assert dropout.where == "record"


@pytest.mark.parametrize("option", ["--events", "--save-profile"])
@pytest.mark.parametrize("name", ["in.wav", "link.wav", "other.wav", "room.toml"])
def test_no_output_damages_a_file(option, name, tmp_path):
    contents = {"in.wav": wav_bytes(noise(1)), "other.wav": wav_bytes(noise(2)), "room.toml": b"sources = 1\n"}
    for file, data in contents.items():
        (tmp_path / file).write_bytes(data)
    (tmp_path / "link.wav").hardlink_to(tmp_path / "in.wav")
    path, keyword = str(tmp_path / name), option.removeprefix("--").replace("-", "_")
    with (
        (tmp_path / "in.wav").open("rb") as file,
        as_standard_input(file),
        pytest.raises(rtstf.UsageError, match=r"same file|other than events|not a profile"),
    ):
        list(rtstf.utterances("-", preset=str(tmp_path / "room.toml"), **{keyword: path}))
    assert {file: (tmp_path / file).read_bytes() for file in contents} == contents


def test_outputs_are_refused_at_the_start_and_events_still_follow_events(tmp_path):
    done = run_rtstf("live", "--save-profile", tmp_path / "absent/room.json", "--check", code=1)
    assert "there is no folder" in done.stderr
    with pytest.raises(rtstf.UsageError, match="--events and --save-profile are the same file"):
        check_outputs(resolve(save_profile=str(tmp_path / "a"), live={"events": str(tmp_path / "./a")}))
    (tmp_path / "events").write_text('1}\n{"event": "stopped", "time": 1}\n')
    check_outputs(resolve(live={"events": str(tmp_path / "events")}))
    (talk := tmp_path / "talk.wav").write_bytes(wav_bytes(noise(1)))
    with talk.open("rb") as reading, talk.open("ab") as appending:
        command = [COMMAND, "live", "--input", "-", "--output", "-"]
        done = subprocess.run(command, stdin=reading, stdout=appending, stderr=PIPE, timeout=60)
    assert b"standard input and standard output are the same file" in done.stderr


def test_a_system_without_fcntl_gets_one_line():
    program = """
import sys
sys.modules["fcntl"] = sys.modules["termios"] = None
import rtstf, rtstf.cli
for call in (lambda: rtstf.listen().__enter__(), lambda: next(rtstf.utterances())):
    try:
        call()
    except rtstf.Error as error:
        print(error)
sys.argv[1:] = ["devices", "--test", "array"]
rtstf.cli.main()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert ["needs Linux or macOS" in line for line in (done.stdout + done.stderr).splitlines()] == [True] * 3


@pytest.mark.parametrize(
    ("module", "words"),
    [("raise RuntimeError('no host API')", "no host API"), ("import os; os.kill(os.getpid(), 9)", "Killed")],
)
def test_a_devices_process_that_dies_tells_why(module, words, tmp_path, monkeypatch):
    (tmp_path / "sounddevice.py").write_text(module)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(rtstf.Error, match=words):
        link.DeviceLink(link.Request(direction="input", query=None), broken)


def test_a_stalled_speaker_and_its_recovery_hold_up_nothing(pulse, monkeypatch):
    for name, value in pulse.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(socket, "MSG_DONTWAIT", 0)  # as macOS takes it
    children, threads, changes, start, wait = [], set(), [], subprocess.Popen.__init__, subprocess.Popen.wait
    monkeypatch.setattr(subprocess.Popen, "__init__", lambda *a, **k: (children.append(a[0]), start(*a, **k))[1])
    request = link.Request(direction="output", query="pulse", source_rate=RATE, source_channels=2)
    with closing(link.DeviceLink(request, lambda present, _: changes.append(present))) as speaker:
        speaker.start()
        wait_for(speaker.receive, "the speaker")
        monkeypatch.setattr(subprocess.Popen, "wait", lambda *a: (threads.add(threading.get_ident()), wait(*a))[1])
        os.kill(children[0].pid, signal.SIGSTOP)
        assert not all(speaker.send(Packet(bytes(2**16))) for _ in range(100))
        wait_for(lambda: speaker.receive() and changes == [False, True], "the speaker's return")
        assert threads and threading.get_ident() not in threads


@pytest.fixture(scope="module")
def hat():
    """Two talkers at the 6-microphone HAT."""
    microphones = np.pad(np.array(resolve("respeaker-6mic").positions), ((0, 0), (0, 1))) / 1000
    return at_table(CORPUS, np.random.default_rng(0), 2, seconds=5, microphones=microphones, azimuths=(40, 160))


@pytest.mark.parametrize("spare", ["zeros", "hiss", "playback", "beside a dead microphone"])
def test_a_rotating_board_is_put_in_order_whatever_its_spare_channels_hold(spare, hat):
    played = np.roll(hat.images[0, :, :1], -40, axis=0)  # the loudspeaker, before the air has delayed it
    extra = {"hiss": 1e-4 * noise(5, 2), "playback": played.repeat(2, axis=1)}.get(spare, np.zeros((5 * RATE, 2)))
    board = np.c_[hat.mix, extra].astype("f4")
    board[:, 5] *= "dead" not in spare
    rotation = Rotation(RATE, 8, 6)
    for shift in (2, 0, 6, 4):  # as after each loss of the device
        rotation(np.zeros((2 * RATE, 8), "f4"))
        ordered = np.concatenate([rotation(block) for block in np.split(np.roll(board, shift, axis=1), 625)])
        np.testing.assert_array_equal(ordered[RATE // 2 :], board[RATE // 2 :])


def test_the_hat_gives_the_same_talkers_and_azimuths_however_it_is_rotated(hat, tmp_path):
    def heard(shift, **options):
        board = np.pad(hat.mix, ((0, 0), (0, 2)))
        board[: round(STEP_S * RATE)] *= not options  # as the first step is muted wherever the order must be found
        (tmp_path / "in.wav").write_bytes(wav_bytes(np.roll(board, shift, axis=1)))
        with (
            (tmp_path / "in.wav").open("rb") as file,
            as_standard_input(file),
            rtstf.listen("-", sources=2, preset="respeaker-6mic", **options) as listener,
        ):
            blocks = list(listener)
        assert sorted(talker.azimuth for talker in blocks[-1].talkers) == pytest.approx([40, 160], abs=10)
        return np.concatenate([block.audio for block in blocks])

    for rotated in heard(2), heard(5), heard(2, channels="3-8"):  # the last is put right by hand
        np.testing.assert_array_equal(rotated, heard(0))


def test_the_hat_is_put_in_order_in_files_and_in_blocks_of_any_size(hat):
    board = np.pad(hat.mix[: 3 * RATE], ((0, 0), (0, 2)))
    rotated, options = np.roll(board, 2, axis=1), {"sources": 2, "preset": "respeaker-6mic"}
    right, result = (rtstf.separate(audio, RATE, residual=True, **options) for audio in (board, rotated))
    np.testing.assert_array_equal(np.c_[result.audio, result.residual], np.c_[right.audio, right.residual])
    assert result.report["settings"]["rotating_microphones"] == 6
    separator = rtstf.Separator(RATE, 8, **options)
    pieces = [separator.process(block) for block in np.split(rotated, [1, 100, 777, 20_000])]
    np.testing.assert_array_equal(np.concatenate(pieces), rtstf.Separator(RATE, 8, **options).process(board))
