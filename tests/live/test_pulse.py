"""The installed command on real PulseAudio and PipeWire servers."""

import signal
import stat
from subprocess import PIPE

import numpy as np
import pytest
import soxr

from rtstf.audio.resampling import Polyphase
from tests.conftest import run_rtstf
from tests.live.conftest import RATE, noise, wav_bytes
from tools.rigs.daemon import find, wait_for

MICS = ["rtstf_1", "rtstf_2"]


def carried(heard, voice):
    """Return the share of the loud tenths of a second in `heard` that are from `voice`."""
    pieces = heard[: len(heard) // 1600 * 1600].reshape(-1, 1600)
    return np.mean([find(piece, voice)[1] > 0.9 for piece in pieces if piece.std() > 0.3 * heard.std()])


def modules(pulse):
    return [line.split("\t")[0] for line in pulse.pactl("list", "short", "modules").splitlines()]


def ours(pulse):
    return sorted(name for name in pulse.sources() if name.startswith("rtstf"))


def test_the_default_microphone_reaches_virtual_ones_and_a_speaker_at_another_rate(server, live, two_talkers):
    server.play(np.tile(two_talkers.mix, (12, 1)))
    output = ("--output", "default", "--buffer-ms", 100)
    with live("-n", 2, "--virtual-mics", *output, env=server.env) as daemon:
        started = daemon.until_event("started")
        assert (started["channels"], started["rate"]) == (4, RATE)
        assert ours(server) == MICS
        assert server.pactl("get-default-source") == "room.monitor"
        assert f"{server.output_rate}Hz" in server.pactl("list", "short", "sink-inputs")
        (folder,) = server.folder.glob("rtstf-*")
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
        daemon.record_more(2)
        mics, speaker = [server.record(name) for name in MICS], server.record("headphones.monitor", 2)
        joined = daemon.seconds_recorded()
        daemon.record_more(2.5)
        heard, played = [mic()[:, 0] for mic in mics], speaker()
        server.stop_recording()
        assert daemon.finish(signal.SIGINT) == 0
    assert not ours(server)
    assert not folder.exists()
    for source in (0, 1):
        voice = daemon.audio(f"source_{source + 1}")[round((joined - 0.4) * RATE) :, 0]  # nothing older may come
        assert carried(heard[source], voice) > 0.8
        assert carried(played[:, source], voice) > 0.6


def test_microphones_survive_a_kill_of_the_daemon_and_of_the_server(pulse, live, two_talkers):
    pulse.play(mix := np.tile(two_talkers.mix, (12, 1)))
    with live("-n", 3, "--virtual-mics", env=pulse.env, folder="killed") as killed:
        killed.until_event("started")
        killed.finish(signal.SIGKILL)
    left = modules(pulse)
    with live("-n", 2, "--virtual-mics", env=pulse.env) as daemon:
        daemon.until_event("started")
        assert modules(pulse) == left[:-1]  # the same two, so listeners stay
        assert "--virtual-mic-name" in run_rtstf("live", "--virtual-mics", env=pulse.env, code=1).stderr
        daemon.until_event("source_found")

        pulse.kill()
        for where in ("input", "virtual-mics"):
            daemon.until_event("device_lost", where=where)
        pulse.start()
        pulse.play(mix)
        for where in ("input", "virtual-mics"):
            daemon.until_event("device_restored", where=where)
        assert ours(pulse) == MICS
        mic = pulse.record(MICS[0])
        daemon.record_more(2)
        heard = mic()[:, 0]
        pulse.stop_recording()
        assert daemon.finish(signal.SIGTERM) == 0
    assert carried(heard, daemon.audio("source_1")[-4 * RATE :, 0]) > 0.8
    assert not daemon.events("source_lost")
    assert not ours(pulse)


def eavesdrop(server):
    """Fill the other microphone with what the room never has: samples over 0.5."""
    server.play(np.full((60 * RATE, 2), 0.9), "headphones")
    other = server.record("headphones.monitor", 2)
    wait_for(lambda: (other() > 0.5).any(), "the other microphone")


def replug_room(server, daemon, played, away_s):
    server.unplug("room")
    daemon.until_event("device_lost", where="input")
    daemon.record_more(away_s)
    assert not daemon.events("device_restored")
    server.plug_room()
    server.play(played)
    daemon.until_event("device_restored", where="input")
    daemon.record_more(0.8)


def holds_the_room_alone(daemon, played):
    audio = daemon.audio()
    assert np.abs(audio).max() < 0.5
    pieces = np.split(audio[-4000:], 8)  # of which a busy server may damage some
    (start, _), piece = max(((find(piece[:, 0], played[:, 0]), piece) for piece in pieces), key=lambda f: f[0][1])
    np.testing.assert_allclose(piece, played[start : start + len(piece)], atol=1e-3)  # in the channels' own order


@pytest.mark.parametrize("named", [False, True], ids=["default", "named"])
def test_not_one_frame_of_another_microphone_is_recorded(server, named, live):
    server.play(played := noise(60))
    eavesdrop(server)
    if named:
        server.prefer("source", "headphones.monitor")
    env = server.env | ({"PULSE_SOURCE": "room.monitor"} if named else {})
    with live("--input", "default", "-n", 1, env=env) as daemon:
        daemon.record_more(0.3)
        server.prefer("source", "headphones.monitor")
        daemon.record_more(0.3)
        if not named:
            replug_room(server, daemon, played, away_s=1.5)
        assert daemon.finish(signal.SIGTERM) == 0
    holds_the_room_alone(daemon, played)


def test_nor_on_pipewire_without_its_pulseaudio_protocol(pipewire, live):
    pipewire.play(played := noise(60))
    eavesdrop(pipewire)
    pipewire.prefer("source", "headphones.monitor")
    env = pipewire.env | {"PULSE_SOURCE": "room.monitor", "PULSE_SERVER": "unix:/dev/null"}
    with live("--input", "pipewire", "--input-channels", 4, "--rate", RATE, "-n", 1, env=env) as daemon:
        daemon.record_more(0.5)
        replug_room(pipewire, daemon, played, away_s=2)
        assert daemon.finish(signal.SIGTERM) == 0
    holds_the_room_alone(daemon, played)


def test_alsa_devices_that_lead_to_the_server_are_seen_through(pulse):
    pulse.prefer("source", "headphones.monitor")
    pulse.configure_alsa("""
        pcm.inner { type pulse device "room.monitor" }
        pcm.array { type asym capture.pcm "inner" }
        pcm.copied { type file slave.pcm "inner" file "/dev/null" }
    """)
    assert "4 channels at 16000 Hz" in run_rtstf("live", "--input", "array", "--check", env=pulse.env).stdout
    assert "ALSA's file plugin" in run_rtstf("live", "--input", "copied", env=pulse.env, code=1).stderr
    absent = pulse.env | {"PULSE_SOURCE": "absent"}
    assert "no source 'absent'" in run_rtstf("live", "--input", "pulse", env=absent, code=1).stderr


def test_unplugged_headphones_are_not_replaced_by_a_loudspeaker(server, live):
    with live("--input", "-", "--output", "default", "-n", 1, env=server.env, stdin=PIPE, record=False) as daemon:
        daemon.process.stdin.write(wav_bytes(noise(5))[:9000])
        daemon.process.stdin.flush()
        daemon.until_event("started")
        assert server.pactl("list", "short", "sink-inputs")
        server.unplug("headphones")
        daemon.until_event("device_lost", where="output")
        assert not server.pactl("list", "short", "sink-inputs")


@pytest.mark.parametrize("through", ["libpulse", "PortAudio"])
def test_low_latency_at_16_khz_is_within_50_ms_and_is_what_is_shown(through, pipewire, live, two_talkers):
    pipewire.play(np.tile(two_talkers.images[0], (12, 1)))
    both, env = pipewire.record_both(), pipewire.env | {"PULSE_SOURCE": "room.monitor"}
    if through == "PortAudio":  # as a card that is fixed at this rate
        pipewire.configure_alsa(f"pcm.!default {{ type pipewire rate {RATE} }}")
        env |= {"PULSE_SERVER": "unix:/dev/null"}
    options = ("--preset", "low-latency", "--input-channels", 4, "--output-rate", RATE)
    with live("--input", "default", "--output", "default", "-n", 1, *options, env=env) as daemon:
        daemon.record_more(4)
        room, headphones = both()[-2 * RATE :].T
    found = [find(room[at : at + 400], headphones[at : at + RATE // 4]) for at in range(0, RATE * 3 // 2, 400)]
    shown = daemon.events("started")[0]["output_latency_ms"]
    assert shown <= 50 or through == "libpulse"  # PipeWire grants that no period under 5.3 ms
    assert np.median([1000 * delay / RATE for delay, likeness in found if likeness > 0.8]) == pytest.approx(
        shown, abs=8
    )


def test_a_listener_is_never_moved_to_the_real_microphone(server, live, two_talkers):
    server.play(np.tile(two_talkers.mix, (12, 1)))
    with live("-n", 3, "--virtual-mics", env=server.env, folder="first") as first:
        first.until_event("started")
        mic, _ = server.record("rtstf_1"), server.record("rtstf_3")
        first.until(lambda: server.listened_to() == ["room.monitor", "rtstf_1", "rtstf_3"])
        if "PipeWire" in server.pactl("info"):  # where later versions hold 8,192 frames
            assert server.pactl("list", "short", "sources").count("1ch 96000Hz") == 3
        assert first.finish(signal.SIGTERM) == 0
    assert ours(server) == server.listened_to() == ["rtstf_1", "rtstf_3"]

    with live("-n", 2, "--rate", 44_100, "--virtual-mics", env=server.env) as daemon:  # fewer, and at another rate
        daemon.until_event("source_found", source=1)
        daemon.record_more(2)
        heard = mic()[-RATE * 3 // 2 :, 0]
        assert daemon.finish(signal.SIGINT) == 0
    assert ours(server) == server.listened_to() == ["rtstf_1", "rtstf_3"]
    assert carried(heard, soxr.resample(daemon.audio("source_1")[:, 0], 44_100, RATE)) > 0.7


@pytest.mark.parametrize(("rate", "output_rate"), [(16_000, 96_000), (44_100, 16_000), (44_100, 96_000)])
def test_the_microphones_resampler_is_clean_and_holds_nothing_back(rate, output_rate):
    resample, tone = Polyphase(rate, output_rate), np.sin(2 * np.pi * 3000 * np.arange(rate) / rate, dtype="f8")
    cuts = np.sort(np.random.default_rng(0).integers(0, rate, 200))
    out = np.concatenate([resample(block.astype("f4")) for block in np.split(tone, cuts)])
    expected = np.sin(2 * np.pi * 3000 * (np.arange(output_rate) / output_rate - 16 / min(rate, output_rate)))
    np.testing.assert_allclose(out[500:], expected[500:], atol=1e-3)
