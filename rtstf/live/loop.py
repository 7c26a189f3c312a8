"""LiveInput, engine, outputs: the loop of a live run."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from rtstf.audio.distinct import DistinctChannels
from rtstf.engine.findings import Event
from rtstf.errors import Error
from rtstf.limits import check_stream
from rtstf.live.blocks import Known, LiveBlock, LiveEvent
from rtstf.live.inputs import LiveInput
from rtstf.live.status import Status
from rtstf.separator import Separator
from rtstf.settings.schema import Settings

REFRESH_S = 0.25  # of audio: how old a block's talkers may be when no event has touched them
LOAD_MEMORY_S = 2.0
MONO_AFTER_S = 3.0  # of sound: two real microphones differ at once, by their noise
MONO_RECORDING_AFTER_S = 60.0  # but a mixed recording may open on one talker in the centre


class Output(Protocol):
    def write(self, block: LiveBlock) -> None:
        """Take a block. It may wait only for a source that can."""

    def close(self) -> None: ...


class LiveLoop:
    def __init__(self, source: LiveInput, settings: Settings, status: Status) -> None:
        self.source, self.settings, self.status = source, settings, status
        self.rate, self.columns = source.rate, settings.columns
        try:
            self._microphones = list(settings.microphones(source.channels))
            check_stream(source.rate, len(self._microphones))
        except Error as error:
            raise type(error)(f"{source.name}: {error}") from error
        self._separator = Separator(source.rate, source.channels, preset=settings)
        self.latency: int = self._separator.latency
        self._distinct: DistinctChannels | None = DistinctChannels(len(self._microphones))
        self._sounding = 0  # frames that `_distinct` has heard
        self._taken = self._given = 0  # frames in, and frames out
        self._early = self.latency  # frames of output still to come from before the input began
        self._awaiting = np.zeros((0, source.channels), np.float32)  # the input whose voices the engine still holds
        self._known, self._known_at = Known.of(self._separator), 0

    @property
    def description(self) -> dict[str, Any]:
        """The fields of the `started` event."""
        return {
            "device": self.source.name,
            "rate": self.rate,
            "channels": self.source.channels,
            "sources": self.columns,
            "latency_ms": round(1000 * self.latency / self.rate, 1),
        }

    def run(self, outputs: Sequence[Output], observers: Sequence[Output] = ()) -> None:
        """Run to the end, and close everything. `observers` close last, so that they hear what the `outputs` lost."""
        everyone = [*outputs, *observers]
        with ExitStack() as ending:  # last in, first out; and each step runs, whatever the others raise
            for observer in observers:
                ending.callback(observer.close)
            ending.push(lambda _, error, __: self._announce_end(observers, error))
            for output in reversed(outputs):
                ending.callback(output.close)
            ending.callback(self._save_profile)
            ending.callback(self._flush, everyone)
            ending.callback(self.source.close)
            self._separate(everyone)

    def _separate(self, outputs: Sequence[Output]) -> None:
        duration = self.settings.live.duration
        limit = None if duration is None else round(duration * self.rate)
        for captured, stamp in self.source.blocks():
            audio = captured if limit is None else captured[: limit - self._taken]
            _hand_out(self._block(self._process(audio), stamp), outputs)
            self._refuse_mono(audio)
            if self._taken == limit:
                break
        if self._distinct and not self.status.stop_reason:
            self._check_distinct(self._distinct)

    def _process(self, audio: NDArray[Any]) -> NDArray[np.float32]:
        if not len(audio):
            return np.zeros((0, self.columns), np.float32)
        if not self._taken:
            self.status.note("started", time=0.0, **self.description)
        began = time.perf_counter()
        voices: NDArray[np.float32] = self._separator.process(audio)
        seconds = len(audio) / self.rate
        self.status.load += (time.perf_counter() - began - self.status.load * seconds) / max(LOAD_MEMORY_S, seconds)
        self._awaiting = np.concatenate([self._awaiting, audio], dtype=audio.dtype, casting="unsafe")
        self._taken += len(audio)
        return voices

    def _block(self, voices: NDArray[np.float32], stamp: float) -> LiveBlock:
        """Line the engine's output up with its input, which drops the first `latency` frames."""
        early = min(self._early, len(voices))
        voices, self._early = voices[early:], self._early - early
        aligned, self._awaiting = self._awaiting[: len(voices)], self._awaiting[len(voices) :]
        events: list[Event] = [*self.status.events(self._taken / self.rate), *self._separator.events()]
        if events or self._taken > self._known_at + REFRESH_S * self.rate:
            self._known, self._known_at = Known.of(self._separator), self._taken
        block = LiveBlock(voices, aligned, self._given, self.rate, tuple(events), self._known, stamp)
        self._given += len(voices)
        return block

    def _refuse_mono(self, audio: NDArray[Any]) -> None:
        if self._distinct is None or not audio.any():
            return
        self._distinct.feed(as_float(audio[:, self._microphones]))
        self._sounding += len(audio)
        patience = MONO_RECORDING_AFTER_S if self.source.can_wait else MONO_AFTER_S
        if self._distinct.certain or self._sounding > patience * self.rate:
            self._check_distinct(self._distinct)

    def _check_distinct(self, distinct: DistinctChannels) -> None:
        self._distinct = None
        try:
            distinct.check()
        except Error as error:
            raise Error(f"{self.source.name}: {error}") from error

    def _flush(self, outputs: Sequence[Output]) -> None:
        self._known_at = -self.rate  # stale, so that the last block has the last word
        _hand_out(replace(self._block(self._separator.flush(), 0), last=True), outputs)

    def _save_profile(self) -> None:
        if self.settings.save_profile and self._known.found:  # a run that heard nobody must not replace a good one
            self._separator.profile().save(Path(self.settings.save_profile))

    def _announce_end(self, observers: Sequence[Output], error: BaseException | None) -> None:
        seconds, duration = self._taken / self.rate, self.settings.live.duration
        ran_out = "duration" if duration and self._taken >= round(duration * self.rate) else "end of input"
        reason = str(error) if error else self.status.stop_reason or ran_out
        stopped = LiveEvent("stopped", seconds, reason=reason, frames=self._taken, dropped=self.status.dropped)
        events = (*self.status.events(seconds, final=True), stopped)
        nothing = np.zeros((0, self.columns), np.float32)
        _hand_out(LiveBlock(nothing, self._awaiting[:0], self._given, self.rate, events, self._known), observers)


def as_float(audio: NDArray[Any]) -> NDArray[np.float32]:
    scale = 1 if audio.dtype.kind == "f" else 2.0 ** (1 - 8 * audio.itemsize)
    scaled: NDArray[np.float32] = np.multiply(audio, scale, dtype=np.float32)
    return scaled


def _hand_out(block: LiveBlock, outputs: Sequence[Output]) -> None:
    for output in outputs:
        output.write(block)
