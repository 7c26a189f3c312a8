"""The child process that holds one audio stream. link.py starts it, and says why it is apart."""

import gc
import os
import queue
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from typing import Any

from msgspec import json

from rtstf.audio.devices import pipewire
from rtstf.audio.devices.alsa import Route, route_to_server
from rtstf.audio.devices.choice import Device, choose, choose_again, list_devices, portaudio
from rtstf.audio.devices.jack import JackWitness
from rtstf.audio.devices.link import EXIT_WITHIN_S, OWN_WORDS, Opened, Request
from rtstf.audio.devices.packets import Inbox, Packet
from rtstf.audio.devices.pulse import Endpoint, PulseStream
from rtstf.errors import Error
from rtstf.settings.live import MAX_INPUT_CHANNELS
from rtstf.text import one_line

BLOCK_S = 0.004, 0.008  # the least and the most, where the sound system leaves the choice to us
BUFFER_S = {"input": (0.012, 0.048), "output": (0.012, 0.032)}  # longer for an input, whose overflow loses words
BACKLOG_S = 30.0  # of input, kept while the daemon is stalled
HEARTBEAT_S = 0.1  # how often playback reports that it runs

Outbox = queue.SimpleQueue[Packet | None]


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

    def __call__(self, samples: Any, frames: int, _: Any = None, status: Any = None) -> None:
        self._lost += self._missed(frames, status is not None and status.input_overflow)
        if self._outbox.qsize() * frames > BACKLOG_S * self._rate:
            self._lost += frames
        else:
            self._outbox.put(Packet(bytes(samples), time.monotonic(), self._lost))
            self._lost = 0


class Playback:
    """Plays the packets that come. Its own packets hold the frames dropped, in `lost`."""

    def __init__(self, request: Request, opened: Opened, inbox: Inbox, outbox: Outbox) -> None:
        import numpy as np  # late, since capture starts sooner without it

        from rtstf.audio.devices.playout import Playout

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
            self._outbox.put(Packet(lost=self._playout.dropped))
            self._reported, self._playout.dropped = now, 0


class Card:
    """An open stream, which `stack` closes."""

    def __init__(self, request: Request, inbox: Inbox, outbox: Outbox, stack: ExitStack) -> None:
        self._request, self._outbox, self._stack = request, outbox, stack
        self._jack: JackWitness | None = None
        self._start: Callable[[], None]
        device, route = _find(request)
        endpoint = None
        if route:
            with suppress(OSError):  # no server speaks PulseAudio's protocol, so the plugin is the only way
                endpoint = Endpoint(request.direction, route.target, route.server)
            if endpoint:
                route = route._replace(target=endpoint.name)
            elif route.plugin == "pipewire":
                route = route._replace(target=pipewire.pin(request.direction, route.target))
            elif request.before:
                raise Error("the sound server is not back yet")
            else:
                route = None  # the plugin may fall back on a card
        channels, rate = _shape(request, device, endpoint)
        if "JACK" in device.system:
            self._jack = stack.enter_context(closing(JackWitness(device.name)))
        block = self._jack.block if self._jack else round(_within(BLOCK_S, request.engine_latency / 4) * rate)
        # In seconds: PortAudio's "low" and "high" are numbers of frames, and so are long at a low rate.
        self._buffer_s = _within(BUFFER_S[request.direction], 0.75 * request.engine_latency)
        if endpoint:
            period, latency = self._open_on_server(endpoint, channels, rate, block)
        else:
            period, latency = self._open_with_portaudio(device, channels, rate, block)
        self.opened = Opened(
            name=device.name,
            channels=channels,
            rate=rate,
            on_jack=self._jack is not None,
            block_s=block / rate,
            jitter=max(0, period - block / rate),
            latency=latency,
            others=tuple(other.name for other in list_devices() if other.name != device.name),
            route=route,
        )
        self._callback: Callable[..., None]
        if request.direction == "input":
            self._callback = Capture(rate, (self._jack or WallClock(rate)).missed, outbox)
        else:
            self._callback = Playback(request, self.opened, inbox, outbox)

    def run(self, connection: socket.socket) -> None:
        """Pass the callback's packets on, until the daemon says to stop or the device has gone."""
        self._start()
        while (packet := self._outbox.get()) and (self._jack is None or self._jack.present()):
            connection.sendall(packet.encode())

    def _open_on_server(self, endpoint: Endpoint, channels: int, rate: int, block: int) -> tuple[float, float]:
        stream = PulseStream(endpoint, channels, rate, block, self._buffer_s)
        self._start = lambda: stream.start(self._callback, lambda: self._outbox.put(None))
        return stream.period, stream.latency

    def _open_with_portaudio(self, device: Device, channels: int, rate: int, block: int) -> tuple[float, float]:
        """Return the seconds that the device moves at a time, and the seconds that it holds."""
        library = portaudio()
        try:
            stream = (library.RawInputStream if self._request.direction == "input" else library.RawOutputStream)(
                samplerate=rate,
                blocksize=0 if self._jack else block,
                device=device.index,
                channels=channels,
                dtype="float32",
                latency=self._buffer_s,
                callback=lambda *arguments: self._callback(*arguments),
            )
        except library.PortAudioError as error:
            cause = str(error.args[0]).rpartition(": ")[2]
            cure = "close what else uses it" if rate == device.rate else f"try its own rate, {device.rate} Hz"
            raise Error(
                f"cannot open '{device.name}' with {channels} channels at {rate} Hz ({cause}): {cure}"
            ) from error
        self._start = self._stack.enter_context(closing(stream)).start
        if self._jack:  # where PortAudio's figure means nothing
            return 0, 0
        return stream.latency - 2 * block / rate, stream.latency  # it does not tell the first, which may be this long


def _within(bounds: tuple[float, float], wanted: float) -> float:
    return min(max(bounds[0], wanted), bounds[1])


def _find(request: Request) -> tuple[Device, Route | None]:
    """Return the device, and the way to the sound server if it is only a name for that."""
    if before := request.before:
        return choose_again(list_devices(), before.name, before.others, request.direction), before.route
    device = choose(list_devices(), request.query, request.direction)
    is_defined = device.system == "ALSA" and "(hw:" not in device.name
    return device, route_to_server(device.name, request.direction) if is_defined else None


def _shape(request: Request, device: Device, endpoint: Endpoint | None) -> tuple[int, int]:
    """Return the channels and the rate at which to open a device."""
    name, channels, rate = device.name, device.channels(request.direction), device.rate
    if endpoint:
        name, channels, rate = endpoint.name, len(endpoint.positions), endpoint.rate
    asked = request.before or request
    if asked.channels and asked.channels > channels:
        cure = "restart rtstf" if request.before else "lower --input-channels"
        raise Error(f"'{name}' has {channels} {request.direction} channels, not {asked.channels}: {cure}")
    if not endpoint and device.is_plugin(request.direction):
        channels = request.fewest_channels
    return asked.channels or min(channels, request.source_channels or MAX_INPUT_CHANNELS), asked.rate or rate


def watch_daemon(started: threading.Event, outbox: Outbox) -> None:
    """End the process when the daemon says so or dies, even if PortAudio hangs."""
    while os.read(sys.stdin.fileno(), 1):
        started.set()
    signal.setitimer(signal.ITIMER_REAL, EXIT_WITHIN_S)  # SIGALRM needs no GIL, which a cancelled callback may keep
    outbox.put(None)
    started.set()


def main(descriptor: str, encoded: str) -> None:
    """The last line on standard error is why the process ended."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # these reach the whole group; the daemon decides
        signal.signal(number, signal.SIG_IGN)
    sys.stderr = os.fdopen(os.dup(2), "w", 1, encoding="utf-8", errors="backslashreplace")
    os.dup2(sys.stdout.fileno(), 2)  # to nowhere: ALSA and JACK complain at length of every device that is not there
    started, outbox = threading.Event(), Outbox()
    threading.Thread(target=watch_daemon, args=(started, outbox), daemon=True).start()
    with ExitStack() as stack, socket.socket(fileno=int(descriptor)) as connection:
        try:
            card = Card(json.decode(encoded, type=Request), Inbox(connection), outbox, stack)
            connection.sendall(Packet(json.encode(card.opened)).encode())
            gc.freeze()
            started.wait()
            if outbox.empty():
                card.run(connection)
        except Exception as error:  # said before the stream is closed, which may hang
            print(OWN_WORDS + one_line(error) if isinstance(error, Error) else repr(error), file=sys.stderr)


if __name__ == "__main__":
    main(*sys.argv[1:])
