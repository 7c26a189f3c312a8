"""`--virtual-mics`: each source as an input of PulseAudio or PipeWire, fed through a FIFO."""

import fcntl
import os
import re
import shutil
import stat
import struct
import tempfile
import termios
import threading
from contextlib import suppress
from pathlib import Path

from rtstf.audio.devices.pactl import listing, pactl
from rtstf.audio.files import writing
from rtstf.errors import Error
from rtstf.live.blocks import LiveBlock
from rtstf.live.inputs import enlarge
from rtstf.live.loop import LiveLoop

MODULE = "module-pipe-source"
WHERE = "virtual-mics"
STALE_S = 0.08  # this much unread audio means that nobody listens, or that the listener's clock is slower than ours
KEEP_S = 0.04  # well under that, so that a slow clock costs a rare skip rather than a crackle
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


class VirtualMics:
    def __init__(self, pipeline: LiveLoop) -> None:
        self._status, self._rate, self._count = pipeline.status, pipeline.rate, pipeline.columns
        self._name = pipeline.settings.live.virtual_mic_name
        pactl("info")
        self._folder = private_folder(self._name)
        self._claim = os.open(self._folder, os.O_RDONLY)
        try:
            fcntl.flock(self._claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(self._claim)
            raise Error(f"another run has the microphones '{self._name}': choose a --virtual-mic-name") from None
        self._fifos: list[int] = []
        self._lock = threading.Lock()
        self._closed = threading.Event()
        try:
            self._publish()
        except Error:
            self._withdraw()
            raise
        self._keeper = threading.Thread(target=self._keep, name=WHERE, daemon=True)
        self._keeper.start()

    def write(self, block: LiveBlock) -> None:
        if not block.frames:
            return
        stale, keep = (SAMPLE_BYTES * round(seconds * self._rate) for seconds in (STALE_S, KEEP_S))
        with self._lock:
            written = block.frames * SAMPLE_BYTES if self._fifos else 0
            for fifo, voice in zip(self._fifos, block.audio.T, strict=False):
                (unread,) = struct.unpack("i", fcntl.ioctl(fifo, termios.FIONREAD, bytes(4)))
                if unread > stale:
                    with suppress(BlockingIOError):  # the server took it first
                        os.read(fifo, unread - keep)
                try:
                    written = min(written, os.write(fifo, voice.tobytes()))
                except BlockingIOError:
                    written = 0
        self._status.drop(WHERE, block.frames - written // SAMPLE_BYTES)

    def close(self) -> None:
        self._closed.set()
        self._keeper.join(CLOSE_WITHIN_S)

    def _keep(self) -> None:
        while not self._closed.wait(CHECK_EVERY_S):
            had = bool(self._fifos)
            try:
                self._publish()
            except Error:
                self._use([])
            if had != bool(self._fifos):
                self._status.device_changed(WHERE, self._name, not had)
        self._withdraw()

    def _publish(self) -> None:
        """Load what the server lacks. What a killed run left is kept if it fits, so that its listeners stay on."""
        paths = [self._folder / str(source) for source in range(1, self._count + 1)]
        wanted = {self._arguments(path): path for path in paths}
        for module, arguments in self._loaded():
            if arguments in wanted and wanted[arguments].is_fifo():
                del wanted[arguments]
            else:
                pactl("unload-module", module)
        with writing(self._folder):
            if wanted:
                self._load(wanted)
            if wanted or not self._fifos:
                self._use([os.open(path, os.O_RDWR | os.O_NONBLOCK) for path in paths])
                for fifo in self._fifos:
                    enlarge(fifo)  # the usual size is only 85 ms at 192 kHz

    def _load(self, wanted: dict[str, Path]) -> None:
        default = pactl("get-default-source")
        for arguments, path in wanted.items():
            path.unlink(missing_ok=True)
            pactl("load-module", MODULE, arguments)
        if pactl("get-default-source") != default:  # or other programs, and our own input, would move to a talker
            with suppress(Error):  # there was none before
                pactl("set-default-source", default)

    def _arguments(self, path: Path) -> str:
        properties = f"device.description={self._name}_talker_{path.name} priority.session=0"
        return (
            f"source_name={self._name}_{path.name} file={_quoted(path)} format=float32le rate={self._rate} "
            f"channels=1 channel_map=mono source_properties={_quoted(properties)}"
        )

    def _loaded(self) -> list[tuple[str, str]]:
        """Return the index and the arguments of each module that has one of our names."""
        ours = re.compile(rf"source_name={re.escape(self._name)}_\d file=")
        return [(row[0], row[2]) for row in listing("modules") if row[1:2] == [MODULE] and ours.match(row[2])]

    def _use(self, fifos: list[int]) -> None:
        with self._lock:
            old, self._fifos = self._fifos, fifos
        for fifo in old:
            os.close(fifo)

    def _withdraw(self) -> None:
        self._use([])
        with suppress(Error):  # a server that is gone has nothing to unload
            for module, _ in self._loaded():
                pactl("unload-module", module)
        shutil.rmtree(self._folder, ignore_errors=True)
        os.close(self._claim)
