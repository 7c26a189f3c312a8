"""The engine for recordings.

The causal engine runs ahead and finds who is where. Then two models with different windows each make two passes over
the stretch, and their outputs are averaged, since their errors differ. Only one stretch is ever in memory.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator

import numpy as np
from msgspec.structs import replace

from rtstf.engine.alignment import Aligner
from rtstf.engine.blocks import Block
from rtstf.engine.config import Config
from rtstf.engine.frontend.stft import Framing
from rtstf.engine.offline.trajectories import LATE_S, Trajectories, first_break
from rtstf.engine.offline.two_pass import TwoPass
from rtstf.engine.online import OnlineEngine
from rtstf.engine.snapshot import Entry
from rtstf.engine.track.reporter import Reporter
from rtstf.engine.tuning import Tuning
from rtstf.engine.warm import Room

PIECE_S = 0.5  # stretches are made of these
STRETCH_S = 30.0
LOOK_AHEAD_S = 4.0  # so that someone who starts at the end of a stretch is known in it
MOST_SAMPLES = 24_000_000  # in a stretch, which is shorter for many channels at a high rate
LEAST_LATENCY_MS = 64  # delay costs a recording nothing
SECOND_HOPS = 4  # in the second model's window
PANNED_MS = 0.01  # sources with no delay beyond this were not recorded by spaced microphones


class OfflineEngine:
    def __init__(self, config: Config, tuning: Tuning, room: Room | None = None) -> None:
        engine = config.engine
        if engine.latency_ms < LEAST_LATENCY_MS <= engine.window_ms:
            engine = replace(engine, latency_ms=LEAST_LATENCY_MS, hop_ms=LEAST_LATENCY_MS / 2)
        self._history: list[Entry] = []
        self._ahead = OnlineEngine(replace(config, linear=False, engine=engine), tuning, room, self._history)
        engine = replace(engine, echo_ms=engine.echo_ms * tuning.longer_echo)
        self._config, self._tuning = replace(config, engine=engine), tuning
        config = replace(config, engine=replace(engine, window_ms=engine.window_ms * tuning.longer_window))
        self.reporter = Reporter(config, Framing(config.rate, config.engine, tuning), tuning)
        self._passes = [TwoPass(config, tuning, self.reporter)]
        self.model = self._passes[0].model

    def run(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """Yield `(frames, columns)`, aligned with the blocks, and exactly as long."""
        pieces: list[Block] = []
        for piece in _recut(blocks, round(PIECE_S * self._config.rate)):
            self._ahead.process(piece)
            pieces.append(piece)
            stretch = min(round(STRETCH_S / PIECE_S), max(1, MOST_SAMPLES // pieces[0].size))
            if len(pieces) >= stretch + round(LOOK_AHEAD_S / PIECE_S):
                yield from self._separate(pieces, stretch)
        while pieces:
            yield from self._separate(pieces, len(pieces))
        self.reporter.ignored_channels = self._ahead.reporter.ignored_channels
        self.reporter.bad_samples = self._ahead.reporter.bad_samples
        if len(self._passes) > 1:
            with self.reporter.ending(self._passes[0].transform.seconds):
                last = self._average([passes.flush() for passes in self._passes])
            yield last

    def _separate(self, pieces: list[Block], most: int) -> Iterator[Block]:
        """Separate and remove up to `most` pieces, as far as one set of microphones and talkers lasts."""
        history, transform = self._history, self._passes[0].transform
        end, count = first_break(history, transform.seconds), len(pieces)
        if end < len(history):
            count = min(count, max(1, round((history[end].time - LATE_S - transform.seconds) / PIECE_S)))
        trajectories = Trajectories(history[:end] or [Entry(transform.seconds, self.model.tracks)], self._tuning)
        for event in self._ahead.reporter.events():
            if event.source is None:
                self.reporter.add(event)
        if len(self._passes) == 1:
            self._add_second_model(trajectories)
        for passes in self._passes:
            passes.learn(trajectories, pieces[:count])
        for _ in range(min(count, most)):
            piece = pieces.pop(0)
            yield self._average([passes.process(piece) for passes in self._passes])
        del history[: bisect_left(history, transform.seconds - self._tuning.rough_s, key=lambda entry: entry.time)]

    def _add_second_model(self, first: Trajectories) -> None:
        """Its window suits the first stretch."""
        delay, engine, tuning = first.at(0.0).delay, self._config.engine, self._tuning
        panned = len(delay) > 1 and np.ptp(delay, axis=1).max() < PANNED_MS
        window = engine.window_ms * (tuning.second_window_panned if panned else tuning.second_window)
        engine = replace(engine, window_ms=window, latency_ms=window, hop_ms=window / SECOND_HOPS)
        self._passes.append(TwoPass(replace(self._config, engine=engine), tuning))
        self._aligner = Aligner(*(passes.transform.framing.latency for passes in self._passes))

    def _average(self, outputs: list[Block]) -> Block:
        first, second = self._aligner.push(*outputs)
        first += second
        first /= 2
        return first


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
