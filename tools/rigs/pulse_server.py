"""A private PulseAudio server, whose null sinks stand for sound cards."""

import ctypes.util
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from tools.rigs.daemon import NO_SOUND, wait_for

QUAD = "front-left,front-right,rear-left,rear-right"


def missing() -> str | None:
    """Return what this machine lacks for the rig."""
    if not all(map(shutil.which, ("pulseaudio", "pactl", "parec", "pacat"))):
        return "needs PulseAudio (Debian: pulseaudio pulseaudio-utils)"
    if not ctypes.util.find_library("portaudio") or not any(Path("/usr").glob("lib*/**/libasound_module_pcm_pulse.so")):
        return "needs PortAudio and ALSA's PulseAudio plugin (Debian: libportaudio2 libasound2-plugins)"
    return None


class PulseServer:
    """Has the sink `room`, whose monitor is the default microphone, and the default sink `headphones`."""

    def __init__(self, rate: int = 16_000, output_rate: int = 44_100) -> None:
        self.rate, self.output_rate = rate, output_rate
        self.folder = Path(tempfile.mkdtemp(prefix="pulse "))  # short enough for a socket, and awkward on purpose
        self._socket = Path(tempfile.mkdtemp(), "native")
        homes = dict.fromkeys(("HOME", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME"), str(self.folder))
        cache = {"XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache"))}
        self.env = os.environ | NO_SOUND | homes | cache | {"PULSE_SERVER": f"unix:{self._socket}"}
        self._room = f"sink_name=room format=float32le rate={rate} channels=4 channel_map={QUAD} norewinds=1"
        self._helpers: list[subprocess.Popen] = []

    def __enter__(self) -> "PulseServer":
        self.start()
        return self

    def __exit__(self, *_) -> None:
        self.kill()
        for folder in (self.folder, self._socket.parent):
            shutil.rmtree(folder)

    def start(self) -> None:
        modules = [
            f"module-null-sink sink_name=headphones format=float32le rate={self.output_rate} channels=2 norewinds=1",
            f"module-null-sink {self._room}",
            f"module-native-protocol-unix socket={self._socket} auth-anonymous=1",
        ]
        command = ["pulseaudio", "-n", "--daemonize=no", "--exit-idle-time=-1", "--use-pid-file=no", "--disable-shm"]
        self._process = subprocess.Popen(
            command + [f"--load={module}" for module in modules],
            env=self.env | {"DBUS_SESSION_BUS_ADDRESS": "disabled:"},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        wait_for(lambda: self.pactl("info"), "the PulseAudio server")
        self.pactl("set-default-source", "room.monitor")
        self.pactl("set-default-sink", "headphones")

    def kill(self) -> None:
        for process in (self._process, *self._helpers):
            process.kill()
            process.wait()
        self._helpers = []

    def unplug_room(self) -> None:
        (module,) = (line for line in self.pactl("list", "short", "modules").splitlines() if "sink_name=room" in line)
        self.pactl("unload-module", module.split()[0])

    def plug_room(self) -> None:
        self.pactl("load-module", "module-null-sink", self._room)

    def pactl(self, *arguments: str) -> str:
        return subprocess.run(["pactl", *arguments], env=self.env, capture_output=True, text=True).stdout.strip()

    def sources(self) -> list[str]:
        return [line.split("\t")[1] for line in self.pactl("list", "short", "sources").splitlines()]

    def play(self, audio: np.ndarray) -> None:
        """Start playing four channels into the room."""
        path = self.folder / "room.raw"
        audio.astype("<f4").tofile(path)
        layout = ["--channels=4", f"--channel-map={QUAD}"]
        self._start(["pacat", "--device=room", f"--rate={self.rate}", *layout, str(path)])

    def record(self, source: str, channels: int = 1):
        """Start recording a source at the room's rate, and return a function that gives the audio so far."""
        path = self.folder / f"{len(self._helpers)}.raw"
        with path.open("wb") as file:
            self._start(["parec", f"--device={source}", f"--rate={self.rate}", f"--channels={channels}"], stdout=file)
        return lambda: np.fromfile(path, ("<f4", (channels,)))

    def _start(self, command: list[str], **options) -> None:
        command += ["--raw", "--format=float32le", "--latency-msec=50"]
        self._helpers.append(subprocess.Popen(command, env=self.env, stderr=subprocess.DEVNULL, **options))
