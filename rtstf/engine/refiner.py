"""The engine for recordings.

A scout, which is the causal engine, runs ahead and finds who is where. Then two models with different windows each
rehearse on the stretch and separate it, and their outputs are averaged, since their errors differ. Only one stretch is
ever in memory.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator

import numpy as np
from msgspec.structs import replace

from rtstf.engine.blocks import Block
from rtstf.engine.rehearsal import Rehearsed
from rtstf.engine.script import LATE_S, ROUGH_S, Line, Scene, first_break
from rtstf.engine.tracker import Tracker
from rtstf.results.profile import Profile
from rtstf.settings.schema import Settings

PIECE_S = 0.5  # stretches are made of these
STRETCH_S = 30.0
LOOK_AHEAD_S = 4.0  # so that someone who starts at the end of a stretch is known in it
MOST_SAMPLES = 24_000_000  # in a stretch, which is shorter for many channels at a high rate
LEAST_LATENCY_MS = 64  # delay costs a recording nothing
LONGER_WINDOW, LONGER_ECHOES = 1.125, 1.6  # than live, since there is more to learn them from
PARTNER_WINDOW, PANNED_PARTNER_WINDOW = 2.0, 0.625  # times the live window: longer holds more of a room's response
PARTNER_HOPS = 4  # in its window
PANNED_MS = 0.01  # sources with no delay beyond this were not recorded by spaced microphones


class _Scout(Tracker):
    def __init__(self, rate: int, microphones: tuple[int, ...], settings: Settings, profile: Profile | None) -> None:
        self.lines: list[Line] = []
        super().__init__(rate, microphones, replace(settings, filter="mask"), profile)

    def _recast(self, now: float) -> None:
        super()._recast(now)
        self.lines.append(Line(now, self._cast))


class _Partner(Rehearsed):
    """The second model, whose window suits the first scene."""

    def __init__(self, rate: int, microphones: tuple[int, ...], settings: Settings, scene: Scene) -> None:
        delay = scene.cast(0.0).delay
        panned = len(delay) > 1 and np.ptp(delay, axis=1).max() < PANNED_MS
        window = settings.engine.window_ms * (PANNED_PARTNER_WINDOW if panned else PARTNER_WINDOW)
        engine = replace(settings.engine, window_ms=window, latency_ms=window, hop_ms=window / PARTNER_HOPS)
        super().__init__(rate, microphones, replace(settings, engine=engine))


class Refiner(Rehearsed):
    def __init__(self, rate: int, microphones: tuple[int, ...], settings: Settings, profile: Profile | None) -> None:
        engine = settings.engine
        if engine.latency_ms < LEAST_LATENCY_MS <= engine.window_ms:
            engine = replace(engine, latency_ms=LEAST_LATENCY_MS, hop_ms=LEAST_LATENCY_MS / 2)
        self._scout = _Scout(rate, microphones, replace(settings, engine=engine), profile)
        engine = replace(engine, echo_ms=engine.echo_ms * LONGER_ECHOES)
        self._partner_setup = rate, microphones, replace(settings, engine=engine)
        self._partner: _Partner | None = None
        engine = replace(engine, window_ms=engine.window_ms * LONGER_WINDOW)
        super().__init__(rate, microphones, replace(settings, engine=engine))

    def voices(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """The models lag by different amounts, so the earlier output waits for the later."""
        waiting: list[Block] = [np.zeros((0, self.settings.columns), np.float32)] * 2
        for outputs in self._both(blocks):
            waiting = [np.concatenate(parts) for parts in zip(waiting, outputs, strict=True)]
            ready = min(map(len, waiting))
            yield (waiting[0][:ready] + waiting[1][:ready]) / np.float32(2)
            waiting = [output[ready:] for output in waiting]

    def _both(self, blocks: Iterable[Block]) -> Iterator[tuple[Block, Block]]:
        pieces: list[Block] = []
        for piece in _recut(blocks, round(PIECE_S * self._framing.rate)):
            self._scout._run(piece)
            pieces.append(piece)
            stretch = min(round(STRETCH_S / PIECE_S), max(1, MOST_SAMPLES // pieces[0].size))
            if len(pieces) >= stretch + round(LOOK_AHEAD_S / PIECE_S):
                yield from self._refine(pieces, stretch)
        while pieces:
            yield from self._refine(pieces, len(pieces))
        self._journal.ignored_channels = self._scout.ignored_channels
        if self._partner:
            yield self._align(self._flush()), self._partner._align(self._partner._flush())

    def _refine(self, pieces: list[Block], most: int) -> Iterator[tuple[Block, Block]]:
        """Separate and remove up to `most` pieces, as far as one scene lasts."""
        rate, lines = self._framing.rate, self._scout.lines
        start = self._position / rate
        end, count = first_break(lines, start), len(pieces)
        if end < len(lines):
            count = min(count, max(1, round((lines[end].time - LATE_S - start) / PIECE_S)))
        scene = Scene(lines[:end] or [Line(start, self._cast)])
        for event in self._scout.events():
            if event.source is None:
                self._journal.add(event)
        partner = self._partner = self._partner or _Partner(*self._partner_setup, scene)
        self.rehearse(scene, pieces[:count])
        partner.rehearse(scene, pieces[:count])
        for _ in range(min(count, most)):
            piece = pieces.pop(0)
            yield self._align(self._run(piece)), partner._align(partner._run(piece))
        del lines[: bisect_left(lines, self._position / rate - ROUGH_S, key=lambda line: line.time)]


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
