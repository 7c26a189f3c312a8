"""A model that hears each scene twice: once to learn the room from all of it, and once for the output."""

from copy import deepcopy

import numpy as np
from numpy.typing import NDArray

from rtstf.engine.blocks import Block
from rtstf.engine.pipeline import REVIEW_S, Pipeline
from rtstf.engine.script import Line, Scene
from rtstf.settings.schema import Settings


class Rehearsed(Pipeline):
    def __init__(self, rate: int, microphones: tuple[int, ...], settings: Settings) -> None:
        super().__init__(rate, microphones, settings)
        self._scene = Scene([Line(0.0, self._cast)])
        self._rehearsing = False
        self._glimpses: dict[int, NDArray[np.float32]] = {}  # from the rehearsal, by position

    def rehearse(self, scene: Scene, pieces: list[Block]) -> None:
        """Learn from the pieces, and return to where they begin."""
        self._scene = scene
        self._follow(scene.cast(self._position / self._framing.rate))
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
