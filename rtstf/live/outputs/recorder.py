"""`--record`: a folder for each run, holding the input, the sources and a report, in one part or many."""

import itertools
import math
import time
from collections import deque
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from rtstf.arrays import joined
from rtstf.audio.files import AudioWriter, Subtype, cannot_write, writing
from rtstf.audio.rotation import board_order
from rtstf.audio.tracks import Tracks
from rtstf.batch.outputs import write_residual
from rtstf.engine.findings import Event
from rtstf.errors import Error
from rtstf.live.blocks import Known, LiveBlock, StreamInfo, Stretch
from rtstf.live.outputs.backlog import Policy
from rtstf.live.outputs.spool import Spool
from rtstf.live.status import Status
from rtstf.results.names import INPUT_NAME, part_name
from rtstf.results.publishing import replacing
from rtstf.results.report import Report, build_report, source_count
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
    """One set of files, which hold an unbroken stretch of the run. The sources may trail the input until it closes."""

    def __init__(self, folder: Path, number: int, start: int, stream: StreamInfo, settings: Settings) -> None:
        self.number, self.start, self.end = number, start, start
        self._folder, self._stream, self._settings = folder, stream, settings
        self._input: AudioWriter | None = None
        self._sources = SourceFiles(folder, stream.rate, live=True, part=number)
        self._missed = 0  # frames of input whose sources never came

    def write_input(self, raw: NDArray[Any]) -> None:
        if self._input is None:
            path, subtype = self._folder / part_name(INPUT_NAME, self.number), _SUBTYPES[raw.dtype.name]
            self._input = AudioWriter(path, self._stream.rate, raw.shape[1], subtype, keep_current=True, private=True)
        try:
            self._input.write(raw)
        except Error:
            self._input.truncate(self.end - self.start)
            raise
        self.end += len(raw)

    def write_sources(self, voices: Stretch, count: int = 0) -> None:
        """Add what belongs here to all the sources' files, or to none. Silence stands for any frames before it."""
        written = self.start + self._sources.frames
        first, last = (min(max(frame, written), self.end) for frame in (voices.start, voices.end))
        if last == written:
            return
        try:
            self._sources.extend(count)
            self._sources.write(np.zeros((first - written, 0), np.float32))
            self._sources.write(voices.audio[max(0, first - voices.start) :][: last - first])
        except Error:
            self._sources.truncate(written - self.start)
            raise
        self._missed += first - written

    def close(self, events: list[Event], known: Known, status: Status) -> None:
        """Give the files one length, and describe them. A part that the disk refused whole leaves nothing behind."""
        if self._input is None:
            return
        try:
            self.write_sources(Stretch(self.end, np.zeros((0, 0), np.float32)))
        except Error:
            self._input.truncate(self._sources.frames)
            status.drop(Recorder.where, self.end - self.start - self._sources.frames)
            self.end = self.start + self._sources.frames
        with ExitStack() as files:
            for path in [self._input.path, *self._sources.paths] if self.end == self.start else ():
                files.callback(path.unlink)
            files.callback(self._input.close)
            files.callback(self._sources.close)
        if self.end > self.start:
            report = self._report(events, known)
            report = structs.replace(
                report, input=self._input.path.name, start_frame=self.start, dropped=status.dropped
            )
            self._publish(report, self._input.path)

    def _report(self, events: list[Event], known: Known) -> Report:
        rate, settings, frames = self._stream.rate, self._settings, self.end - self.start
        timeline = Timeline(by_talker=not settings.cap)
        timeline.add(structs.replace(event, time=max(0, event.time - self.start / rate)) for event in events)
        report = build_report(known, timeline, settings, rate=rate, frames=frames, sources=len(self._sources.paths))
        missed = f"the disk failed, so the sources are silent for {self._missed / rate:.2f} s that the input holds"
        return structs.replace(report, warnings=[*(report.warnings or ()), *[missed] * (self._missed > 0)])

    def _publish(self, report: Report, recording: Path) -> None:
        """The residual comes last: only now is it known at which channels the sources are heard."""
        stream, settings = self._stream, self._settings
        report.with_files(part=self.number).write(self._folder, recording.stem, part=self.number, private=True)
        if settings.residual:
            report = report.with_residual(settings.microphones(stream.channels)[0] + 1).with_files(part=self.number)
            blocks = map(board_order(settings, stream.rate, stream.channels), Tracks([recording]).blocks())
            with replacing(self._folder / report.audio_files[-1], [recording]) as draft:
                write_residual(draft, blocks, self._sources.paths, report)
            report.write(self._folder, recording.stem, part=self.number, private=True)


class Recorder:
    """A new part starts at each multiple of `rotate`, and after audio was lost to a full or slow disk."""

    where = "record"

    def __init__(self, stream: StreamInfo, parent: Path, settings: Settings, status: Status) -> None:
        self._stream, self._settings, self._status = stream, settings, status
        self.folder = new_folder(parent)
        rotate = settings.live.rotate
        self._rotate = None if rotate is None else round(rotate * stream.rate)
        self._parts: deque[_Part] = deque()  # the last one takes the input, and the others wait for their sources
        self._finished = 0  # parts with audio in them
        self._known = Known((), {}, 0)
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
        raw, known, at = np.concatenate([block.input for block in blocks]), blocks[-1].known, start
        audio = joined(block.lasting.audio for block in blocks)[:, : self._settings.cap]
        voices, self._known = Stretch(blocks[0].lasting.start, audio), known
        try:
            while at < end:
                until = min(end, at - at % self._rotate + self._rotate) if self._rotate else end
                self._part_at(at).write_input(raw[at - start : until - start])
                at = until
                for part in self._parts:
                    part.write_sources(voices, source_count(known, self._settings))
                while len(self._parts) > 1 and self._parts[0].end <= voices.end:
                    self._close_part(self._parts[1].start)
        except Error as error:
            self._status.drop(self.where, end - at)
            if self._retry_at is None:
                self._status.fail(self.where, error)
            self._retry_at = time.monotonic() + RETRY_S
            self._close_all(end)
        else:
            if self._retry_at is not None:
                self._retry_at = None
                self._status.note("output_restored", where=self.where)

    def _part_at(self, frame: int) -> _Part:
        parts = self._parts
        if not parts or parts[-1].end != frame or (self._rotate and frame % self._rotate == 0):
            with writing(self.folder):
                self.folder.mkdir(0o700, parents=True, exist_ok=True)  # it may have been deleted to make room
            number = parts[-1].number + 1 if parts else self._finished + 1
            parts.append(_Part(self.folder, number, frame, self._stream, self._settings))
        return parts[-1]

    def _close_part(self, next_frame: float) -> None:
        """Close the oldest part with the events before `next_frame`. Speech that is going on opens the next one too."""
        part, boundary = self._parts.popleft(), next_frame / self._stream.rate
        events = [self._events.popleft() for _ in range(len(self._events))]
        earlier = [event for event in events if event.time < boundary]
        latest = {(e.source, e.talker): e for e in earlier if e.event in ("speech_started", "speech_ended")}
        going_on = [event for event in latest.values() if event.event == "speech_started"]
        self._events.extendleft(reversed(going_on + [event for event in events if event.time >= boundary]))
        try:
            with writing(self.folder):
                part.close(earlier, self._known, self._status)
        finally:
            self._finished = part.number if part.end > part.start else self._finished

    def _close_all(self, next_frame: float) -> Exception | None:
        """Close every part, whatever fails. Return the first failure."""
        failure = None
        while self._parts:
            try:
                self._close_part(self._parts[1].start if len(self._parts) > 1 else next_frame)
            except Exception as error:
                failure = failure or error
        return failure

    def _finish(self) -> None:
        if (error := self._close_all(math.inf)) and not self._spool.error:  # which has been told already
            self._status.fail(self.where, error)
        with suppress(OSError):
            self.folder.rmdir()  # only if nothing was recorded
