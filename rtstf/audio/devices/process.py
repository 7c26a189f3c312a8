"""The child process that holds one PortAudio stream. link.py starts it, and says why it is apart."""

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

from rtstf.audio.devices import pactl as pulse
from rtstf.audio.devices.choice import Device, choose, choose_again, list_devices, portaudio
from rtstf.audio.devices.jack import JackWitness
from rtstf.audio.devices.link import EXIT_WITHIN_S, Opened, Request
from rtstf.audio.devices.packets import Inbox, Packet
from rtstf.errors import Error
from rtstf.settings.live import MAX_INPUT_CHANNELS

BLOCK_S = 0.008  # where the sound system leaves the choice to us
BACKLOG_S = 30.0  # of input, kept while the daemon is stalled
HEARTBEAT_S = 0.1  # how often playback reports that it runs
SERVER_DEFAULTS = ("default", "pulse", "pipewire")  # ALSA's names for whichever device the sound server prefers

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
            self._outbox.put(Packet(stamp=self._playout.delay, lost=self._playout.dropped))
            self._reported, self._playout.dropped = now, 0


class Card:
    """An open stream, which `stack` closes."""

    def __init__(self, request: Request, inbox: Inbox, outbox: Outbox, stack: ExitStack) -> None:
        device, behind = _find(request)
        channels, rate = _shape(request, device, behind)
        self._request, self._outbox = request, outbox
        self._is_plugin = device.is_plugin(request.direction)
        self._jack = stack.enter_context(closing(JackWitness(device.name))) if "JACK" in device.system else None
        self._stream = stack.enter_context(closing(self._open(device, channels, rate)))
        self.opened = Opened(
            name=device.name,
            channels=channels,
            rate=rate,
            on_jack=self._jack is not None,
            jitter=0 if self._jack else self._stream.latency,
            others=tuple(other.name for other in list_devices() if other.name != device.name),
            behind=behind.name if behind else None,
        )
        self._callback: Callable[..., None]
        if request.direction == "input":
            self._callback = Capture(rate, (self._jack or WallClock(rate)).missed, outbox)
        else:
            self._callback = Playback(request, self.opened, inbox, outbox)

    def run(self, connection: socket.socket) -> None:
        """Pass the callback's packets on, until the daemon says to stop or the device has gone."""
        self._stream.start()
        if self._is_plugin:
            threading.Thread(target=self._watch_pulse, daemon=True).start()
        while (packet := self._outbox.get()) and (self._jack is None or self._jack.present()):
            connection.sendall(packet.encode())

    def _open(self, device: Device, channels: int, rate: int) -> Any:
        library = portaudio()
        try:
            return (library.RawInputStream if self._request.direction == "input" else library.RawOutputStream)(
                samplerate=rate,
                blocksize=0 if self._jack else round(BLOCK_S * rate),
                device=device.index,
                channels=channels,
                dtype="float32",
                latency="high",  # the device's buffer, not its block
                callback=lambda *arguments: self._callback(*arguments),
            )
        except library.PortAudioError as error:
            cause = str(error.args[0]).rpartition(": ")[2]
            cure = "close what else uses it" if rate == device.rate else f"try its own rate, {device.rate} Hz"
            raise Error(
                f"cannot open '{device.name}' with {channels} channels at {rate} Hz ({cause}): {cure}"
            ) from error

    def _watch_pulse(self) -> None:
        if pulse.wait_for_unplugging(self._request.direction):
            self._outbox.put(None)


def _find(request: Request) -> tuple[Device, pulse.Endpoint | None]:
    """Return the device, and the sound server's own where that is only a name for its default."""
    if request.before is None:
        device = choose(list_devices(), request.query, request.direction)
    else:
        if request.before.behind:
            pulse.pin(request.direction, request.before.behind)
        device = choose_again(list_devices(), request.before.name, request.before.others, request.direction)
    served = device.is_plugin(request.direction) and device.name in SERVER_DEFAULTS
    behind = pulse.endpoint(request.direction) if served else None
    if request.before and request.before.behind and not behind:
        raise Error(f"'{request.before.behind}' is not back yet")
    return device, behind


def _shape(request: Request, device: Device, behind: pulse.Endpoint | None) -> tuple[int, int]:
    """Return the channels and the rate at which to open a device."""
    if request.before:
        return request.before.channels, request.before.rate
    channels, rate = device.channels(request.direction), device.rate
    if request.channels and request.channels > channels:
        raise Error(f"'{device.name}' has {channels} input channels, not {request.channels}: lower --input-channels")
    if behind:
        channels, rate = behind.channels, behind.rate
    elif device.is_plugin(request.direction):
        channels = request.fewest_channels
    return request.channels or min(channels, request.source_channels or MAX_INPUT_CHANNELS), request.rate or rate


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
            card = Card(json.decode(encoded, type=Request), Inbox(connection), outbox, stack)
        except Error as error:
            connection.sendall(Packet(json.encode(str(error))).encode())
            return
        connection.sendall(Packet(json.encode(card.opened)).encode())
        gc.freeze()
        started.wait()
        if outbox.empty():
            card.run(connection)


if __name__ == "__main__":
    main(*sys.argv[1:])
