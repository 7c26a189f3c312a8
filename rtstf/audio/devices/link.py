"""The daemon's end of a sound device: a child process that holds PortAudio, replaced whenever the device is lost.

PortAudio cannot outlive its sound server or see a device that was plugged in later, and its callback needs a GIL
that nothing else holds for long. A process of its own gives all three.
"""

import select
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from msgspec import Struct, json, structs

from rtstf.audio.devices.choice import Direction
from rtstf.audio.devices.packets import Inbox, Packet
from rtstf.errors import Error

LOST_AFTER_S = 1.5  # without a packet: a dead JACK server gives no other sign
OPEN_WITHIN_S = 10.0  # for a new process to open its device, and again to get the first block
RETRY_S = 1.0  # between attempts, each of which costs a fifth of a second of CPU
EXIT_WITHIN_S = 0.5  # after this a process that was told to end stops waiting for PortAudio
TICK_S = 0.2  # the most that one call adds to a silence: a stall of our own is not the device's
MAX_UNSENT_BYTES = 1 << 20


class Opened(Struct, frozen=True, kw_only=True):
    """A process's first packet, unless that is an error message."""

    name: str
    channels: int
    rate: int
    on_jack: bool  # whose devices all share one clock
    jitter: float  # seconds by which its callbacks may come early or late
    others: tuple[str, ...]  # the devices beside it
    behind: str | None  # the sound server's device, where `name` only means its default


class Request(Struct, frozen=True, kw_only=True):
    """What to open. None leaves the choice to the device."""

    direction: Direction
    query: str | None
    channels: int | None = None
    rate: int | None = None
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
        self.inbox = Inbox(self.connection)
        self.reply: Opened | str | None = None
        with theirs:
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-m", "rtstf.audio.devices.process", str(theirs.fileno()), json.encode(request)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,  # ALSA and JACK complain at length of every device that is not there
                pass_fds=[theirs.fileno()],
                bufsize=0,
            )
        assert self._child.stdin is not None
        self._lifeline = self._child.stdin

    def receive(self, timeout: float) -> list[Packet]:
        if timeout:
            select.select([self.connection], [], [], timeout)
        packets = self.inbox.take()
        if packets and self.reply is None:
            self.reply = json.decode(packets.pop(0).payload, type=Opened | str)
        return packets

    def start(self) -> None:
        with suppress(BrokenPipeError):
            self._lifeline.write(b"\n")

    def dismiss(self) -> None:
        self._lifeline.close()

    def end(self, within: float) -> None:
        self.dismiss()
        self.connection.close()
        try:
            self._child.wait(within)
        except subprocess.TimeoutExpired:
            self._child.kill()
            self._child.wait()


class DeviceLink:
    """An open device. `changed(False)` is called when it is lost, and `changed(True)` when it is back."""

    def __init__(self, request: Request, changed: Callable[[bool], None]) -> None:
        self._changed = changed
        self._process = _Process(request)
        deadline = time.monotonic() + OPEN_WITHIN_S
        while self._process.reply is None and not self._process.inbox.ended and time.monotonic() < deadline:
            self._process.receive(TICK_S)
        reply = self._process.reply
        if not isinstance(reply, Opened):
            self.close()
            raise Error(reply or f"the {request.direction} device does not answer: check its sound server and cable")
        self.device = reply
        self.lost = False
        self._request = structs.replace(request, before=reply)
        self._flowing = self._dismissed = False
        self._silence, self._checked = 0.0, time.monotonic()
        self._unsent = bytearray()

    def start(self) -> None:
        self._process.start()

    def receive(self, timeout: float = 0) -> list[Packet]:
        """Return the packets that have come, waiting up to `timeout` for the first. Call it often: it also recovers."""
        packets = []
        if self._dismissed:
            time.sleep(timeout)
        else:
            packets = self._process.receive(timeout)
        now = time.monotonic()
        self._silence = 0 if packets else self._silence + min(now - self._checked, TICK_S)
        self._checked = now
        if packets:
            self._flowing = True
            self._mark(lost=False)
        elif self._dismissed:
            if self._silence > RETRY_S:
                self._try_again()
        elif self._process.inbox.ended or self._silence > (LOST_AFTER_S if self._flowing else OPEN_WITHIN_S):
            self._process.dismiss()
            self._flowing, self._dismissed, self._silence = False, True, 0
            self._unsent.clear()
            self._mark(lost=True)
        return packets

    def send(self, packet: Packet) -> bool:
        """Pass a packet on without waiting. Return whether there was a device, and room, for it."""
        if self.lost:
            return False
        if room := len(self._unsent) < MAX_UNSENT_BYTES:
            self._unsent += packet.encode()
        with suppress(BlockingIOError, ConnectionError):
            del self._unsent[: self._process.connection.send(self._unsent, socket.MSG_DONTWAIT)]
        return room

    def drain(self, within: float) -> Iterator[Packet]:
        """Stop the stream, and yield the packets that were still on their way."""
        self._process.dismiss()
        deadline = time.monotonic() + within
        while self._flowing and not self._process.inbox.ended and time.monotonic() < deadline:
            yield from self._process.receive(TICK_S)

    def close(self) -> None:
        # Killing a client that still runs would stall a JACK server for all its other clients.
        self._process.end(EXIT_WITHIN_S)

    def _try_again(self) -> None:
        self._process.end(0)
        self._silence = 0
        with suppress(OSError):  # out of memory or processes: there is always the next attempt
            self._process = _Process(self._request)
            self._process.start()
            self._dismissed = False

    def _mark(self, *, lost: bool) -> None:
        if lost != self.lost:
            self.lost = lost
            self._changed(not lost)
