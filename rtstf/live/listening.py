"""Live separation from Python: `listen` for blocks and events, and `utterances` for whole turns of speech."""

import atexit
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

from rtstf.engine.findings import Event
from rtstf.live.blocks import LiveBlock
from rtstf.live.inputs import open_input
from rtstf.live.loop import LiveLoop, Output
from rtstf.live.outputs.opening import check_outputs, open_outputs
from rtstf.live.outputs.spool import POLL_S
from rtstf.live.status import Status
from rtstf.live.turns import Cutting, Turns, Utterance
from rtstf.settings import Presets, resolve
from rtstf.settings.live import LiveSettings

BACKLOG_S = 120.0  # of audio, kept for a caller who is busy: recognising a long turn, say
BACKLOG_SAMPLES = 2**25  # 128 MB, which is the tighter bound for large arrays
BACKLOG_EVENTS = 10_000


class _Mailbox:
    """Blocks on their way to the caller. When it is full the oldest audio goes, and its events move to the next."""

    def __init__(self, pipeline: LiveLoop) -> None:
        self._source, self._status = pipeline.source, pipeline.status
        width = pipeline.source.channels + pipeline.columns
        self._capacity = min(BACKLOG_S * pipeline.rate, BACKLOG_SAMPLES / width)
        self._blocks: deque[LiveBlock] = deque()
        self._orphans: deque[Event] = deque(maxlen=BACKLOG_EVENTS)
        self._frames, self._closed = 0, False
        self._changed = threading.Condition()

    def write(self, block: LiveBlock) -> None:
        if not block.frames and not block.events:
            return
        with self._changed:
            while self._frames > self._capacity and not self._status.stop_reason:
                if self._source.can_wait:
                    self._changed.wait(POLL_S)
                else:
                    oldest = self._pop()
                    self._orphans.extend(oldest.events)
                    self._status.drop("listener", oldest.frames)
            self._blocks.append(block)
            self._frames += block.frames
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def take(self) -> LiveBlock | None:
        with self._changed:
            self._changed.wait_for(lambda: self._blocks or self._closed)
            if not self._blocks:
                return None
            block, orphans = self._pop(), tuple(self._orphans)
            self._orphans.clear()
            self._changed.notify_all()
        return replace(block, events=orphans + block.events) if orphans else block

    def _pop(self) -> LiveBlock:
        self._frames -= self._blocks[0].frames
        return self._blocks.popleft()


class Listener:
    """Iterate over it for each `LiveBlock`, until the input ends or `stop` is called.

    Separation runs on a thread of its own, so a caller that pauses holds up neither the device nor another output.
    """

    def __init__(self, pipeline: LiveLoop) -> None:
        self.device, self.rate, self.channels = pipeline.source.name, pipeline.rate, pipeline.source.channels
        self.sources, self.latency = pipeline.columns, pipeline.latency
        self._pipeline, self._mailbox = pipeline, _Mailbox(pipeline)
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._run, args=open_outputs(pipeline), name="rtstf", daemon=True)
        self._thread.start()

    def __iter__(self) -> Iterator[LiveBlock]:
        while block := self._mailbox.take():
            yield block
        self._thread.join()
        if error := self._error or self._pipeline.status.failure:
            raise error

    def stop(self) -> None:
        """End the run and finish its files. The blocks that are left can still be read."""
        self._pipeline.status.stop("asked")
        self._thread.join()

    def _run(self, outputs: list[Output], observers: list[Output]) -> None:
        try:
            self._pipeline.run(outputs, [*observers, self._mailbox])
        except Exception as error:
            self._error = error


@contextmanager
def listen(
    input: str | int | None = None, *, sources: int | None = None, preset: Presets = "default", **options: Any
) -> Iterator[Listener]:
    """Separate what a device hears.

    `input` is a device's index or part of its name, "-" for standard input, or None for the default device.
    `options` are any other settings, those of the `[live]` table among them: `channels="2-5"`, `record="takes"`.
    """
    live = {name: options.pop(name) for name in LiveSettings.__struct_fields__ if name in options}
    settings = resolve(preset, sources=sources, live=options.pop("live", {}) | live | {"input": input}, **options)
    check_outputs(settings)
    status = Status()
    with closing(open_input(settings, status)) as source:
        listener = Listener(LiveLoop(source, settings, status))
        atexit.register(listener.stop)  # for a generator that is left half read
        try:
            yield listener
        finally:
            atexit.unregister(listener.stop)
            listener.stop()


def utterances(
    input: str | int | Listener | None = None,
    *,
    rate: int | None = 16_000,
    padding: float = 0.2,
    longest: float = 30.0,
    input_rate: int | None = None,
    **options: Any,
) -> Iterator[Utterance]:
    """Yield each turn of speech as it ends, as mono audio at `rate` (None keeps the input's).

    A turn gets `padding` seconds on both sides, and one that would pass `longest` seconds is cut at a quiet moment.
    `input` and `options` are those of `listen`, whose `rate` is `input_rate` here. `input` may also be a `Listener`.
    """
    cutting = Cutting(rate, padding, longest)
    if isinstance(input, Listener):
        yield from Turns(input.rate, cutting).cut(input)
    else:
        with listen(input, rate=input_rate, **options) as listener:
            yield from Turns(listener.rate, cutting).cut(listener)
