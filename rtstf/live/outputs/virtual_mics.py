"""`--virtual-mics`: each source as an input of PulseAudio or PipeWire, fed through a FIFO.

Removing a microphone would move its listeners to the default one, which hears the whole room. So one that is in use
is never removed: it stays, silent, and a later run takes it over.
"""

import os
import re
import shutil
import stat
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtstf.audio import pipes
from rtstf.audio.devices.pactl import listing, pactl
from rtstf.audio.files import writing
from rtstf.audio.resampling import Polyphase
from rtstf.errors import Error
from rtstf.live.blocks import LiveBlock, StreamInfo
from rtstf.live.status import Status

MODULE = "module-pipe-source"
RESIDUAL = "residual"
STALE_S = 0.08  # this much unread audio means that nobody listens, or that the listener's clock is slower than ours
KEEP_S = 0.04  # well under that, so that a slow clock costs a rare skip rather than a crackle
PIPEWIRE_RATE = 96_000  # from 0.3.80 on it holds 8,192 frames: 85 ms at this rate, and twice its longest cycle
CHECK_EVERY_S = 2.0  # for a sound server that has restarted, and so forgotten the microphones
CLOSE_WITHIN_S = 1.0
SAMPLE_BYTES = 4


def private_folder(name: str) -> Path:
    """Return this name's folder, the same in every run, because the server makes FIFOs that anyone can read."""
    folder = Path(os.environ.get("XDG_RUNTIME_DIR") or tempfile.gettempdir(), f"rtstf-{os.geteuid()}-{name}")
    with writing(folder):
        folder.mkdir(0o700, exist_ok=True)
        found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & 0o077:
        raise Error(f"{folder} is not a private folder of this user: remove it, or set XDG_RUNTIME_DIR")
    return folder


def _quoted(text: object) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", str(text)) + '"'


def _is_in_use(name: str) -> bool:
    """Whether a program listens to a microphone, or would by default."""
    if pactl("get-default-source") == name:
        return True
    indices = {row[0] for row in listing("sources") if row[1:2] == [name]}
    return any(indices.intersection(row[1:2]) for row in listing("source-outputs"))


class _Loaded(NamedTuple):
    """A microphone that the server has."""

    module: str
    source: str  # its number, or "residual"
    file: str  # quoted
    rate: int


class _Fifo:
    """The way into one microphone."""

    def __init__(self, path: Path, rate: int, output_rate: int) -> None:
        self._resample = Polyphase(rate, output_rate) if output_rate != rate else None
        self._stale, self._keep = (SAMPLE_BYTES * round(seconds * output_rate) for seconds in (STALE_S, KEEP_S))
        self.descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK)
        pipes.enlarge(self.descriptor)  # the usual size is only 85 ms at 192 kHz

    def write(self, voice: NDArray[np.float32]) -> int:
        """Return how many frames found no room."""
        data, written = (self._resample(voice) if self._resample else voice).tobytes(), 0
        if (unread := pipes.unread(self.descriptor) or 0) > self._stale:
            with suppress(BlockingIOError):  # the server took it first
                os.read(self.descriptor, unread - self._keep)
        with suppress(BlockingIOError):
            written = os.write(self.descriptor, data)
        return round(len(voice) * (1 - written / len(data))) if data else 0


class VirtualMics:
    where = "virtual-mics"

    def __init__(self, stream: StreamInfo, name: str, status: Status) -> None:
        self._stream, self._name, self._status = stream, name, status
        on_pipewire = "PipeWire" in pactl("info")
        self._rate = stream.rate * max(1, round(PIPEWIRE_RATE / stream.rate) if on_pipewire else 1)
        self._folder = private_folder(name)
        self._claim = os.open(self._folder, os.O_RDONLY)
        if not pipes.try_lock(self._claim):
            os.close(self._claim)
            raise Error(f"another run has the microphones '{name}': choose a --virtual-mic-name")
        self._fifos: list[_Fifo] = []
        self._lock = threading.Lock()
        self._closed = threading.Event()
        try:
            self._publish()
        except Error:
            self._withdraw()
            raise
        self._keeper = threading.Thread(target=self._keep, name=self.where, daemon=True)
        self._keeper.start()

    def write(self, block: LiveBlock) -> None:
        if block.frames:
            with self._lock:
                lost = [fifo.write(voice) for fifo, voice in zip(self._fifos, block.audio.T, strict=False)]
            self._status.drop(self.where, max(lost, default=block.frames))

    def close(self) -> None:
        self._closed.set()
        self._keeper.join(CLOSE_WITHIN_S)

    def _keep(self) -> None:
        try:
            while not self._closed.wait(CHECK_EVERY_S):
                had, fault = bool(self._fifos), None
                try:
                    self._publish()
                except Error as error:
                    fault = str(error)
                    self._use([])
                if had != bool(self._fifos):
                    self._status.device_changed(self.where, self._name, not had, fault)
        except Exception as error:
            self._status.fail(self.where, error)
        finally:
            self._withdraw()

    def _publish(self) -> None:
        """Take over what an earlier run left, and load what the server lacks."""
        names = [*map(str, range(1, self._stream.sources + 1)), *[RESIDUAL] * self._stream.residual]
        paths = {source: self._folder / source for source in names}
        rates: dict[str, int] = {}
        for loaded in self._loaded():
            path = paths.get(loaded.source)
            reachable = path and loaded.file == _quoted(path) and path.is_fifo()
            if (reachable and loaded.rate == self._rate) or not self._remove(loaded):
                if path and not reachable:
                    raise Error(
                        f"{self._name}_{loaded.source} is in use, and its pipe is not in {self._folder}: "
                        "close the program that listens to it, or choose a --virtual-mic-name"
                    )
                rates[loaded.source] = loaded.rate
        with writing(self._folder):
            if lacking := [path for source, path in paths.items() if source not in rates]:
                self._load(lacking)
            if lacking or not self._fifos:
                rate = self._stream.rate
                self._use([_Fifo(path, rate, rates.get(source, self._rate)) for source, path in paths.items()])

    def _load(self, paths: list[Path]) -> None:
        default = pactl("get-default-source")
        for path in paths:
            path.unlink(missing_ok=True)
            shown = RESIDUAL if path.name == RESIDUAL else f"talker_{path.name}"
            properties = f"device.description={self._name}_{shown} priority.session=0"
            pactl(
                "load-module",
                MODULE,
                f"source_name={self._name}_{path.name} file={_quoted(path)} format=float32le rate={self._rate} "
                f"channels=1 channel_map=mono source_properties={_quoted(properties)}",
            )
        if pactl("get-default-source") != default:  # or other programs would move to a talker
            with suppress(Error):  # there was none before
                pactl("set-default-source", default)

    def _loaded(self) -> list[_Loaded]:
        ours = re.compile(
            rf"source_name={re.escape(self._name)}_(\d+|{RESIDUAL}) file=(.*) format=float32le rate=(\d+) "
        )
        found = ((row[0], ours.match(row[2])) for row in listing("modules") if row[1:2] == [MODULE])
        return [_Loaded(module, match[1], match[2], int(match[3])) for module, match in found if match]

    def _remove(self, loaded: _Loaded) -> bool:
        """Unload a microphone, unless it is in use. Return whether it went."""
        if _is_in_use(f"{self._name}_{loaded.source}"):
            return False
        pactl("unload-module", loaded.module)
        return True

    def _use(self, fifos: list[_Fifo]) -> None:
        with self._lock:
            old, self._fifos = self._fifos, fifos
        for fifo in old:
            os.close(fifo.descriptor)

    def _withdraw(self) -> None:
        self._use([])
        with suppress(Error):  # a server that does not answer may still need the FIFOs
            if not [loaded for loaded in self._loaded() if not self._remove(loaded)]:
                shutil.rmtree(self._folder, ignore_errors=True)
        os.close(self._claim)
