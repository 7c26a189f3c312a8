"""Clients on real sockets."""

import io
import json
import os
import signal
import socket
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from subprocess import PIPE

import numpy as np
import pytest
import soundfile

from rtstf import Error
from rtstf.audio.sockets import LOOPBACK, Address, ListeningSocket
from tests.live.conftest import RATE
from tools.rigs.daemon import PATIENCE_S


def connect(address):
    host, _, port = address.rpartition(":")
    client = socket.socket(socket.AF_INET if host else socket.AF_UNIX)
    client.settimeout(PATIENCE_S)
    client.connect((host, int(port)) if host else address)
    return client


def read_all(client):
    with client, client.makefile("rb") as stream:
        return stream.read()


@pytest.fixture
def socket_path(tmp_path_factory):
    return tmp_path_factory.mktemp("s") / "a b"  # a path of over 107 bytes cannot be bound


def test_stalled_listeners_interrupt_nobody(jack, live, two_talkers, socket_path):
    jack.microphone("array", two_talkers.mix)
    serving = ("--serve", socket_path, "--serve-events", 0, "--format", "f32le", "--output", "-")
    with (
        live("--input", "array", "-n", 2, *serving, env=jack.env, stdout=PIPE) as daemon,
        ThreadPoolExecutor(3) as pool,
    ):
        daemon.until_event("source_found")
        daemon.record_more(0.2)
        assert stat.S_IMODE(socket_path.stat().st_mode) == 0o600
        address = daemon.until_event("listening", where="events")["address"]
        assert address.startswith(LOOPBACK)
        audio = pool.submit(read_all, connect(str(socket_path)))
        watchers = [pool.submit(read_all, connect(address)) for _ in range(2)]
        with connect(str(socket_path)):
            connect(str(socket_path)).close()
            daemon.until_event("client_left", where="audio-client 3")
            daemon.until_event("dropout", where="audio-client 2")
            daemon.until_event("dropout", where="output")  # nobody reads standard output either
            assert daemon.finish(signal.SIGTERM) == 0
        piped = len(daemon.process.stdout.read()) // 8
    assert not socket_path.exists()

    stopped = daemon.events()[-1]
    assert stopped["dropped"].keys() == {"audio-client", "output"}
    assert 0 <= piped + stopped["dropped"]["output"] - stopped["frames"] < jack.block
    voices = np.hstack([daemon.audio("source_1"), daemon.audio("source_2")])
    assert len(voices) == stopped["frames"]
    served, rate = soundfile.read(io.BytesIO(audio.result()), dtype="float32")
    joined = daemon.events("client_connected", where="audio-client 1")[0]["time"]
    assert rate == RATE
    np.testing.assert_array_equal(served, voices[round(joined * RATE) :])
    for watcher in watchers:
        told = [json.loads(line) for line in watcher.result().splitlines()]
        assert [event["event"] for event in told[:2]] == ["started", "source_found"]
        assert told[1]["talker"] == told[1]["source"]
        assert told[-5:] == daemon.events()[-5:]


def test_a_fast_pipe_waits_for_a_client_that_reads(live, two_talkers):
    raw = ("--input", "-", "--rate", RATE, "--input-channels", 4, "--format", "f32le")
    with live(*raw, "-n", 2, "--serve", 0, record=False, stdin=PIPE) as daemon, ThreadPoolExecutor(1) as pool:
        daemon.process.stdin.write(bytes(16))
        daemon.process.stdin.flush()
        audio = pool.submit(read_all, connect(daemon.until_event("listening")["address"]))
        daemon.until_event("client_connected")
        daemon.process.communicate(np.tile(two_talkers.mix, (4, 1)).tobytes())
    assert soundfile.info(io.BytesIO(audio.result())).frames == 40 * RATE + 1
    assert daemon.events()[-1]["dropped"] == {}


@pytest.mark.parametrize(("address", "admitted"), [("0", False), (f"{LOOPBACK}:0", True)])
def test_a_bare_port_is_for_its_own_user(address, admitted):
    with closing(ListeningSocket(Address.parse(address))) as listener:
        user = os.geteuid()

        def admits(client):
            with client, listener.socket.accept()[0] as connection:
                return listener.admits(connection)

        assert admits(connect(str(listener.address)))
        with pytest.MonkeyPatch.context() as patch:
            if user == 0:  # a socket belongs to whoever made it
                os.seteuid(65534)
                try:
                    client = connect(str(listener.address))
                finally:
                    os.seteuid(0)
            else:
                client = connect(str(listener.address))
                patch.setattr(os, "geteuid", lambda: user + 1)
            assert admits(client) == admitted


def test_only_a_dead_socket_is_replaced(socket_path):
    address = Address.parse(str(socket_path))
    first = ListeningSocket(address)
    with pytest.raises(Error, match="already in use"):
        ListeningSocket(address)
    first.socket.close()  # as a kill leaves it
    ListeningSocket(address).close()
    socket_path.write_text("notes")
    with pytest.raises(Error, match="cannot listen"):
        ListeningSocket(address)
    assert socket_path.read_text() == "notes"
