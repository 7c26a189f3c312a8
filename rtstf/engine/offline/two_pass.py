"""A spatial model that hears each stretch twice: once to learn the room from all of it, and once for the output."""

import math
from copy import deepcopy

import numpy as np
from numpy.typing import NDArray

from rtstf.engine.blocks import Block
from rtstf.engine.config import Config
from rtstf.engine.frontend.transform import Stft
from rtstf.engine.offline.hindsight import Cast
from rtstf.engine.offline.trajectories import Moment, Trajectories
from rtstf.engine.snapshot import BACKGROUND, Label
from rtstf.engine.spatial.model import SpatialModel
from rtstf.engine.track.activity import follow_activity
from rtstf.engine.track.reporter import Reporter
from rtstf.engine.track.strays import gather_strays
from rtstf.engine.tuning import Tuning
from rtstf.engine.voices import NO_COLUMN, ROWS, SILENT, Verdict, Voice


class TwoPass:
    def __init__(self, config: Config, tuning: Tuning, cast: Cast, reporter: Reporter | None = None) -> None:
        self.transform = Stft(config, tuning)
        self.model = SpatialModel(config, self.transform.framing, tuning)
        self._tuning, self._cast, self._reporter = tuning, cast, reporter
        self._columns = np.full(ROWS, NO_COLUMN, np.int64)
        self._columns[: len(cast.voices)] = [voice.column for voice in cast.voices]
        self._moment: Moment | None = None
        self._glimpses: dict[int, tuple[tuple[Label, ...], NDArray[np.float32]]] = {}  # from the first pass
        self._verdicts: list[Verdict] = []  # the latest
        self._spoke: dict[int, float] = {}  # by key

    def learn(self, trajectories: Trajectories, pieces: list[Block]) -> None:
        """The first pass: learn from the pieces, and return to where they begin."""
        self._trajectories, self._glimpses = trajectories, {}
        self._follow(self.transform.seconds)
        start, passing = self.transform.tell(), deepcopy(self.model.demixer.passing())
        tracks = self.model.tracks
        for piece in pieces:
            self.transform.run(piece, self._learn)
        self.transform.seek(start)
        self.model.follow(tracks, in_order=True)
        for array, before in zip(self.model.demixer.passing(), passing, strict=True):
            array[:] = before
        self.model.demixer.settle()
        self._moment = None

    def process(self, piece: Block) -> Block:
        """The second pass."""
        return self.transform.run(piece, self._separate)

    def flush(self) -> Block:
        return self.process(self.transform.padding())

    def _follow(self, now: float) -> Moment:
        if (moment := self._trajectories.at(now)) is not self._moment:
            self._moment = moment
            self.model.follow(moment.tracks)
            if moment.leader:
                self.model.hear_background_at(moment.leader.reference)
        return moment

    def _learn(self, now: float) -> None:
        moment, model = self._follow(now), self.model
        model.demix(self.transform.analyse(moment.tracks.selection))
        model.judge()
        self._glimpses[self.transform.position] = model.awake, model.demixer.glimpse()

    def _separate(self, now: float) -> None:
        transform, model, before = self.transform, self.model, self._moment
        moment = self._follow(now)
        awake, glimpse = self._glimpses.pop(transform.position + transform.framing.hop, (None, None))
        if glimpse is not None and awake == model.awake:
            model.demixer.foresee(glimpse)
        model.demix(transform.analyse(moment.tracks.selection))
        self._verdicts = (verdicts := model.judge()) or self._verdicts
        routes = self._route(moment, now)
        transform.synthesise(model.outputs(routes, self._cast.voices), model.routes.rows, self._columns)
        if self._reporter and moment is not before:
            self._reporter.note_tracks(model.tracks, now)
        if self._reporter and verdicts:
            self._report(self._reporter, routes, now)

    def _route(self, moment: Moment, now: float) -> list[Voice | None]:
        """A voice's own tracks feed it. Any other class's speech goes to its likeliest talker."""
        awake, tuning = self.model.awake, self._tuning
        keys, voices = [BACKGROUND, *(label.key for label in awake)], [None, *(label.voice for label in awake)]
        verdicts = (self._verdicts + [SILENT] * len(keys))[: len(keys)]
        routes = [None if key in moment.doubted else voice for key, voice in zip(keys, voices, strict=True)]
        rival = max([verdict.speech for route, verdict in zip(routes, verdicts, strict=True) if route], default=0.0)
        for k, (key, verdict) in enumerate(zip(keys, verdicts, strict=True)):
            if verdict.speech > tuning.speech and (verdict.person > tuning.maybe_person or verdict.speech > rival):
                self._spoke[key] = now
            if not routes[k] and now < self._spoke.get(key, -math.inf) + tuning.rescue_s:
                routes[k] = voices[k] or moment.leader
        gather_strays(routes, verdicts, self.model.likeness, tuning)
        return routes

    def _report(self, reporter: Reporter, routes: list[Voice | None], now: float) -> None:
        voices, holders = self._cast.voices, self._cast.holders
        for voice in voices:
            voice.activity = 0.0
        for route, verdict in zip(routes, self._verdicts, strict=True):
            if route:
                heard = verdict.speech if route.talker else verdict.share > self._tuning.sound_share
                route.activity = max(route.activity, heard)
        for voice in voices:
            follow_activity(voice, now, self._tuning)
        reporter.note_voices(voices, [*holders, *[None] * (len(reporter.holders) - len(holders))], now)
