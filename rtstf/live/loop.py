"""Input, engine, outputs: the loop of a live run."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtstf.engine.alignment import Aligner
from rtstf.engine.findings import Event
from rtstf.errors import Error
from rtstf.limits import check_stream
from rtstf.live.blocks import Known, LiveBlock, LiveEvent, Output, StreamInfo, Stretch
from rtstf.live.inputs import LiveInput
from rtstf.live.status import Status
from rtstf.live.watch import InputWatch
from rtstf.separator import Streaming
from rtstf.settings.live import STANDARD_STREAM
from rtstf.settings.schema import Settings

REFRESH_S = 0.25  # of audio: how old a block's talkers may be when no event has touched them
LOAD_MEMORY_S = 2.0


class _Outputs:
    """Hands each block to every output. One that breaks is reported and left out, and the others go on."""

    def __init__(self, outputs: Sequence[Output], status: Status) -> None:
        self._outputs, self._status = outputs, status
        self._broken: set[Output] = set()

    def write(self, block: LiveBlock) -> None:
        for output in self._outputs:
            try:
                if output not in self._broken:
                    output.write(block)
            except Exception as error:
                self._broken.add(output)
                self._status.fail(output.where, error)

    def close(self) -> None:
        for output in self._outputs:
            try:
                output.close()
            except Exception as error:
                self._status.fail(output.where, error)


class LiveLoop:
    def __init__(self, source: LiveInput, settings: Settings, status: Status, *, growing: bool = False) -> None:
        """`growing` asks for each talker's own stream even when nothing is recorded."""
        self._source, self._settings, self._status = source, settings, status
        try:
            microphones = settings.microphones(source.channels)
            check_stream(source.rate, len(microphones))
        except Error as error:
            raise type(error)(f"{source.name}: {error}") from error
        self._separator = Streaming(
            source.rate, source.channels, settings, growing=growing or bool(settings.live.record)
        )
        self.stream = StreamInfo(
            device=source.name,
            rate=source.rate,
            channels=source.channels,
            sources=settings.columns,
            residual=settings.residual,
            latency=self._separator.latency,
            timing=source.timing,
            can_wait=lambda: source.can_wait,
        )
        self._watch = InputWatch(self.stream, microphones, status)
        self._aligner = Aligner(0, self.stream.latency)
        self._taken = self._given = self._settled = 0  # frames in, frames out, and frames out by talker
        self._no_input: NDArray[Any] = np.zeros((0, source.channels), np.float32)
        self._no_voices = np.zeros((0, self.stream.columns), np.float32)
        self._known, self._known_at = Known.of(self._separator), 0

    def run(self, outputs: Sequence[Output], observers: Sequence[Output] = ()) -> None:
        """Run to the end, and close everything. `observers` close last, so that they hear what the `outputs` lost."""
        first, last = _Outputs(outputs, self._status), _Outputs(observers, self._status)

        def hand_out(block: LiveBlock) -> None:
            first.write(block)
            last.write(block)

        with ExitStack() as ending:  # last in, first out; and each step runs, whatever the others raise
            ending.callback(last.close)
            ending.push(lambda _, error, __: last.write(self._farewell(error)))
            ending.callback(first.close)
            ending.callback(self._save_profile)
            ending.callback(lambda: hand_out(self._flush()))
            ending.callback(self._source.close)
            for captured in self._source.blocks():
                audio = captured.audio[: self._frames_left]
                hand_out(self._block(audio, self._separate(audio), captured.stamp))
                if not captured.is_gap:
                    self._watch.feed(audio)
                if self._frames_left == 0:
                    break
            if not self._status.stop_reason:
                self._watch.refuse_mono()

    @property
    def _frames_left(self) -> int | None:
        duration = self._settings.live.duration
        return None if duration is None else round(duration * self.stream.rate) - self._taken

    def _separate(self, audio: NDArray[Any]) -> NDArray[np.float32]:
        if not len(audio):
            return self._no_voices
        stream, status = self.stream, self._status
        if not self._taken:
            self._no_input = audio[:0].copy()
            status.note(
                "started",
                time=0.0,
                device=stream.device,
                rate=stream.rate,
                channels=stream.channels,
                sources=stream.sources,
                residual=stream.residual or None,
                latency_ms=stream.latency_ms(),
                output_latency_ms=stream.latency_ms(status.output_delay) if status.output_delay else None,
            )
        began = time.perf_counter()
        voices: NDArray[np.float32] = self._separator.process(audio)
        seconds = len(audio) / stream.rate
        status.load += (time.perf_counter() - began - status.load * seconds) / max(LOAD_MEMORY_S, seconds)
        self._taken += len(audio)
        return voices

    def _block(self, audio: NDArray[Any], voices: NDArray[np.float32], stamp: float) -> LiveBlock:
        rate = self.stream.rate
        audio, voices = self._aligner.push(audio, voices)
        events: list[Event] = [*self._status.events(self._taken / rate), *self._separator.events()]
        if events or self._taken > self._known_at + REFRESH_S * rate:
            self._known, self._known_at = Known.of(self._separator), self._taken
        settled = None
        if (talkers := self._separator.settled()) is not None:
            settled = Stretch(self._settled, talkers)
            self._settled = settled.end
        block = LiveBlock(voices, audio, self._given, rate, tuple(events), self._known, stamp, settled=settled)
        self._given += len(voices)
        return block

    def _flush(self) -> LiveBlock:
        self._known_at = -self.stream.rate  # stale, so that the last block has the last word
        return replace(self._block(self._no_input, self._separator.flush(), 0), last=True)

    def _save_profile(self) -> None:
        if path := self._settings.save_profile:
            piped = self._settings.live.input == STANDARD_STREAM
            self._separator.profile().save(path, inputs=[Path("/dev/stdin")] if piped else [])

    def _farewell(self, error: BaseException | None) -> LiveBlock:
        status, seconds = self._status, self._taken / self.stream.rate
        reason = (
            str(error) if error else status.stop_reason or ("duration" if self._frames_left == 0 else "end of input")
        )
        stopped = LiveEvent("stopped", seconds, reason=reason, frames=self._taken, dropped=status.dropped)
        events = (*status.events(seconds, final=True), stopped)
        return LiveBlock(self._no_voices, self._no_input, self._given, self.stream.rate, events, self._known)
