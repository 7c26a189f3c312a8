"""A spatial model that hears each stretch twice: once to learn the room from all of it, and once for the output."""

from copy import deepcopy

import numpy as np
from numpy.typing import NDArray

from rtstf.engine.blocks import Block
from rtstf.engine.config import Config
from rtstf.engine.frontend.transform import Transform
from rtstf.engine.offline.trajectories import Trajectories
from rtstf.engine.snapshot import REVIEW_S
from rtstf.engine.spatial.model import SpatialModel
from rtstf.engine.track.reporter import Reporter
from rtstf.engine.tuning import Tuning


class TwoPass:
    def __init__(self, config: Config, tuning: Tuning, reporter: Reporter | None = None) -> None:
        self.transform = Transform(config, tuning)
        self.model = SpatialModel(config, self.transform.framing, tuning)
        self.reporter = reporter
        self._review_at = 0.0
        self._glimpses: dict[int, NDArray[np.float32]] = {}  # from the first pass, by position

    def learn(self, trajectories: Trajectories, pieces: list[Block]) -> None:
        """The first pass: learn from the pieces, and return to where they begin."""
        self._trajectories, self._glimpses = trajectories, {}
        self.model.follow(trajectories.at(self.transform.seconds))
        demixer = self.model.demixer
        start, passing = self.transform.tell(), deepcopy(demixer.passing())
        for piece in pieces:
            self.transform.run(piece, self._learn)
        self.transform.seek(start)
        for array, before in zip(demixer.passing(), passing, strict=True):
            array[:] = before
        demixer.settle()
        self._review_at = 0.0

    def process(self, piece: Block) -> Block:
        """The second pass."""
        return self.transform.run(piece, self._separate)

    def flush(self) -> Block:
        return self.process(self.transform.padding())

    def _follow(self, now: float) -> bool:
        if due := now >= self._review_at:
            self._review_at = now + REVIEW_S
            self.model.follow(self._trajectories.at(now))
        return due

    def _learn(self, now: float) -> None:
        self._follow(now)
        levels = self.model.demix(self.transform.analyse(self.model.tracks.selection))
        self._glimpses[self.transform.position] = self.model.demixer.glimpse()
        if self.reporter:
            self.reporter.expect_levels(levels, self.model.tracks)

    def _separate(self, now: float) -> None:
        transform, model, reporter = self.transform, self.model, self.reporter
        if self._follow(now) and reporter:
            reporter.note_tracks(model.tracks, now)
        if (glimpse := self._glimpses.pop(transform.position + transform.framing.hop, None)) is not None:
            model.demixer.foresee(glimpse)
        levels = model.demix(transform.analyse(model.tracks.selection))
        transform.synthesise(model.outputs())
        if reporter:
            reporter.note_levels(levels, now)
