"""The installed command on a real JACK server."""

import os
import signal
import time

import numpy as np
import pytest
import soundfile

import rtstf
from tests.conftest import run_rtstf
from tests.live.conftest import RATE, need, noise
from tools.rigs import jack_server
from tools.rigs.daemon import find, wait_for

SETTLING = RATE // 4  # PortAudio connects its ports a moment after it starts


def place(raw, played):
    """Return the server's frame at the first recorded one, having checked that the rest came bit for bit."""
    start = find(raw[SETTLING : SETTLING + RATE // 2, 0], played[:, 0])[0]
    np.testing.assert_array_equal(raw[SETTLING:], played[start : start + len(raw) - SETTLING])
    return start - SETTLING


def test_talkers_reach_the_speaker_and_the_disk_and_a_stall_adds_no_delay(jack, live, two_talkers, tmp_path):
    hiss = 1e-3 * noise(120)  # so that the loop can be told from its repeats
    jack.microphone("array", played := np.tile(two_talkers.mix, (12, 1)) + hiss)
    heard = jack.speaker("headphones", 2)
    with live("--input", "arr", "--output", "head", "-n", 2, "--duration", 8, env=jack.env) as daemon:
        daemon.record_more(3)
        assert "feed back" in daemon.log.splitlines()[0]
        os.kill(daemon.process.pid, signal.SIGSTOP)
        time.sleep(2)
        os.kill(daemon.process.pid, signal.SIGCONT)
        assert daemon.finish() == 0
    raw, voices = daemon.audio(), np.hstack([daemon.audio("source_1"), daemon.audio("source_2")])
    assert len(raw) == len(voices) == 8 * RATE
    start = int(np.flatnonzero((played == raw[SETTLING]).all(axis=1))[0]) - SETTLING
    np.testing.assert_array_equal(raw[SETTLING:], played[start + SETTLING : start + len(raw)])
    for second in (2, 7):  # before the stall, and after
        for voice, channel in zip(voices.T, heard.T, strict=True):
            at = start + second * RATE
            delay, likeness = find(voice[second * RATE :][:RATE], channel[at : at + 2 * RATE])
            assert likeness > 0.7
            assert delay <= 0.064 * RATE + 2 * jack.block
    assert not daemon.events("device_lost")
    assert daemon.events()[-1]["dropped"].keys() == {"output"}
    assert sum(event["frames"] for event in daemon.events("dropout")) == daemon.events()[-1]["dropped"]["output"] > 0

    run_rtstf(
        "separate", daemon.take / "input.wav", "-o", tmp_path, "--causal", "--preset", daemon.take / "report.json"
    )
    np.testing.assert_allclose(soundfile.read(tmp_path / "input/source_2.wav")[0], voices[:, 1], atol=1e-4)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT], ids=lambda how: how.name)
def test_a_stop_leaves_whole_files_and_no_process(how, jack, live):
    jack.microphone("array", played := noise(120))
    with live("--input", "array", "-n", 2, "--rotate", 0.4, env=jack.env) as daemon:
        daemon.record_more(1)
        assert len(daemon.processes()) == 2
        assert daemon.finish(how) == 0
        assert not daemon.processes()
    stopped = daemon.events()[-1]
    assert (stopped["event"], stopped["reason"], stopped["dropped"]) == ("stopped", how.name, {})
    assert len(daemon.audio()) == len(daemon.audio("source_2")) == stopped["frames"]
    place(daemon.audio(), played)
    assert "Traceback" not in daemon.log


def test_a_kill_leaves_files_with_true_headers_and_no_process(jack, live):
    jack.microphone("array", played := noise(120))
    with live("--input", "array", "-n", 2, env=jack.env) as daemon:
        daemon.record_more(1.5)
        daemon.process.kill()
        wait_for(lambda: not daemon.processes(), "the device's process to end")
    place(daemon.audio(), played)
    for file in daemon.take.glob("*.wav"):
        data = file.read_bytes()
        stated = int.from_bytes(data[data.index(b"data") + 4 :][:4], "little")
        assert stated >= 4 * RATE * soundfile.info(file).channels


def test_it_outlives_its_server_and_the_gap_is_silence_of_the_right_length(jack, live):
    jack.microphone("array", played := noise(120))
    jack.speaker("headphones", 1)
    with live("--input", "array", "--output", "headphones", "-n", 2, env=jack.env) as daemon:
        daemon.record_more(1)
        died = time.monotonic()
        jack.kill()
        for where in ("input", "output"):
            daemon.until_event("device_lost", where=where)
        daemon.record_more(1)  # silence goes on being written
        jack.start()
        jack.microphone("array 2", -played)  # a stranger with a like name, which also moves the index
        jack.microphone("array", played)
        jack.speaker("headphones", 1)
        earliest = time.monotonic()
        daemon.until_event("device_restored", where="input")
        latest = time.monotonic()
        daemon.until_event("device_restored", where="output")
        daemon.record_more(1.5)
        assert daemon.finish(signal.SIGTERM) == 0
    (gap,) = daemon.events("dropout", where="input")
    assert earliest - died - 0.5 < gap["frames"] / RATE < latest - died + 0.5
    before, silence, after = np.split(daemon.audio(), round(gap["time"] * RATE) + np.array([0, gap["frames"]]))
    assert not silence.any()
    place(before[: -jack.block], played)
    place(after, played)
    assert len(daemon.audio("source_1")) == len(daemon.audio())
    assert len(daemon.events("device_lost")) == len(daemon.events("device_restored")) == 2


def test_an_unplugged_device_is_missed_though_its_server_runs_on(jack, live):
    jack.microphone("array", played := noise(120))
    with live("--input", "array", "-n", 1, env=jack.env) as daemon:
        daemon.record_more(0.2)
        jack.unplug("array")
        daemon.until_event("device_lost", device="array")
        jack.microphone("array", played)
        daemon.until_event("device_restored")
        daemon.record_more(1.2)
        assert daemon.finish(signal.SIGTERM) == 0
    place(daemon.audio()[-RATE:], played)


def test_cycles_that_the_server_ran_without_us_are_counted(live):
    need(jack_server.missing())
    with jack_server.JackServer(RATE, 1024, patient=False) as jack:
        jack.microphone("array", played := noise(120))
        with live("--input", "array", "-n", 1, env=jack.env) as daemon:
            daemon.record_more(1)
            os.killpg(daemon.process.pid, signal.SIGSTOP)
            time.sleep(0.4)
            os.killpg(daemon.process.pid, signal.SIGCONT)
            daemon.record_more(1.5)
            assert daemon.finish(signal.SIGTERM) == 0
    raw = daemon.audio()[:, 0]
    first, last = (find(piece, played[:, 0])[0] for piece in (raw[SETTLING:][: RATE // 2], raw[-RATE // 2 :]))
    assert last - first == len(raw) - RATE // 2 - SETTLING  # the recording keeps the server's time
    assert daemon.events()[-1]["dropped"]["input"] >= jack.block


def test_devices_lists_tests_and_checks(jack, two_talkers, tmp_path):
    mix = two_talkers.mix
    jack.microphone("<b>array", np.c_[mix[:, :3], np.zeros(len(mix)), mix[:, 1]])
    jack.microphone("mono in disguise", mix[:, [0, 0]])

    def rtstf_says(*arguments, code=0):
        done = run_rtstf(*arguments, env=jack.env, code=code, cwd=tmp_path)
        assert len(done.stderr.splitlines()) == bool(code)
        return done.stdout + done.stderr

    assert "       5        0   16000  <b>array (JACK)" in rtstf_says("devices")
    verdict = rtstf_says("devices", "--test", "array", "--duration", 2.5).splitlines()
    states = [line.split("  ")[-1].split(",")[0] for line in verdict[1:6]]
    assert states == ["live", "live", "live", "dead", "copy of channel 2"]
    assert verdict[-1] == "Run: rtstf live --input array --channels 1,2,3"

    assert "microphones are 1, 3" in rtstf_says(
        "live", "--input", "array", "--channels", "1,3", "--record", "new", "--check"
    )
    assert not (tmp_path / "new").exists()
    assert "channel 7 is asked for" in rtstf_says("live", "--input", "array", "--preset", "uma-8", "--check", code=1)
    assert "its own rate, 16000 Hz" in rtstf_says("live", "--input", "array", "--rate", 48_000, code=1)
    assert "no input device is 'no\\x1bsuch'" in rtstf_says("live", "--input", "no\x1bsuch", code=1)
    assert "the same signal" in rtstf_says("live", "--input", "mono", "--quiet", code=1)


def test_listen_yields_aligned_blocks_while_the_caller_dawdles(jack, monkeypatch):
    jack.microphone("array", played := noise(120))
    for name, value in jack.env.items():
        monkeypatch.setenv(name, value)
    with rtstf.listen("array", sources=2, duration=1.5) as listener:
        time.sleep(1)
        blocks = list(listener)
    assert (listener.device, listener.rate, listener.channels, listener.sources) == ("array", RATE, 4, 2)
    assert [block.start for block in blocks[1:]] == list(np.cumsum([block.frames for block in blocks[:-1]]))
    raw = np.concatenate([block.input for block in blocks])
    assert np.concatenate([block.audio for block in blocks]).shape == (1.5 * RATE, 2)
    place(raw, played)
    events = [event.event for block in blocks for event in block.events]
    assert (events[0], events[-1]) == ("started", "stopped")
    with pytest.raises(rtstf.Error, match="no input device"), rtstf.listen("absent"):
        pass
