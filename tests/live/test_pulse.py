"""The installed command on a real PulseAudio server."""

import signal
import stat

import numpy as np

from tests.conftest import run_rtstf
from tests.live.conftest import RATE
from tools.rigs.daemon import find

MICS = ["rtstf_1", "rtstf_2"]


def carried(heard, voice):
    """Return the share of the loud tenths of a second in `heard` that are from `voice`."""
    pieces = heard[: len(heard) // 1600 * 1600].reshape(-1, 1600)
    return np.mean([find(piece, voice)[1] > 0.9 for piece in pieces if piece.std() > 0.3 * heard.std()])


def modules(pulse):
    return [line.split("\t")[0] for line in pulse.pactl("list", "short", "modules").splitlines()]


def ours(pulse):
    return sorted(name for name in pulse.sources() if name.startswith("rtstf"))


def test_the_default_microphone_reaches_virtual_ones_and_a_speaker_at_another_rate(pulse, live, two_talkers):
    pulse.play(np.tile(two_talkers.mix, (12, 1)))
    output = ("--output", "pulse", "--buffer-ms", 100)
    with live("-n", 2, "--virtual-mics", *output, env=pulse.env) as daemon:
        started = daemon.until_event("started")
        assert (started["channels"], started["rate"]) == (4, RATE)
        assert ours(pulse) == MICS
        assert pulse.pactl("get-default-source") == "room.monitor"
        assert f"{pulse.output_rate}Hz" in pulse.pactl("list", "short", "sink-inputs")
        (folder,) = pulse.folder.glob("rtstf-*")
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
        daemon.record_more(2)
        mics, speaker = [pulse.record(name) for name in MICS], pulse.record("headphones.monitor", 2)
        joined = daemon.seconds_recorded()
        daemon.record_more(2.5)
        heard, played = [mic()[:, 0] for mic in mics], speaker()
        assert daemon.finish(signal.SIGINT) == 0
    assert not ours(pulse)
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
        assert daemon.finish(signal.SIGTERM) == 0
    assert carried(heard, daemon.audio("source_1")[-4 * RATE :, 0]) > 0.8
    assert not daemon.events("source_lost")
    assert not ours(pulse)


def test_an_unplugged_microphone_is_waited_for_and_no_other_takes_its_place(pulse, live, two_talkers):
    pulse.play(mix := np.tile(two_talkers.mix, (12, 1)))
    with live("-n", 1, env=pulse.env) as daemon:
        daemon.record_more(1)
        pulse.unplug_room()
        assert pulse.pactl("get-default-source") == "headphones.monitor"
        daemon.until_event("device_lost", where="input")
        daemon.record_more(2)
        assert not daemon.events("device_restored")
        pulse.plug_room()
        pulse.pactl("set-default-source", "headphones.monitor")
        pulse.play(mix)
        daemon.until_event("device_restored", where="input")
        daemon.record_more(1.5)
        assert daemon.finish(signal.SIGTERM) == 0
    assert find(daemon.audio()[-RATE // 2 :, 2], mix[: 20 * RATE, 2])[1] > 0.99
