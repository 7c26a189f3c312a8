"""A private JACK server, with microphones and speakers that PortAudio sees as devices."""

import ctypes
import ctypes.util
import fcntl
import importlib.util
import os
import secrets
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from tools.rigs.daemon import NO_SOUND, wait_for

SHARED_MEMORY = Path("/dev/shm")


def missing() -> str | None:
    """Return what this machine lacks for the rig."""
    if not shutil.which("jackd") or not SHARED_MEMORY.is_dir():
        return "needs jackd (Debian: jackd2) on Linux"
    if not ctypes.util.find_library("portaudio"):
        return "needs PortAudio (Debian: libportaudio2)"
    return None if importlib.util.find_spec("jack") else "needs the JACK-Client package"


@contextmanager
def _alone():
    """All of a user's JACK servers share one registry, which two must not change at once."""
    lock = os.open(SHARED_MEMORY, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
    finally:
        os.close(lock)


class JackServer:
    """With `patient`, the server waits for a late client, so that a busy machine delays audio but cannot damage it."""

    def __init__(self, rate: int = 16_000, block: int = 256, *, patient: bool = True) -> None:
        self.name, self.rate, self.block = f"rtstf-{secrets.token_hex(4)}", rate, block
        self.env = os.environ | NO_SOUND | {"JACK_DEFAULT_SERVER": self.name, "JACK_NO_AUDIO_RESERVATION": "1"}
        self._timing = ["--sync", "--timeout", "300"] if patient else []
        self._clients = []
        # libjack logs from threads that it later cancels, so the handler must not be Python's.
        library, harmless = ctypes.CDLL(ctypes.util.find_library("jack")), ctypes.CDLL(None).atoi
        library.jack_set_error_function(harmless)
        library.jack_set_info_function(harmless)

    def __enter__(self) -> "JackServer":
        self.start()
        return self

    def __exit__(self, *_) -> None:
        if self._process.poll() is not None:
            self.start()  # a killed server keeps its place in the registry until one of its name exits cleanly
        self._close_clients()
        with _alone():
            self._process.terminate()
            self._process.wait()
        for semaphore in SHARED_MEMORY.glob(f"jack_sem.*_{self.name}_*"):
            semaphore.unlink(missing_ok=True)

    def start(self) -> None:
        server = ["jackd", "--name", self.name, "--no-realtime", "--port-max", "64", *self._timing]
        driver = ["-d", "dummy", "--rate", str(self.rate), "--period", str(self.block)]
        with _alone():
            self._process = subprocess.Popen(
                server + driver, env=self.env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            )
            wait_for(self._answers, "the JACK server")

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        time.sleep(0.2)  # for callbacks under way: closing a client cancels its thread, GIL and all
        self._close_clients()

    def microphone(self, name: str, audio: np.ndarray) -> None:
        """Add a device that plays `(frames, channels)` in a loop: frame n of the server's clock is `audio[n]`."""
        client = self._client(name)
        ports = [client.outports.register(f"out_{channel + 1}") for channel in range(audio.shape[1])]
        rows = np.ascontiguousarray(np.concatenate([audio, audio[: self.block]]).T, np.float32)

        @client.set_process_callback
        def _(frames: int) -> None:
            start = client.last_frame_time % len(audio)
            for port, row in zip(ports, rows, strict=True):
                port.get_array()[:] = row[start : start + frames]

        client.activate()

    def speaker(self, name: str, channels: int, seconds: float = 120) -> np.ndarray:
        """Add a device, and return the `(frames, channels)` array that it fills, by the server's clock."""
        client = self._client(name)
        ports = [client.inports.register(f"in_{channel + 1}") for channel in range(channels)]
        rows = np.zeros((channels, round(seconds * self.rate)), np.float32)

        @client.set_process_callback
        def _(frames: int) -> None:
            if (start := client.last_frame_time) + frames <= rows.shape[1]:
                for port, row in zip(ports, rows, strict=True):
                    row[start : start + frames] = port.get_array()

        client.activate()
        return rows.T

    def unplug(self, name: str) -> None:
        (client,) = (client for client in self._clients if client.name == name)
        self._clients.remove(client)
        client.deactivate()
        client.close()

    def _open(self, name: str):
        import jack

        return jack.Client(name, use_exact_name=True, no_start_server=True, servername=self.name)

    def _client(self, name: str):
        with _alone():
            self._clients.append(self._open(name))
        return self._clients[-1]

    def _answers(self) -> bool:
        import jack

        try:
            self._open("knock").close()
        except jack.JackOpenError:
            return False
        return True

    def _close_clients(self) -> None:
        while self._clients:
            client = self._clients.pop()
            client.deactivate()
            client.close()
