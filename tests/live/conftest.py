"""Sound servers of the tests' own, and a daemon that listens to them."""

import io
import os
from contextlib import contextmanager

import numpy as np
import pytest
import soundfile

from rtstf.live.blocks import Timing
from rtstf.live.inputs import Captured
from tools.rigs import jack_server, pipewire_server, pulse_server
from tools.rigs.daemon import Daemon

RATE = 16_000


def need(missing):
    """Skip for want of something, except in CI, which has installed it all."""
    if missing:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(missing)


def noise(seconds, channels=4, rate=RATE):
    return np.random.default_rng(0).uniform(-0.2, 0.2, (round(seconds * rate), channels)).astype("f4")


def wav_bytes(audio, subtype="FLOAT", container="WAV", rate=RATE):
    file = io.BytesIO()
    soundfile.write(file, audio, rate, subtype, format=container)
    return file.getvalue()


@contextmanager
def as_standard_input(file):
    own = os.dup(0)
    os.dup2(file.fileno(), 0)
    try:
        yield
    finally:
        os.dup2(own, 0)
        os.close(own)


class Hurried:
    """A microphone that is not worth waiting for in a test: it delivers at once, and cannot be held up."""

    name, rate, channels, timing, can_wait = "test", RATE, 4, Timing(0, 0), False

    def __init__(self, audio, at_end=lambda: None):
        self.audio, self.at_end = audio, at_end

    def blocks(self):
        yield from (Captured(block, 0) for block in np.split(self.audio, 40))
        self.at_end()

    def close(self):
        pass


@pytest.fixture
def jack():
    need(jack_server.missing())
    with jack_server.JackServer(RATE) as server:
        yield server


@pytest.fixture
def pulse():
    need(pulse_server.missing())
    with pulse_server.PulseServer(RATE) as server:
        yield server


@pytest.fixture
def pipewire():
    need(pipewire_server.missing())
    with pipewire_server.PipeWireServer(RATE) as server:
        yield server


@pytest.fixture(params=["pulse", "pipewire"])
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def live(tmp_path):
    """Return a function that starts a daemon, for use in a `with`."""
    return lambda *arguments, folder="run", **options: Daemon(tmp_path / folder, *arguments, **options)
