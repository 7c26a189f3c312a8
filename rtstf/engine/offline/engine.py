"""The engine for recordings.

The causal engine first hears the whole recording, and finds who is where. Then two models with different windows each
make two passes over every stretch, and their outputs are averaged, since their errors differ. Only one stretch of audio
is ever in memory.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator

import numpy as np
from msgspec.structs import replace

from rtstf.engine.alignment import Aligner
from rtstf.engine.blocks import Block
from rtstf.engine.config import Config
from rtstf.engine.findings import Event
from rtstf.engine.frontend.stft import Framing
from rtstf.engine.offline.hindsight import Cast
from rtstf.engine.offline.history import History
from rtstf.engine.offline.trajectories import Trajectories, next_stretch
from rtstf.engine.offline.two_pass import TwoPass
from rtstf.engine.online import OnlineEngine
from rtstf.engine.spatial.model import SpatialModel
from rtstf.engine.track.clusters import PANNED_MS
from rtstf.engine.track.reporter import Reporter
from rtstf.engine.tuning import Tuning
from rtstf.engine.warm import Room

PIECE_S = 0.5  # stretches are made of these
STRETCH_S = 30.0
LOOK_AHEAD_S = 4.0  # learned from, so that someone who starts at the end of a stretch is known in it
MOST_SAMPLES = 24_000_000  # in a stretch, which is shorter for many channels at a high rate
LEAST_LATENCY_MS = 64  # delay costs a recording nothing
SECOND_HOPS = 4  # in the second model's window


class OfflineEngine:
    def __init__(self, config: Config, tuning: Tuning, room: Room | None = None) -> None:
        engine = config.engine
        if engine.latency_ms < LEAST_LATENCY_MS <= engine.window_ms:
            engine = replace(engine, latency_ms=LEAST_LATENCY_MS, hop_ms=LEAST_LATENCY_MS / 2)
        self._config, self._tuning = replace(config, engine=engine, by_talker=False, residual=False), tuning
        self._history = History(tuning)
        self._survey = OnlineEngine(replace(self._config, linear=False), tuning, room, self._history.note)
        self._faults: deque[Event] = deque()
        self.model: SpatialModel = self._survey.model
        self.reporter = Reporter(config, Framing(config.rate, engine, tuning), tuning)

    def run(self, read: Callable[[], Iterable[Block]]) -> Iterator[Block]:
        """Yield `(frames, columns)`, aligned with the input, and exactly as long. `read` is called twice."""
        size, survey = round(PIECE_S * self._config.rate), self._survey
        for piece in _recut(read(), size):
            survey.process(piece)
            self._faults.extend(
                event for event in survey.reporter.events() if event.source is None and event.lag_ms is None
            )
        if not survey.front.transform.position:
            return
        survey.flush()
        self._start()
        pieces: list[Block] = []
        for piece in _recut(read(), size):
            pieces.append(piece)
            stretch = min(round(STRETCH_S / PIECE_S), max(1, MOST_SAMPLES // pieces[0].size))
            if len(pieces) >= stretch + round(LOOK_AHEAD_S / PIECE_S):
                yield from self._separate(pieces, stretch)
        while pieces:
            yield from self._separate(pieces, len(pieces))
        self.reporter.ignored_channels = survey.reporter.ignored_channels
        self.reporter.bad_samples = survey.reporter.bad_samples
        with self.reporter.ending(self._models[0].transform.seconds):
            last = self._average([model.flush() for model in self._models])
        yield last

    def _start(self) -> None:
        """Decide who is there, and make the two models. The second one's window suits the kind of recording."""
        config, tuning = self._config, self._tuning
        self._cast = cast = Cast(self._history, self._survey.census.talkers, config, tuning)
        delays = [path.stops["delay"][-1][: len(self._history.selections[-1][1])] for path in cast.of_path]
        panned = len(delays) > 1 and np.ptp(delays, axis=1).max() < PANNED_MS
        window = config.engine.window_ms * (tuning.second_window_panned if panned else tuning.second_window)
        engine = replace(config.engine, echo_ms=config.engine.echo_ms * tuning.longer_echo)
        first = replace(engine, window_ms=engine.window_ms * tuning.longer_window)
        second = replace(engine, window_ms=window, latency_ms=window, hop_ms=window / SECOND_HOPS)
        config = replace(config, columns=config.columns if config.told else len(cast.holders))
        self._models = [
            TwoPass(replace(config, engine=first), tuning, cast, self.reporter),
            TwoPass(replace(config, engine=second), tuning, cast),
        ]
        self._aligner = Aligner(*(model.transform.framing.latency for model in self._models))
        self.model = self._models[0].model

    def _separate(self, pieces: list[Block], most: int) -> Iterator[Block]:
        """Separate and remove up to `most` pieces, as far as one set of microphones lasts."""
        start = self._models[0].transform.seconds
        selection, end = next_stretch(self._history, start, start + len(pieces) * PIECE_S)
        count = max(1, round((end - start) / PIECE_S))
        span = start, start + count * PIECE_S
        trajectories = Trajectories(self._history, self._cast, selection, span, self._tuning)
        for model in self._models:
            model.learn(trajectories, pieces[:count])
        for _ in range(min(count, most)):
            piece = pieces.pop(0)
            while self._faults and self._faults[0].time <= self._models[0].transform.seconds + PIECE_S:
                self.reporter.add(self._faults.popleft())
            yield self._average([model.process(piece) for model in self._models])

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
