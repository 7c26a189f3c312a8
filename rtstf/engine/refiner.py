"""The engine for recordings: it hears each stretch three times.

A scout, which is the causal engine, runs ahead and finds who is where. Then the model rehearses on the stretch, to
learn the room from all of it, and goes over it once more for the output. Only one stretch is ever in memory.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from copy import deepcopy

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from rtstf.engine.blocks import Block
from rtstf.engine.pipeline import REVIEW_S, Pipeline
from rtstf.engine.profile import Profile
from rtstf.engine.script import LATE_S, ROUGH_S, Line, Scene, first_break
from rtstf.engine.tracker import Tracker
from rtstf.settings.schema import Settings

PIECE_S = 0.5  # stretches are made of these
STRETCH_S = 30.0
LOOK_AHEAD_S = 4.0  # so that someone who starts at the end of a stretch is known in it
MOST_SAMPLES = 24_000_000  # in a stretch, which is shorter for many channels at a high rate
LEAST_LATENCY_MS = 64  # delay costs a recording nothing
LONGER_WINDOW, LONGER_ECHOES = 1.125, 1.6  # than live, since there is more to learn them from


class _Scout(Tracker):
    def __init__(self, rate: int, microphones: tuple[int, ...], settings: Settings, profile: Profile | None) -> None:
        self.lines: list[Line] = []
        super().__init__(rate, microphones, replace(settings, filter="mask"), profile)

    def _recast(self, now: float) -> None:
        super()._recast(now)
        self.lines.append(Line(now, self._cast))


class Refiner(Pipeline):
    def __init__(self, rate: int, microphones: tuple[int, ...], settings: Settings, profile: Profile | None) -> None:
        engine = settings.engine
        if engine.latency_ms < LEAST_LATENCY_MS <= engine.window_ms:
            engine = replace(engine, latency_ms=LEAST_LATENCY_MS, hop_ms=LEAST_LATENCY_MS / 2)
        self._scout = _Scout(rate, microphones, replace(settings, engine=engine), profile)
        engine = replace(engine, window_ms=engine.window_ms * LONGER_WINDOW, echo_ms=engine.echo_ms * LONGER_ECHOES)
        super().__init__(rate, microphones, replace(settings, engine=engine))
        self._scene = Scene([Line(0.0, self._cast)])
        self._rehearsing = False
        self._glimpses: dict[int, NDArray[np.float32]] = {}  # from the rehearsal, by position

    def voices(self, blocks: Iterable[Block]) -> Iterator[Block]:
        pieces: list[Block] = []
        for piece in _recut(blocks, self._framing.hop * max(1, round(PIECE_S / self._framing.hop_s))):
            self._scout._run(piece)
            pieces.append(piece)
            stretch = min(round(STRETCH_S / PIECE_S), max(1, MOST_SAMPLES // pieces[0].size))
            if len(pieces) >= stretch + round(LOOK_AHEAD_S / PIECE_S):
                yield from self._refine(pieces, stretch)
        while pieces:
            yield from self._refine(pieces, len(pieces))
        self._journal.ignored_channels = self._scout.ignored_channels
        yield self._flush()

    def _refine(self, pieces: list[Block], most: int) -> Iterator[Block]:
        """Separate and remove up to `most` pieces, as far as one scene lasts."""
        rate, lines = self._framing.rate, self._scout.lines
        start = self._position / rate
        end, count = first_break(lines, start), len(pieces)
        if end < len(lines):
            count = min(count, max(1, round((lines[end].time - LATE_S - start) * rate / len(pieces[0]))))
        self._scene = Scene(lines[:end] or [Line(start, self._cast)])
        for event in self._scout.events():
            if event.source is None:
                self._journal.add(event)
        self._follow(self._scene.cast(start))
        self._rehearse(pieces[:count])
        for _ in range(min(count, most)):
            yield self._run(pieces.pop(0))
        del lines[: bisect_left(lines, self._position / rate - ROUGH_S, key=lambda line: line.time)]

    def _rehearse(self, pieces: list[Block]) -> None:
        """Learn from the pieces, and return to where they begin."""
        stream, position, passing = deepcopy(self._stream), self._position, deepcopy(self._model.passing())
        self._rehearsing, self._glimpses = True, {}
        for piece in pieces:
            self._run(piece)
        self._rehearsing, self._review_at, self._stream, self._position = False, 0.0, stream, position
        for array, before in zip(self._model.passing(), passing, strict=True):
            array[:] = before
        self._model.settle()

    def _step(self, now: float) -> None:
        model = self._model
        if now >= self._review_at:
            self._review_at = now + REVIEW_S
            self._follow(self._scene.cast(now))
            if not self._rehearsing:
                self._journal.note_cast(self._cast, now)
        if self._rehearsing:
            self._journal.expect_levels(model.demix(self._stream), self._cast)
            self._glimpses[self._position] = model.glimpse()
            return
        if (glimpse := self._glimpses.pop(self._position + self._framing.hop, None)) is not None:
            model.foresee(glimpse)
        levels = model.demix(self._stream)
        model.emit(self._stream)
        self._journal.note_levels(levels, now)


def _recut(blocks: Iterable[Block], size: int) -> Iterator[Block]:
    """Yield copies of `size` frames, and then the rest, so that the result does not depend on the blocks."""
    parts: list[Block] = []
    wanted = size
    for block in blocks:
        while len(block):
            parts.append(block[:wanted].copy())
            block, wanted = block[wanted:], wanted - len(parts[-1])
            if not wanted:
                yield np.concatenate(parts)
                parts, wanted = [], size
    if parts:
        yield np.concatenate(parts)
