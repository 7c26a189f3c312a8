"""`--record`: a folder for each run, holding the input, the sources and a report, in one part or many."""

import itertools
import math
import time
from collections import deque
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from rtstf.audio.files import AudioWriter, Subtype, cannot_write, writing
from rtstf.engine.findings import Event
from rtstf.errors import Error
from rtstf.live.blocks import Known, LiveBlock, StreamInfo
from rtstf.live.outputs.backlog import Policy
from rtstf.live.outputs.spool import Spool
from rtstf.live.status import Status
from rtstf.results.names import INPUT_NAME, part_name
from rtstf.results.report import build_report, source_count
from rtstf.results.sources import SourceFiles
from rtstf.results.timeline import Timeline
from rtstf.settings.schema import Settings

WRITE_EVERY_S = 0.25  # about what SIGKILL costs
BACKLOG_S = 30.0  # of audio, kept in memory while the disk is slow
BACKLOG_SAMPLES = 2**24  # 64 MB, which is the tighter bound for large arrays
GRACE_S = 30.0  # at a stop, complete files matter more than a quick exit
RETRY_S = 2.0  # after the disk has failed

_SUBTYPES: dict[str, Subtype] = {"int16": "PCM_16", "int32": "PCM_32", "float32": "FLOAT"}


def new_folder(parent: Path) -> Path:
    """Make a private folder named for this moment, in UTC."""
    stamp = time.strftime("%Y-%m-%dT%H-%M-%SZ", time.gmtime())
    with writing(parent):
        parent.mkdir(parents=True, exist_ok=True)
        for attempt in itertools.count(1):
            folder = parent / (stamp if attempt == 1 else f"{stamp}_{attempt}")
            with suppress(FileExistsError):
                folder.mkdir(0o700)
                break
    return folder


class _Part:
    """One set of files, which hold an unbroken stretch of the run."""

    def __init__(self, folder: Path, number: int, start: int, rate: int, settings: Settings) -> None:
        self.number, self.start, self.end = number, start, start
        self._folder, self._rate, self._settings = folder, rate, settings
        self._input: AudioWriter | None = None
        self._sources = SourceFiles(folder, rate, live=True, part=number)

    def write(self, raw: NDArray[Any], voices: NDArray[np.float32], known: Known) -> None:
        """Add a stretch to all the files, or to none."""
        if self._input is None:
            path, subtype = self._folder / part_name(INPUT_NAME, self.number), _SUBTYPES[raw.dtype.name]
            self._input = AudioWriter(path, self._rate, raw.shape[1], subtype, keep_current=True, private=True)
        count = source_count(known, self._settings)
        try:
            self._sources.extend(count)
            self._input.write(raw)
            self._sources.write(voices[:, :count])
        except Error:
            self._input.truncate(self.end - self.start)
            self._sources.truncate(self.end - self.start)
            raise
        self.end += len(raw)

    def close(self, events: list[Event], known: Known, dropped: dict[str, int]) -> None:
        """Finish the files and describe them. One that the disk refused from the start leaves nothing behind."""
        if self._input is None:
            return
        with ExitStack() as files:
            for path in [self._input.path, *self._sources.paths] if self.end == self.start else ():
                files.callback(path.unlink)
            files.callback(self._input.close)
            files.callback(self._sources.close)
        if self.end == self.start:
            return
        rate, timeline = self._rate, Timeline()
        timeline.add(structs.replace(event, time=max(0, event.time - self.start / rate)) for event in events)
        known = replace(known, found=known.found[: len(self._sources.paths)])
        report = structs.replace(
            build_report(known, timeline, self._settings, rate=rate, frames=self.end - self.start),
            input=self._input.path.name,
            start_frame=self.start,
            dropped=dropped,
        )
        report.with_files(part=self.number).write(self._folder, self._input.path.stem, part=self.number, private=True)


class Recorder:
    """A new part starts at each multiple of `rotate`, and after audio was lost to a full or slow disk."""

    where = "record"

    def __init__(self, stream: StreamInfo, parent: Path, settings: Settings, status: Status) -> None:
        self._rate, self._settings, self._status = stream.rate, settings, status
        self.folder = new_folder(parent)
        rotate = settings.live.rotate
        self._rotate = None if rotate is None else round(rotate * stream.rate)
        self._part: _Part | None = None
        self._parts = 0  # finished, with audio in them
        self._known = Known((), (), {}, 0)
        self._events: deque[Event] = deque()  # apart from the blocks, which may be dropped
        self._retry_at: float | None = None
        backlog = stream.frames_within(BACKLOG_S, BACKLOG_SAMPLES)
        policy = Policy(backlog, stream.can_wait, grace=GRACE_S, batch_s=WRITE_EVERY_S)
        self._spool: Spool[LiveBlock] = Spool(self.where, self._status, policy, self._deliver, self._finish)

    def write(self, block: LiveBlock) -> None:
        self._events.extend(event for event in block.events if event.event != "source_moved")
        if block.frames:
            self._spool.put(block, block.frames)

    def close(self) -> None:
        if not self._spool.close():
            self._status.fail(self.where, cannot_write(self.folder, "the disk does not answer"))

    def _deliver(self, blocks: list[LiveBlock]) -> None:
        """Write a batch, which is unbroken because a backlog only ever drops from its front."""
        start, end = blocks[0].start, blocks[-1].start + blocks[-1].frames
        if self._retry_at is not None and time.monotonic() < self._retry_at:
            self._status.drop(self.where, end - start)
            return
        raw, voices = np.concatenate([b.input for b in blocks]), np.concatenate([b.audio for b in blocks])
        self._known, at = blocks[-1].known, start
        try:
            while at < end:
                until = min(end, at - at % self._rotate + self._rotate) if self._rotate else end
                piece = slice(at - start, until - start)
                self._part_at(at).write(raw[piece], voices[piece], self._known)
                at = until
        except Error as error:
            self._status.drop(self.where, end - at)
            if self._retry_at is None:
                self._status.fail(self.where, error)
            self._retry_at = time.monotonic() + RETRY_S
            with suppress(Error):
                self._close_part(end)
        else:
            if self._retry_at is not None:
                self._retry_at = None
                self._status.note("output_restored", where=self.where)

    def _part_at(self, frame: int) -> _Part:
        if self._part and (self._part.end != frame or (self._rotate and frame % self._rotate == 0)):
            self._close_part(frame)
        if self._part is None:
            with writing(self.folder):
                self.folder.mkdir(0o700, parents=True, exist_ok=True)  # it may have been deleted to make room
            self._part = _Part(self.folder, self._parts + 1, frame, self._rate, self._settings)
        return self._part

    def _close_part(self, next_frame: float) -> None:
        """Close the part with the events before `next_frame`. Speech that is still going on opens the next one too."""
        part, self._part = self._part, None
        boundary = next_frame / self._rate
        events = [self._events.popleft() for _ in range(len(self._events))]
        earlier = [event for event in events if event.time < boundary]
        latest = {event.source: event for event in earlier if event.event in ("speech_started", "speech_ended")}
        going_on = [event for event in latest.values() if event.event == "speech_started"]
        self._events.extendleft(reversed(going_on + [event for event in events if event.time >= boundary]))
        if part:
            self._parts += part.end > part.start
            with writing(self.folder):
                part.close(earlier, self._known, self._status.dropped)

    def _finish(self) -> None:
        try:
            self._close_part(math.inf)
        except Error as error:
            self._status.fail(self.where, error)
        with suppress(OSError):
            self.folder.rmdir()  # only if nothing was recorded
