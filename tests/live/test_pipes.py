"""The installed command between pipes."""

import json
import os
import pty
import shutil
import signal
import socket
import stat
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE

import numpy as np
import pytest
import soundfile
import soxr

import rtstf
from tests.conftest import room_scene, run_rtstf
from tests.live.conftest import RATE, need, noise, wav_bytes
from tools.rigs.daemon import NO_SOUND, wait_for

RAW = ("--input", "-", "--rate", RATE, "--input-channels", 4, "--format", "f32le")


def causal(audio, sources=2):
    separator = rtstf.Separator(RATE, audio.shape[1], sources)
    return np.concatenate([separator.process(audio), separator.flush()])[separator.latency :]


def test_a_fast_pipe_with_a_slow_reader_loses_nothing(live, two_talkers, tmp_path):
    mix = np.tile(two_talkers.mix, (4, 1))[:-77]
    trailing_tags = b"LIST\4\0\0\0INFO" * 4
    (tmp_path / "in.wav").write_bytes(wav_bytes(mix) + trailing_tags)
    with (
        (tmp_path / "in.wav").open("rb") as file,
        live(
            "--input", "-", "--output", "-", "--format", "f32le", "-n", 2, "--rotate", 7.3, stdin=file, stdout=PIPE
        ) as daemon,
    ):
        daemon.record_more(10)
        time.sleep(0.5)
        assert daemon.seconds_recorded() < 30  # it waits for us
        piped = np.frombuffer(daemon.process.stdout.read(), "<f4").reshape(-1, 2)
        assert daemon.finish() == 0
    np.testing.assert_allclose(piped, causal(mix), atol=1e-4)
    assert two_talkers.gain(piped[: len(two_talkers.mix)]) > 6
    assert daemon.events()[-1] == {
        "event": "stopped",
        "time": pytest.approx(len(mix) / RATE),
        "reason": "end of input",
        "frames": len(mix),
        "dropped": {},
    }

    np.testing.assert_array_equal(daemon.audio(), mix)
    np.testing.assert_array_equal(daemon.audio("source_2")[:, 0], piped[:, 1])
    reports = [json.loads(path.read_text()) for path in sorted(daemon.take.glob("report*.json"))]
    assert [report["start_frame"] for report in reports] == list(range(0, len(mix), round(7.3 * RATE)))
    for report in reports:
        assert {soundfile.info(daemon.take / source["file"]).frames for source in report["sources"]} == {
            report["frames"]
        }
    spoken = sum(end - start for report in reports for start, end in report["sources"][0]["segments"])
    starts, ends = ([e["time"] for e in daemon.events(name, source=1)] for name in ("speech_started", "speech_ended"))
    assert spoken == pytest.approx(sum(ends) - sum(starts), abs=1)
    private = [daemon.take, daemon.folder / "events.jsonl", *daemon.take.iterdir()]
    assert not any(path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO) for path in private)


@pytest.mark.parametrize(
    "writer",
    ["ffmpeg -v error -i in.wav -c:a pcm_s24le -f wav -", "sox -V1 --ignore-length in.wav -t wav -"],
    ids=lambda writer: writer.split()[0],
)
def test_wav_from_other_programs_comes_out_at_the_rate_asked(writer, two_talkers, tmp_path):
    need(None if shutil.which(writer.split()[0]) else f"needs {writer.split()[0]}")
    soundfile.write(tmp_path / "in.wav", two_talkers.mix[: 3 * RATE], RATE, "PCM_16")
    stream = subprocess.run(writer.split(), cwd=tmp_path, capture_output=True, check=True).stdout
    done = run_rtstf(
        "live", "--input", "-", "--output", "-", "--output-rate", 8000, "-n", 2, "--quiet", input=stream, text=False
    )
    expected = soxr.resample(causal(soundfile.read(tmp_path / "in.wav", dtype="float32")[0]), RATE, 8000)
    np.testing.assert_allclose(np.frombuffer(done.stdout, "<i2").reshape(-1, 2) / 32768, expected, atol=2e-4)
    assert not done.stderr


def test_a_preset_holds_the_options_and_a_late_talker_gets_a_late_file(tmp_path):
    scene = room_scene((((0, 10),), ((5, 10),)), azimuths=(40, 160))
    (tmp_path / "room.toml").write_text(
        f"positions = {scene.positions}\n"
        '[live]\ninput = "-"\nrate = 16000\ninput_channels = 4\nformat = "f32le"\n'
        'record = "takes"\nevents = "-"\nduration = 9\nquiet = true\n'
    )
    done = run_rtstf("live", "--preset", "room.toml", input=scene.mix.tobytes(), text=False, cwd=tmp_path)
    events = [json.loads(line) for line in done.stdout.splitlines()]
    assert (events[-1]["reason"], events[-1]["time"]) == ("duration", 9)
    for source, azimuth in enumerate((40, 160), 1):
        told = [event["azimuth"] for event in events if event.get("source") == source]
        assert np.median(told) == pytest.approx(azimuth, abs=10)
    files = sorted(tmp_path.glob("takes/*/source_*.wav"))
    recorded = np.stack([soundfile.read(file)[0] for file in files], axis=1)
    np.testing.assert_allclose(recorded, rtstf.separate(scene.mix[: 9 * RATE], RATE, causal=True).audio, atol=1e-4)


def test_it_ends_quietly_when_its_reader_leaves(live):
    with (
        Path("/dev/zero").open("rb") as endless,
        live(*RAW, "--output", "-", "--quiet", record=False, stdin=endless, stdout=PIPE) as daemon,
    ):
        daemon.process.stdout.read(1000)
        daemon.process.stdout.close()
        assert daemon.finish() == 0
    assert daemon.log == ""


def test_systemd_hears_of_readiness_life_and_the_end_even_when_input_pauses(live, tmp_path_factory):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(address := str(tmp_path_factory.mktemp("s") / "notify"))
        manager.settimeout(60)
        env = os.environ | {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "600000"}
        with live(*RAW, stdin=PIPE, env=env) as daemon:
            daemon.process.stdin.write(noise(0.5).tobytes())
            daemon.process.stdin.flush()
            assert manager.recv(999).startswith(b"READY=1\nSTATUS=")
            assert [manager.recv(999) for _ in range(4)] == [b"WATCHDOG=1"] * 4
            assert daemon.finish(signal.SIGTERM) == 0
            wait_for(lambda: manager.recv(999) == b"STOPPING=1", "STOPPING")
    assert len(daemon.audio()) == RATE // 2


def test_a_terminal_gets_meters_and_its_cursor_back(live, two_talkers):
    screen, terminal = pty.openpty()
    env = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    with live(*RAW, "--preset", "respeaker-4mic", stdin=PIPE, stderr=terminal, env=env) as daemon:
        os.close(terminal)
        daemon.process.stdin.write(two_talkers.mix[: 3 * RATE].tobytes())
        daemon.process.stdin.close()
        shown = b""
        with suppress(OSError):  # the end of a terminal is an error
            while more := os.read(screen, 4096):
                shown += more
        assert daemon.finish() == 0
    os.close(screen)
    text = shown.decode()
    assert all(part in text for part in ("source 1", "█", "°", "free", "load", "latency 64 ms", "dropped frames: none"))
    assert "talker 1" in text
    assert text.rindex("\x1b[?25h") > text.rindex("\x1b[?25l")


@pytest.mark.parametrize(
    ("arguments", "stream", "code", "words"),
    [
        ("--input -", b"", 1, "standard input is empty"),
        ("--input -", b"not audio at all", 2, "--rate, --input-channels"),
        ("--input -", wav_bytes(noise(1, 1)), 1, "two different microphones"),
        ("--input -", wav_bytes(noise(1, 1).repeat(2, axis=1)), 1, "the same signal"),
        ("--input - --rate 8000", wav_bytes(noise(1)), 2, "leave out --rate"),
        ("--input - --record /dev/null/takes", b"", 1, "/dev/null is not a folder"),
        ("--input - --output - --events -", b"", 2, "cannot share standard output"),
        ("--input - --serve nowhere", b"", 2, "is no address"),
        ("--input - --virtual-mics", b"", 1, "pactl"),
        ("--duration nan", b"", 2, "live.duration"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_one_line(arguments, stream, code, words):
    done = run_rtstf(
        "live", "--quiet", *arguments.split(), input=stream, text=False, code=code, env=os.environ | NO_SOUND
    )
    (line,) = done.stderr.decode().splitlines()
    assert words in line
    assert not done.stdout


@pytest.mark.parametrize("command", ["live", "devices"])
def test_a_missing_portaudio_names_its_package(command, tmp_path):
    (tmp_path / "sounddevice.py").write_text("raise OSError('PortAudio library not found')")
    done = run_rtstf(command, code=1, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert done.stderr == "rtstf: PortAudio is not installed: install libportaudio2 (Debian, Ubuntu) or portaudio\n"
