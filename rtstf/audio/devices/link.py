"""The daemon's end of a sound device: a child process that holds PortAudio, replaced whenever the device is lost.

PortAudio cannot outlive its sound server or see a device that was plugged in later, and its callback needs a GIL
that nothing else holds for long. A process of its own gives all three.
"""

import os
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from msgspec import Struct, json, structs

from rtstf.audio.devices.alsa import Route
from rtstf.audio.devices.choice import Direction
from rtstf.audio.devices.packets import Inbox, Packet
from rtstf.errors import Error

LOST_AFTER_S = 1.5  # without a packet: a dead JACK server gives no other sign
OPEN_WITHIN_S = 10.0  # for a new process to open its device, and again to get the first block
RETRY_S = 1.0  # between attempts, each of which costs a fifth of a second of CPU
EXIT_WITHIN_S = 0.5  # after this a process that was told to end stops waiting for PortAudio
TICK_S = 0.2  # the most that one call adds to a silence: a stall of our own is not the device's
MAX_UNSENT_BYTES = 1 << 20
OWN_WORDS = "rtstf: "  # starts a process's last line if that is a message for the user


class Opened(Struct, frozen=True, kw_only=True):
    """A process's first packet."""

    name: str
    channels: int
    rate: int
    on_jack: bool  # whose devices all share one clock
    block_s: float
    jitter: float  # seconds by which its callbacks may come early or late
    latency: float  # seconds that an output holds before it plays
    others: tuple[str, ...]  # the devices beside it
    route: Route | None  # to the sound server's own device, where `name` only leads there


class Request(Struct, frozen=True, kw_only=True):
    """What to open. None leaves the choice to the device."""

    direction: Direction
    query: str | None
    channels: int | None = None
    rate: int | None = None
    engine_latency: float = 1  # seconds; a short one is not to be spoilt by long blocks and buffers
    fewest_channels: int = 2  # where a device takes any number, and nothing tells how many it has
    source_rate: int = 0  # of the audio to play
    source_channels: int = 0
    source_on_jack: bool = False
    slack: float = 0  # seconds of extra delay in playing
    before: Opened | None = None  # when opening again: what was open, which overrules the rest


class _Process:
    """Runs process.py. A byte on its stdin starts the stream, and the end of its stdin ends it."""

    def __init__(self, request: Request) -> None:
        self.connection, theirs = socket.socketpair()
        self.connection.setblocking(False)  # macOS ignores MSG_DONTWAIT in sending
        self.inbox = Inbox(self.connection)
        self.opened: Opened | None = None
        with theirs:
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-m", "rtstf.audio.devices.process", str(theirs.fileno()), json.encode(request)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                bufsize=0,
            )
        assert self._child.stdin and self._child.stderr
        self._lifeline, self._errors = self._child.stdin, self._child.stderr
        os.set_blocking(self._errors.fileno(), False)

    def receive(self, timeout: float) -> list[Packet]:
        if timeout:
            select.select([self.connection], [], [], timeout)
        packets = self.inbox.take()
        if packets and self.opened is None:
            self.opened = json.decode(packets.pop(0).payload, type=Opened)
        return packets

    def start(self) -> None:
        with suppress(BrokenPipeError):
            self._lifeline.write(b"\n")

    def dismiss(self) -> None:
        self._lifeline.close()

    def wait(self, seconds: float) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(seconds)

    def fault(self) -> str | None:
        """Return the cause of its failure, if it has shown one."""
        lines = (self._errors.read() or b"").decode(errors="replace").strip().splitlines()
        if (code := self._child.poll()) and code < 0:
            lines.append(signal.strsignal(-code) or f"signal {-code}")
        if lines and not lines[-1].startswith(OWN_WORDS):
            return f"the device's process failed ({lines[-1]}): check the driver, PortAudio and the installation"
        return lines[-1].removeprefix(OWN_WORDS) if lines else None

    def end(self, within: float) -> None:
        for channel in (self._lifeline, self.connection, self._errors):
            channel.close()
        self.wait(within)
        self._child.kill()
        self.wait(EXIT_WITHIN_S)  # no longer: a driver may hold even a killed process


class DeviceLink:
    """An open device. `changed(False, fault)` is called when it is lost, and `changed(True, None)` when it is back."""

    def __init__(self, request: Request, changed: Callable[[bool, str | None], None]) -> None:
        self._changed = changed
        try:
            process = _Process(request)
        except OSError as error:
            raise Error(f"cannot start the device's process ({error.strerror}): free memory or processes") from error
        deadline = time.monotonic() + OPEN_WITHIN_S
        while process.opened is None and not process.inbox.ended and time.monotonic() < deadline:
            process.receive(TICK_S)
        if process.opened is None:
            process.wait(EXIT_WITHIN_S)
            fault = process.fault()
            process.end(EXIT_WITHIN_S)
            raise Error(fault or f"the {request.direction} device does not answer: check its sound server and cable")
        self.device = process.opened
        self.lost = False
        self.fault: str | None = None  # why it was last lost, if that is known
        self._process: _Process | None = process  # None while a thread replaces it
        self._replacing: threading.Thread | None = None
        self._request = structs.replace(request, before=self.device)
        self._flowing, self._closed = False, threading.Event()
        self._silence, self._checked = 0.0, time.monotonic()
        self._unsent = bytearray()

    def start(self) -> None:
        if self._process:
            self._process.start()

    def receive(self, timeout: float = 0) -> list[Packet]:
        """Return the packets that have come, waiting up to `timeout` for the first. Call it often: it sees a loss."""
        if (process := self._process) is None:
            time.sleep(timeout)
            return []
        packets, now = process.receive(timeout), time.monotonic()
        self._silence = 0 if packets else self._silence + min(now - self._checked, TICK_S)
        self._checked = now
        if packets:
            self._flowing = True
            if self.lost:
                self.lost = False
                self._changed(True, None)
        elif process.inbox.ended or self._silence > (LOST_AFTER_S if self._flowing else OPEN_WITHIN_S):
            self._lose(process)
        return packets

    def send(self, packet: Packet) -> bool:
        """Pass a packet on without waiting. Return whether there was a device, and room, for it."""
        if self.lost or self._process is None:
            return False
        if room := len(self._unsent) < MAX_UNSENT_BYTES:
            self._unsent += packet.encode()
        with suppress(BlockingIOError, ConnectionError):
            del self._unsent[: self._process.connection.send(self._unsent)]
        return room

    def drain(self, within: float) -> Iterator[Packet]:
        """Stop the stream, and yield the packets that were still on their way."""
        if self._flowing and (process := self._process):
            process.dismiss()
            deadline = time.monotonic() + within
            while not process.inbox.ended and time.monotonic() < deadline:
                yield from process.receive(TICK_S)

    def close(self) -> None:
        self._closed.set()
        if self._replacing:
            self._replacing.join()
        if self._process:  # killing a client that still runs would stall a JACK server for all its other clients
            self._process.end(EXIT_WITHIN_S)

    def _lose(self, process: _Process) -> None:
        if not self.lost:
            self.lost, self.fault = True, process.fault()
            self._changed(False, self.fault)
        self._process, self._flowing, self._silence = None, False, 0
        self._unsent.clear()
        self._replacing = threading.Thread(target=self._replace, args=[process], name="device", daemon=True)
        self._replacing.start()

    def _replace(self, old: _Process) -> None:
        """End one process and start the next, either of which may take too long for the audio loop."""
        old.end(EXIT_WITHIN_S)
        while not self._closed.wait(RETRY_S):
            with suppress(OSError):  # out of memory or processes: there is always the next attempt
                new = _Process(self._request)
                new.start()
                self._process = new
                return
