"""Cuts the separated streams into turns of speech, by the engine's events."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import soxr
from numpy.typing import NDArray

from rtstf.engine.findings import Event
from rtstf.errors import UsageError
from rtstf.limits import MAX_RATE, MIN_RATE
from rtstf.live.blocks import LiveBlock, Stretch

HINDSIGHT_S = 6.0  # a new talker's speech is announced up to about 4 s late, so audio is kept for longer than that
CUT_WITHIN = 0.25  # a turn that is too long is cut in this last share of it
QUIET_S = 0.05  # at the middle of its quietest stretch of this length


@dataclass(frozen=True)
class Utterance:
    source: int
    start: float  # seconds of input at the first sample of `audio`, padding included
    end: float
    audio: NDArray[np.float32]  # (frames,)
    rate: int
    azimuth: float | None
    talker: int | None = None  # the same as `source`, unless the outputs are capped


@dataclass(frozen=True)
class Cutting:
    rate: int | None
    padding: float
    longest: float

    def __post_init__(self) -> None:
        if self.rate is not None and not MIN_RATE <= self.rate <= MAX_RATE:
            raise UsageError(f"a rate of {self.rate} Hz is outside {MIN_RATE} to {MAX_RATE} Hz: choose one within")
        if not (0 <= self.padding <= 5 and 2 * self.padding + 1 <= self.longest <= 3600):
            raise UsageError("padding must be 0 to 5 s, and longest from 1 s more than twice that up to 3600 s")


@dataclass
class _Turn:
    source: int
    talker: int | None
    start: int  # frames, padding included
    end: float = math.inf
    azimuth: float | None = None


class Turns:
    def __init__(self, rate: int, cutting: Cutting) -> None:
        self._rate, self._output_rate = rate, cutting.rate or rate
        self._padding, self._longest = round(cutting.padding * rate), round(cutting.longest * rate)
        self._blocks: deque[Stretch] = deque()
        self._turns: list[_Turn] = []
        self._now = 0  # the frames so far

    def cut(self, blocks: Iterable[LiveBlock]) -> Iterator[Utterance]:
        for block in blocks:
            for event in block.events:
                self._follow(event, event.talker if block.settled else event.source)
            if len((stretch := block.lasting).audio):
                self._blocks.append(stretch)
                self._now = stretch.end
            yield from self._finished()
            self._forget()
        for turn in self._turns:
            turn.end = min(turn.end, self._now)
        yield from self._finished()

    def _follow(self, event: Event, source: int | None) -> None:
        who = event.talker, event.talker or source  # a talker stays who they are on any column
        going = next((t for t in self._turns if (t.talker, t.talker or t.source) == who and t.end == math.inf), None)
        frame = round(event.time * self._rate)
        if going is None:
            if event.event == "speech_started" and source:
                self._turns.append(_Turn(source, event.talker, max(0, frame - self._padding), azimuth=event.azimuth))
        elif event.event == "speech_ended":
            going.end = frame + self._padding
        elif event.azimuth is not None:
            going.azimuth = event.azimuth

    def _finished(self) -> Iterator[Utterance]:
        for turn in sorted(self._turns, key=lambda turn: turn.end):
            while min(turn.end, self._now) > turn.start + self._longest:
                audio = self._audio(turn, turn.start + self._longest)
                length = self._quiet_moment(audio)
                yield self._utterance(turn, audio[:length])
                turn.start += length
            if turn.end <= self._now:
                self._turns.remove(turn)
                if turn.end > turn.start:
                    yield self._utterance(turn, self._audio(turn, int(turn.end)))

    def _quiet_moment(self, audio: NDArray[np.float32]) -> int:
        size = round(QUIET_S * self._rate)
        count = int(CUT_WITHIN * len(audio)) // size
        energies = np.square(audio[-count * size :]).reshape(count, size).sum(axis=1)
        return len(audio) - (count - int(energies.argmin())) * size + size // 2

    def _audio(self, turn: _Turn, end: int) -> NDArray[np.float32]:
        """Return the turn up to `end`, with silence where blocks were dropped."""
        audio = np.zeros(end - turn.start, np.float32)
        for block in self._blocks:
            first, last = max(turn.start, block.start), min(end, block.end)
            if first < last and turn.source <= block.audio.shape[1]:
                voice = block.audio[:, turn.source - 1]
                audio[first - turn.start : last - turn.start] = voice[first - block.start : last - block.start]
        return audio

    def _utterance(self, turn: _Turn, audio: NDArray[np.float32]) -> Utterance:
        start, end = turn.start / self._rate, (turn.start + len(audio)) / self._rate
        if self._output_rate != self._rate:
            audio = soxr.resample(audio, self._rate, self._output_rate)
        return Utterance(turn.source, start, end, audio, self._output_rate, turn.azimuth, turn.talker)

    def _forget(self) -> None:
        needed = min([self._now - HINDSIGHT_S * self._rate - self._padding, *(turn.start for turn in self._turns)])
        while self._blocks and self._blocks[0].end < needed:
            self._blocks.popleft()
