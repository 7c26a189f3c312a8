"""Audio and events as bytes: on standard output, and in the events file."""

import json
import os
import select
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from rtstf.audio.files import cannot_write, writing
from rtstf.audio.pcm import Encoder, Layout, named_format
from rtstf.engine.findings import Event
from rtstf.errors import Error
from rtstf.live.blocks import LiveBlock, StreamInfo
from rtstf.live.outputs.backlog import Policy
from rtstf.live.outputs.spool import Spool
from rtstf.live.status import Status
from rtstf.settings.live import STANDARD_STREAM, LiveSettings

BACKLOG_S = 10.0  # of audio, kept for a reader of standard output that pauses
BACKLOG_EVENTS = 10_000

Piece = tuple[NDArray[np.float32], bool]  # of audio, and whether it is the last


def output_layout(stream: StreamInfo, live: LiveSettings) -> Layout:
    return Layout(live.output_rate or stream.rate, stream.columns, named_format(live.format))


def json_lines(events: Iterable[Event]) -> bytes:
    return "".join(json.dumps(event.as_dict() | {"time": round(event.time, 6)}) + "\n" for event in events).encode()


def write_all(descriptor: int, data: bytes) -> None:
    """Write past Python's own buffers, whose locks a stalled thread would still hold at exit."""
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(descriptor, rest) :]
        except BlockingIOError:  # another program that shares it made it non-blocking
            select.select([], [descriptor], [])


class PcmStream:
    """The separated audio as raw PCM, handed to `send` on a thread of its own. The owner looks at `spool.error`."""

    def __init__(
        self,
        where: str,
        status: Status,
        policy: Policy,
        encoder: Encoder,
        send: Callable[[bytes], None],
        header: bytes = b"",
    ) -> None:
        self._encoder, self._send, self._header = encoder, send, header
        self.spool: Spool[Piece] = Spool(where, status, policy, self._deliver, expected=(OSError,))

    def write(self, block: LiveBlock) -> None:
        if block.frames or block.last or self._header:
            self.spool.put((block.audio, block.last), block.frames)

    def _deliver(self, pieces: list[Piece]) -> None:
        header, self._header = self._header, b""
        self._send(header + b"".join(self._encoder.encode(audio, last=last) for audio, last in pieces))


class StandardOutput:
    """Raw PCM on standard output. When it is the run's only output, its reader sets the pace and ends the run."""

    where = "output"

    def __init__(self, stream: StreamInfo, live: LiveSettings, status: Status) -> None:
        self._status = status
        self._last_for_audio = not (live.record or live.virtual_mics or live.serve is not None)
        alone = self._last_for_audio and not live.events and live.serve_events is None
        holds_up = alone and live.input == STANDARD_STREAM
        policy = Policy(round(BACKLOG_S * stream.rate), lambda: holds_up or stream.can_wait())
        encoder = Encoder(stream.rate, output_layout(stream, live))
        self._pcm = PcmStream(self.where, status, policy, encoder, lambda data: write_all(sys.stdout.fileno(), data))
        self._ended = False

    def write(self, block: LiveBlock) -> None:
        self._look()
        if not self._ended:
            self._pcm.write(block)
        elif not self._last_for_audio:
            self._status.drop(self.where, block.frames)

    def close(self) -> None:
        self._pcm.spool.close()
        self._look()

    def _look(self) -> None:
        if self._ended or (error := self._pcm.spool.error) is None:
            return
        self._ended = True
        if isinstance(error, BrokenPipeError):
            self._status.note("output_failed", where=self.where, reason="the reader of standard output has left")
        elif isinstance(error, OSError):
            self._status.fail(
                self.where, Error(f"cannot write to standard output ({error.strerror}): check where it leads")
            )
        if self._last_for_audio and isinstance(error, BrokenPipeError):
            self._status.stop("the reader left")
        elif self._last_for_audio:
            self._status.give_up()


class EventsFile:
    """JSON Lines, added to the end of a file or a FIFO, or on standard output. It outlasts a full disk."""

    where = "events"

    def __init__(self, stream: StreamInfo, target: str, status: Status) -> None:
        self._status, self._path = status, Path(target).expanduser()
        self._failing = False
        if target == STANDARD_STREAM:
            self._descriptor = os.dup(sys.stdout.fileno())
        else:
            with writing(self._path):
                self._path.parent.mkdir(parents=True, exist_ok=True)
                mode = os.O_RDWR if self._path.is_fifo() else os.O_WRONLY  # so that a FIFO needs no reader yet
                self._descriptor = os.open(self._path, mode | os.O_APPEND | os.O_CREAT, 0o600)
        self._unfinished = b""  # the rest of a line that the disk cut off
        policy = Policy(BACKLOG_EVENTS, stream.can_wait)
        self._spool: Spool[Event] = Spool(
            self.where, self._status, policy, self._deliver, lambda: os.close(self._descriptor)
        )

    def write(self, block: LiveBlock) -> None:
        for event in block.events:
            self._spool.put(event, 1)

    def close(self) -> None:
        self._spool.close()

    def _deliver(self, events: list[Event]) -> None:
        line = json_lines(events)
        rest = self._unfinished + line
        try:
            while rest:
                rest = rest[os.write(self._descriptor, rest) :]
        except OSError as error:
            if len(rest) >= len(line):
                rest = rest[: -len(line)]
                self._status.drop(self.where, len(events))
            if isinstance(error, BrokenPipeError) and not self._failing:
                self._status.note("output_failed", where=self.where, reason="the reader of the events has left")
            elif not self._failing:
                self._status.fail(self.where, cannot_write(self._path, error.strerror))
            self._failing = True
        else:
            self._failing = False
        self._unfinished = rest
