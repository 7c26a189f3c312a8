"""Sound servers of the tests' own, and a daemon that listens to them."""

import io
import os

import numpy as np
import pytest
import soundfile

from tools.rigs import jack_server, pulse_server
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
def live(tmp_path):
    """Return a function that starts a daemon, for use in a `with`."""
    return lambda *arguments, folder="run", **options: Daemon(tmp_path / folder, *arguments, **options)
