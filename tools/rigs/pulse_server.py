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
        self.env |= dict.fromkeys(("DBUS_SESSION_BUS_ADDRESS", "DBUS_SYSTEM_BUS_ADDRESS"), "disabled:")
        self.alsa = ""
        self._headphones = f"sink_name=headphones format=float32le rate={output_rate} channels=2 norewinds=1"
        self._room = f"sink_name=room format=float32le rate={rate} channels=4 channel_map={QUAD} norewinds=1"
        self._processes: list[subprocess.Popen] = []

    def __enter__(self) -> "PulseServer":
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_) -> None:
        self.kill()
        for folder in (self.folder, self._socket.parent):
            shutil.rmtree(folder)

    def start(self) -> None:
        modules = [
            f"module-null-sink {self._headphones}",
            f"module-null-sink {self._room}",
            f"module-native-protocol-unix socket={self._socket} auth-anonymous=1",
        ]
        command = ["pulseaudio", "-n", "--daemonize=no", "--exit-idle-time=-1", "--use-pid-file=no", "--disable-shm"]
        self._serve(command + [f"--load={module}" for module in modules])
        wait_for(lambda: self.pactl("info"), "the PulseAudio server")
        self.prefer("source", "room.monitor")
        self.prefer("sink", "headphones")

    def kill(self) -> None:
        while self._processes:
            process = self._processes.pop()
            process.kill()
            process.wait()

    def configure_alsa(self, text: str) -> None:
        """Define more ALSA devices, as a user's .asoundrc does."""
        (self.folder / ".asoundrc").write_text(self.alsa + text)

    def prefer(self, kind: str, name: str) -> None:
        """Make a source or a sink the default."""
        wait_for(lambda: self.pactl(f"set-default-{kind}", name) or self.pactl(f"get-default-{kind}") == name, name)

    def unplug(self, sink: str) -> None:
        modules = self.pactl("list", "short", "modules").splitlines()
        (module,) = (line for line in modules if f"sink_name={sink} " in line)
        self.pactl("unload-module", module.split()[0])

    def plug_room(self) -> None:
        self.pactl("load-module", "module-null-sink", self._room)

    def pactl(self, *arguments: str) -> str:
        return self._run(["pactl", *arguments])

    def listened_to(self) -> list[str]:
        """Return the source of each stream that records."""
        names = dict(line.split("\t")[:2] for line in self.pactl("list", "short", "sources").splitlines())
        streams = self.pactl("list", "short", "source-outputs").splitlines()
        return sorted(names.get(line.split("\t")[1], "") for line in streams)

    def sources(self) -> list[str]:
        return [line.split("\t")[1] for line in self.pactl("list", "short", "sources").splitlines()]

    def play(self, audio: np.ndarray, sink: str = "room") -> None:
        """Start playing four channels into the room, or two into the headphones."""
        path = self.folder / f"{len(self._processes)}.raw"
        audio.astype("<f4").tofile(path)
        width = audio.shape[1]
        layout = [f"--channels={width}", f"--channel-map={','.join(QUAD.split(',')[:width])}"]
        self._start(["pacat", f"--device={sink}", f"--rate={self.rate}", *layout, str(path)])

    def record(self, source: str, channels: int = 1):
        """Start recording a source at the room's rate, and return a function that gives the audio so far."""
        path = self.folder / f"{len(self._processes)}.raw"
        with path.open("wb") as file:
            self._start(["parec", f"--device={source}", f"--rate={self.rate}", f"--channels={channels}"], stdout=file)
        return lambda: np.fromfile(path, ("<f4", (channels,)))

    def stop_recording(self) -> None:
        for process in self._processes:
            if process.args[0] == "parec":
                process.kill()
        wait_for(lambda: "parec" not in self.pactl("list", "short", "clients"), "the listeners to leave")

    def _start(self, command: list[str], **options) -> None:
        command += ["--raw", "--format=float32le", "--latency-msec=50"]
        self._serve(command, **options)

    def _serve(self, command: list[str], stdout=subprocess.DEVNULL) -> None:
        self._processes.append(subprocess.Popen(command, env=self.env, stdout=stdout, stderr=subprocess.DEVNULL))

    def _run(self, command: list[str]) -> str:
        return subprocess.run(command, env=self.env, capture_output=True, text=True).stdout.strip()
