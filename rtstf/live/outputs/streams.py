"""Audio and events as bytes: on standard output, and in the events file."""

import json
import os
import select
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from rtstf.audio.files import cannot_write, writing
from rtstf.audio.pcm import Encoder, Layout, named_format
from rtstf.engine.findings import Event
from rtstf.errors import Error
from rtstf.live.blocks import LiveBlock
from rtstf.live.loop import LiveLoop
from rtstf.live.outputs.spool import Policy, Spool
from rtstf.settings.live import STANDARD_STREAM

BACKLOG_S = 10.0  # of audio, kept for a reader of standard output that pauses
BACKLOG_EVENTS = 10_000


def output_layout(pipeline: LiveLoop) -> Layout:
    live = pipeline.settings.live
    return Layout(live.output_rate or pipeline.rate, pipeline.columns, named_format(live.format))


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
    """The separated audio as raw PCM, handed to `send` on a thread of its own."""

    def __init__(
        self, where: str, pipeline: LiveLoop, policy: Policy, send: Callable[[bytes], None], header: bytes = b""
    ) -> None:
        self._encoder = Encoder(pipeline.rate, output_layout(pipeline))
        self._send, self._header = send, header
        self.spool: Spool[LiveBlock] = Spool(where, pipeline.status, policy, self._deliver)

    def write(self, block: LiveBlock) -> None:
        if block.frames or block.last or self._header:
            self.spool.put(block, block.frames)

    def _deliver(self, blocks: list[LiveBlock]) -> None:
        header, self._header = self._header, b""
        self._send(header + b"".join(self._encoder.encode(block.audio, last=block.last) for block in blocks))


class StandardOutput:
    """Raw PCM on standard output. When it is the run's only output, its reader sets the pace and ends the run."""

    def __init__(self, pipeline: LiveLoop) -> None:
        live = pipeline.settings.live
        self._status = pipeline.status
        self._last_for_audio = not (live.record or live.virtual_mics or live.serve is not None)
        alone = self._last_for_audio and not live.events and live.serve_events is None
        holds_up = alone and live.input == STANDARD_STREAM
        policy = Policy(round(BACKLOG_S * pipeline.rate), lambda: holds_up or pipeline.source.can_wait)
        self._stream = PcmStream("output", pipeline, policy, lambda data: write_all(sys.stdout.fileno(), data))
        self._ended = False

    def write(self, block: LiveBlock) -> None:
        self._stream.write(block)
        self._look()
        if self._ended and not self._last_for_audio:
            self._status.drop("output", block.frames)

    def close(self) -> None:
        self._stream.spool.close()
        self._look()

    def _look(self) -> None:
        if self._ended or (error := self._stream.spool.error) is None:
            return
        self._ended = True
        if isinstance(error, BrokenPipeError):
            self._status.note("output_failed", where="output", reason="the reader of standard output has left")
            if self._last_for_audio:
                self._status.stop("the reader left")
            return
        failure = Error(f"cannot write to standard output ({error.strerror}): check where it leads")
        if self._last_for_audio:
            raise failure
        self._status.fail("output", failure)


class EventsFile:
    """JSON Lines, added to the end of a file or a FIFO, or on standard output. It outlasts a full disk."""

    def __init__(self, pipeline: LiveLoop, target: str) -> None:
        self._status, self._path = pipeline.status, Path(target).expanduser()
        self._failing = False
        if target == STANDARD_STREAM:
            self._descriptor = os.dup(sys.stdout.fileno())
        else:
            with writing(self._path):
                self._path.parent.mkdir(parents=True, exist_ok=True)
                mode = os.O_RDWR if self._path.is_fifo() else os.O_WRONLY  # so that a FIFO needs no reader yet
                self._descriptor = os.open(self._path, mode | os.O_APPEND | os.O_CREAT, 0o600)
        self._unfinished = b""  # the rest of a line that the disk cut off
        policy = Policy(BACKLOG_EVENTS, lambda: pipeline.source.can_wait)
        self._spool: Spool[Event] = Spool(
            "events", self._status, policy, self._deliver, lambda: os.close(self._descriptor)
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
                self._status.drop("events", len(events))
            if isinstance(error, BrokenPipeError) and not self._failing:
                self._status.note("output_failed", where="events", reason="the reader of the events has left")
            elif not self._failing:
                self._status.fail("events", cannot_write(self._path, error.strerror))
            self._failing = True
        else:
            self._failing = False
        self._unfinished = rest
