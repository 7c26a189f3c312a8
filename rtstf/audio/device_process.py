"""The child process that holds one PortAudio stream. device_link.py starts it, and says why it is apart."""

import ctypes
import ctypes.util
import gc
import os
import queue
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import Any

from msgspec import json

from rtstf.audio.device_link import EXIT_WITHIN_S, Opened, Request
from rtstf.audio.devices import Device, choose, choose_again, list_devices, portaudio
from rtstf.audio.packets import Inbox, Packet
from rtstf.audio.pulse import default_shape
from rtstf.errors import Error
from rtstf.settings.live import MAX_INPUT_CHANNELS

BLOCK_S = 0.008  # where the sound system leaves the choice to us
BACKLOG_S = 30.0  # of input, kept while the daemon is stalled
HEARTBEAT_S = 0.1  # how often playback reports that it runs

Outbox = queue.SimpleQueue[Packet | None]


class JackClock:
    """The JACK server's own count of frames. PortAudio flags every xrun, but only this tells what one cost."""

    _NO_START_SERVER = 1

    def __init__(self) -> None:
        self._jack = ctypes.CDLL(ctypes.util.find_library("jack"))
        self._jack.jack_client_open.restype = ctypes.c_void_p
        self._client = ctypes.c_void_p(self._jack.jack_client_open(b"rtstf-clock", self._NO_START_SERVER, None))
        self._due: int | None = None
        if not self._client:
            raise Error("the JACK server refused a client: check that it runs")

    def missed(self, frames: int, overflowed: bool) -> int:
        now: int = self._jack.jack_last_frame_time(self._client)
        due = now if self._due is None else self._due
        late = max(0, ctypes.c_int32(now - due).value)  # the count wraps at 32 bits
        self._due = due + late + frames
        return late

    def close(self) -> None:
        self._jack.jack_client_close(self._client)


class WallClock:
    """Takes the length of an overflow from the time between two callbacks."""

    def __init__(self, rate: int) -> None:
        self._rate, self._last = rate, time.monotonic()

    def missed(self, frames: int, overflowed: bool) -> int:
        before, self._last = self._last, time.monotonic()
        return max(1, round((self._last - before) * self._rate) - frames) if overflowed else 0


class Capture:
    """Sends each block as a packet."""

    def __init__(self, rate: int, missed: Callable[[int, bool], int], outbox: Outbox) -> None:
        self._rate, self._missed, self._outbox = rate, missed, outbox
        self._lost = 0

    def __call__(self, samples: Any, frames: int, _: Any, status: Any) -> None:
        self._lost += self._missed(frames, status.input_overflow)
        if self._outbox.qsize() * frames > BACKLOG_S * self._rate:
            self._lost += frames
        else:
            self._outbox.put(Packet(bytes(samples), time.monotonic(), self._lost))
            self._lost = 0


class Playback:
    """Plays the packets that come. Its own packets hold the delay in `stamp`, and the frames dropped in `lost`."""

    def __init__(self, request: Request, opened: Opened, inbox: Inbox, outbox: Outbox) -> None:
        import numpy as np  # late, since capture starts sooner without it

        from rtstf.audio.playout import Playout

        slack, locked = request.slack + opened.jitter, request.source_on_jack and opened.on_jack
        self._playout = Playout(request.source_rate, opened.rate, opened.channels, slack, locked)
        self._decode: Callable[[bytes], Any] = lambda payload: np.frombuffer(payload, np.float32).reshape(
            -1, opened.channels
        )
        self._inbox, self._outbox = inbox, outbox
        self._reported = 0.0

    def __call__(self, samples: Any, frames: int, *_: Any) -> None:
        now = time.monotonic()
        for packet in self._inbox.take():
            self._playout.push(self._decode(packet.payload), packet.stamp)
        samples[:] = self._playout.pull(frames, now).clip(-1, 1).tobytes()
        if now > self._reported + HEARTBEAT_S and self._outbox.empty():
            self._outbox.put(Packet(stamp=self._playout.delay, lost=self._playout.dropped))
            self._reported, self._playout.dropped = now, 0


def shape(device: Device, request: Request) -> tuple[int, int]:
    """Return the channels and the rate at which to open a device."""
    channels, rate = device.channels(request.direction), device.rate
    if request.channels and request.channels > channels:
        raise Error(f"'{device.name}' has {channels} input channels, not {request.channels}: lower --input-channels")
    if device.is_plugin(request.direction) and not (request.channels and request.rate):
        served = default_shape(request.direction) if device.name in ("default", "pulse", "pipewire") else None
        channels, rate = served or (request.fewest_channels, rate)
    return request.channels or min(channels, request.source_channels or MAX_INPUT_CHANNELS), request.rate or rate


def open_stream(request: Request, connection: socket.socket, outbox: Outbox, stack: ExitStack) -> tuple[Any, Opened]:
    library, devices = portaudio(), list_devices()
    if request.query is not None and request.others is not None:
        device = choose_again(devices, request.query, request.others, request.direction)
    else:
        device = choose(devices, request.query, request.direction)
    channels, rate = shape(device, request)
    jack = "JACK" in device.system
    kind = library.RawInputStream if request.direction == "input" else library.RawOutputStream
    callback: Callable[..., None]
    try:
        stream = kind(
            rate, 0 if jack else round(BLOCK_S * rate), device.index, channels, "float32", "high",
            callback=lambda *arguments: callback(*arguments),
        )  # fmt: skip
    except library.PortAudioError as error:
        cause = str(error.args[0]).rpartition(": ")[2]
        cure = "close what else uses it" if rate == device.rate else f"try its own rate, {device.rate} Hz"
        raise Error(f"cannot open '{device.name}' with {channels} channels at {rate} Hz ({cause}): {cure}") from error
    others = tuple(other.name for other in devices if other.name != device.name)
    jitter = 0 if jack else stream.latency
    opened = Opened(name=device.name, channels=channels, rate=rate, on_jack=jack, jitter=jitter, others=others)
    if request.direction == "input":
        clock = stack.enter_context(closing(JackClock())) if jack else WallClock(rate)
        callback = Capture(rate, clock.missed, outbox)
    else:
        callback = Playback(request, opened, Inbox(connection), outbox)
    return stack.enter_context(closing(stream)), opened


def watch_daemon(started: threading.Event, outbox: Outbox) -> None:
    """End the process when the daemon says so or dies, even if PortAudio hangs."""
    while os.read(sys.stdin.fileno(), 1):
        started.set()
    signal.setitimer(signal.ITIMER_REAL, EXIT_WITHIN_S)  # SIGALRM needs no GIL, which a cancelled callback may keep
    outbox.put(None)
    started.set()


def main(descriptor: str, encoded: str) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # these reach the whole group; the daemon decides
        signal.signal(number, signal.SIG_IGN)
    started, outbox = threading.Event(), Outbox()
    threading.Thread(target=watch_daemon, args=(started, outbox), daemon=True).start()
    with ExitStack() as stack, socket.socket(fileno=int(descriptor)) as connection:
        try:
            stream, opened = open_stream(json.decode(encoded, type=Request), connection, outbox, stack)
        except Error as error:
            connection.sendall(Packet(json.encode(str(error))).encode())
            return
        connection.sendall(Packet(json.encode(opened)).encode())
        gc.freeze()
        started.wait()
        if outbox.empty():
            stream.start()
        while packet := outbox.get():
            connection.sendall(packet.encode())


if __name__ == "__main__":
    main(*sys.argv[1:])
