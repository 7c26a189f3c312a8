"""Live separation from Python: `listen` for blocks and events, and `utterances` for whole turns of speech."""

import atexit
import logging
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

from rtstf.engine.findings import Event
from rtstf.live.blocks import LiveBlock, Output, StreamInfo
from rtstf.live.inputs import open_input
from rtstf.live.loop import LiveLoop
from rtstf.live.outputs.backlog import Backlog, Policy
from rtstf.live.outputs.checks import check_outputs
from rtstf.live.outputs.opening import open_outputs
from rtstf.live.status import Status
from rtstf.live.turns import Cutting, Turns, Utterance
from rtstf.results.remarks import SHARING
from rtstf.settings import Presets, resolve
from rtstf.settings.live import LiveSettings
from rtstf.settings.schema import Settings

BACKLOG_S = 120.0  # of audio, kept for a caller who is busy: recognising a long turn, say
BACKLOG_SAMPLES = 2**25  # 128 MB, which is the tighter bound for large arrays
BACKLOG_EVENTS = 10_000


class _Mailbox:
    """Blocks on their way to the caller. When it is full the oldest audio goes, and its events move to the next."""

    where = "listener"

    def __init__(self, stream: StreamInfo, status: Status) -> None:
        self._orphans: deque[Event] = deque(maxlen=BACKLOG_EVENTS)
        policy = Policy(stream.frames_within(BACKLOG_S, BACKLOG_SAMPLES), stream.can_wait)
        self._backlog: Backlog[LiveBlock] = Backlog(
            self.where, status, policy, lambda b: self._orphans.extend(b.events)
        )

    def write(self, block: LiveBlock) -> None:
        if block.frames or block.events:
            self._backlog.put(block, block.frames)

    def close(self) -> None:
        self._backlog.close()

    def take(self) -> LiveBlock | None:
        with self._backlog.changed:
            blocks, orphans = self._backlog.take(), tuple(self._orphans)
            self._orphans.clear()
        return replace(blocks[0], events=orphans + blocks[0].events) if blocks else None


class Listener:
    """Iterate over it for each `LiveBlock`, until the input ends or `stop` is called.

    Separation runs on a thread of its own, so a caller that pauses holds up neither the device nor another output.
    """

    def __init__(self, loop: LiveLoop, settings: Settings, status: Status) -> None:
        stream = loop.stream
        self.device, self.rate, self.channels = stream.device, stream.rate, stream.channels
        self.sources, self.latency = stream.sources, stream.latency
        self._loop, self._status, self._mailbox = loop, status, _Mailbox(stream, status)
        self._error: Exception | None = None
        outputs = open_outputs(stream, settings, status)
        self._thread = threading.Thread(target=self._run, args=outputs, name="rtstf", daemon=True)
        self._thread.start()

    def __iter__(self) -> Iterator[LiveBlock]:
        while block := self._mailbox.take():
            if any(event.event == "output_shared" for event in block.events):
                logging.getLogger("rtstf").warning(SHARING)
            yield block
        self._thread.join()
        if error := self._error or self._status.failure:
            raise error

    def stop(self) -> None:
        """End the run and finish its files. The blocks that are left can still be read."""
        self._status.stop("asked")
        self._thread.join()

    def _run(self, outputs: list[Output], observers: list[Output]) -> None:
        try:
            self._loop.run(outputs, [*observers, self._mailbox])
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
        listener = Listener(LiveLoop(source, settings, status, growing=True), settings, status)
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
