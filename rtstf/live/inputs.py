"""Where a live run's audio comes from: a sound device, or standard input."""

import os
import select
import time
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from rtstf.audio import pipes
from rtstf.audio.devices.link import DeviceLink, Request
from rtstf.audio.devices.packets import Packet
from rtstf.audio.pcm import Layout, named_format
from rtstf.audio.riff import PcmDecoder, is_wav, read_header, refuse_container
from rtstf.errors import Error, UsageError
from rtstf.limits import MIN_CHANNELS
from rtstf.live.blocks import Timing
from rtstf.live.pace import Pace
from rtstf.live.status import Status
from rtstf.settings.live import MAX_INPUT_CHANNELS, STANDARD_STREAM
from rtstf.settings.schema import Settings

IDLE_S = 0.1  # the longest wait for input, after which the loop gets an empty block
DRAIN_S = 0.6  # at a stop, for the audio that was already captured
SILENCE_LAG_S = 0.25  # silence for a lost device trails the clock, so as never to pass the moment of its return

LONGEST_READ_S = 2.0
PACED_READ_S = 0.02
PACE = 1.0005  # times real time: faster than any sound card that may feed the pipe, and slow enough for a speaker
PIPE_JITTER_S = 0.15  # arecord writes 125 ms at a time


class Captured(NamedTuple):
    audio: NDArray[Any]  # (frames, channels)
    stamp: float  # the monotonic time of its last frame
    is_gap: bool = False  # whether it is silence that stands for what never came


class LiveInput(Protocol):
    name: str
    rate: int
    channels: int
    timing: Timing

    @property
    def can_wait(self) -> bool:
        """Whether it is a recording, which loses nothing by being held up."""

    def blocks(self) -> Iterator[Captured]:
        """Yield until the input ends or a stop is asked for, at least every `IDLE_S`."""

    def close(self) -> None: ...


def open_input(settings: Settings, status: Status) -> LiveInput:
    pipes.require_unix()
    return Pipe(settings, status) if settings.live.input == STANDARD_STREAM else Microphone(settings, status)


class Microphone:
    """An input device as an unbroken stream: whatever it misses becomes silence of the same length."""

    can_wait = False

    def __init__(self, settings: Settings, status: Status) -> None:
        live = settings.live
        query = None if live.input is None else str(live.input)
        if query and os.path.isfile(query):  # noqa: PTH113 (Path raises on a very long name)
            raise UsageError(f"'{query}' is a file: use `rtstf separate`, or pipe it in with --input -")
        fewest = max(*settings.channels or (), len(settings.positions or ()), MIN_CHANNELS)
        request = Request(
            direction="input",
            query=query,
            channels=live.input_channels,
            rate=live.rate,
            fewest_channels=fewest,
            engine_latency=settings.engine.latency_ms / 1000,
        )
        self._status = status
        self._link = DeviceLink(request, self._changed)
        device = self._link.device
        self.name, self.rate, self.channels = device.name, device.rate, device.channels
        self.timing = Timing(device.block_s, device.jitter, device.on_jack)
        self._frames = 0  # yielded so far
        self._heard = self._block = 0  # the frames up to the end of the last real block, and its length
        self._stamp = 0.0  # of that block
        self._away = False

    def blocks(self) -> Iterator[Captured]:
        self._link.start()
        while not self._status.stop_reason:
            for packet in self._link.receive(IDLE_S):
                yield from self._unpack(packet)
            if not self._block and self._link.lost:
                cause = self._link.fault or "check its sound server and cable"
                raise Error(f"'{self.name}' opens, but sends no audio: {cause}")
            if not self._block or self._link.lost or time.monotonic() > self._stamp + IDLE_S:
                yield Captured(np.zeros((0, self.channels), np.float32), self._stamp)
            if self._link.lost:
                yield from self._silence(self._frames_since(time.monotonic() - SILENCE_LAG_S))
        for packet in self._link.drain(DRAIN_S):
            yield from self._unpack(packet)

    def close(self) -> None:
        self._link.close()
        self._end_gap()

    def _changed(self, present: bool, fault: str | None) -> None:
        self._away = True
        self._status.device_changed("input", self.name, present, fault)

    def _unpack(self, packet: Packet) -> Iterator[Captured]:
        audio = np.frombuffer(packet.payload, np.float32).reshape(-1, self.channels)
        if self._away or packet.lost:
            missed = self._frames_since(packet.stamp) - len(audio) if self._away else packet.lost
            yield from self._silence(missed)
            self._end_gap()
        self._frames += len(audio)
        self._heard, self._block, self._stamp, self._away = self._frames, len(audio), packet.stamp, False
        yield Captured(audio, packet.stamp)

    def _frames_since(self, moment: float) -> int:
        return round((moment - self._stamp) * self.rate)

    def _silence(self, length: int) -> Iterator[Captured]:
        """Yield zeros until the gap after the last real block has this length."""
        while (frames := min(self._block, self._heard + length - self._frames)) > 0 and not self._status.stop_reason:
            self._frames += frames
            stamp = self._stamp + (self._frames - self._heard) / self.rate
            yield Captured(np.zeros((frames, self.channels), np.float32), stamp, is_gap=True)

    def _end_gap(self) -> None:
        if self._frames > self._heard:
            self._status.gap(self._frames - self._heard, self._heard / self.rate)
            self._heard = self._frames


class Pipe:
    """WAV or raw PCM on standard input, as fast as it comes; or in real time, when people will listen to it."""

    name = "standard input"
    timing = Timing(PACED_READ_S, PIPE_JITTER_S)

    def __init__(self, settings: Settings, status: Status, descriptor: int = 0) -> None:
        live = settings.live
        self._status, self._descriptor = status, descriptor
        if os.isatty(descriptor):
            raise UsageError("--input - reads audio from a pipe, and this is a terminal: pipe WAV or raw PCM into it")
        self._room, self._writer = pipes.enlarge(descriptor) // 2, Pace()
        self._partial = self._read_exactly(12)
        self._layout = self._find_layout(settings)
        self.rate, self.channels = self._layout.rate, self._layout.channels
        self._paced = live.virtual_mics or live.output not in (None, STANDARD_STREAM)
        self._seconds = self._due = 0.0

    @property
    def can_wait(self) -> bool:
        return not self._writer.is_live

    def blocks(self) -> Iterator[Captured]:
        layout = self._layout
        most = min(
            pipes.PIPE_BYTES, round((PACED_READ_S if self._paced else LONGEST_READ_S) * self.rate) * layout.frame_bytes
        )
        decoder, data = PcmDecoder(layout), self._partial
        while not decoder.ended and not self._status.stop_reason:
            more = self._read(most) if self._ready() else None
            audio, data = decoder.decode(data + (more or b""), last=more == b""), b""
            self._seconds += len(audio) / self.rate
            if self._paced:
                self._pace(len(audio) / self.rate)
            yield Captured(audio, time.monotonic())

    def close(self) -> None:
        pass

    def _find_layout(self, settings: Settings) -> Layout:
        live = settings.live
        if not self._partial:
            raise Error("standard input is empty: check the program that should write to it")
        if not is_wav(self._partial):
            refuse_container(self._partial)
            if live.rate is None or live.input_channels is None:
                raise UsageError("standard input is not WAV: for raw PCM, give --rate, --input-channels and --format")
            return Layout(live.rate, live.input_channels, named_format(live.format))
        self._partial, layout = b"", read_header(self._partial, self._read_exactly, "the WAV on standard input")
        if not 0 < layout.channels <= MAX_INPUT_CHANNELS:
            raise Error(f"the WAV on standard input claims {layout.channels} channels: send 2 to {MAX_INPUT_CHANNELS}")
        if (live.rate or layout.rate, live.input_channels or layout.channels) != (layout.rate, layout.channels):
            raise UsageError(
                f"the WAV on standard input has {layout.channels} channels at {layout.rate} Hz, and the settings "
                "say otherwise: leave out --rate and --input-channels"
            )
        return layout

    def _ready(self) -> bool:
        if (unread := pipes.unread(self._descriptor)) is not None:
            written = self._seconds + unread / (self.rate * self._layout.frame_bytes)
            self._writer.observe(time.monotonic(), written, has_room=unread < self._room)
        if select.select([self._descriptor], [], [], 0)[0]:
            return True
        ready = select.select([self._descriptor], [], [], IDLE_S)[0]
        self._due = time.monotonic()
        return bool(ready)

    def _pace(self, seconds: float) -> None:
        now = time.monotonic()
        if now > self._due + IDLE_S:  # after a stall, go on from here rather than race to catch up
            self._due = now
        time.sleep(max(0, self._due - now))
        self._due += seconds / PACE

    def _read(self, size: int) -> bytes:
        try:
            return os.read(self._descriptor, size)
        except OSError as error:
            raise Error(f"cannot read standard input ({error.strerror}): pipe WAV or raw PCM into it") from error

    def _read_exactly(self, size: int) -> bytes:
        data = b""
        while len(data) < size and (more := self._read(size - len(data))):
            data += more
        return data
