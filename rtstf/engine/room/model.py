"""The room model's steps, in order."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rtstf.engine import tuning
from rtstf.engine.cast import NO_COLUMN, Cast, Role
from rtstf.engine.frame import measure
from rtstf.engine.model import Model, Voicing
from rtstf.engine.room.assign import Assignment, assign, update
from rtstf.engine.room.echoes import Echoes, remove_echoes, restore_echoes
from rtstf.engine.room.filters import Beams, beamform, wiener
from rtstf.engine.room.harmonics import Harmonics, deepen, pick_pitch, take_logs
from rtstf.engine.room.points import Points
from rtstf.engine.room.shapes import Shapes, refresh
from rtstf.engine.room.variances import Variances, refine_variances, start_variances
from rtstf.engine.transform import Framing, backward, forward
from rtstf.engine.wiring import Wiring
from rtstf.settings.schema import Settings


class RoomModel(Model):
    def __init__(self, framing: Framing, wiring: Wiring, settings: Settings) -> None:
        super().__init__(framing, wiring, settings)
        engine, frame, hop_s = settings.engine, self.frame, framing.hop_s
        self._linear, self._rounds = settings.filter == "linear", engine.rounds
        self._frames, self._learn_every = 0, max(1, round(engine.learn_ms / 1000 / hop_s))
        self._steps: dict[int, int] = {}  # of each source, by its key
        self.points = Points(frame)
        self.echoes = Echoes(frame, framing, 0 if self._linear else engine.echo_ms / 1000)
        self.shapes = Shapes(frame, hop_s * self._learn_every, engine.memory_s)
        self.assignment = Assignment(frame)
        self.variances = Variances(frame)
        self.harmonics = Harmonics(frame, framing)
        self.beams = Beams(frame, hop_s)
        self._recast()

    def _demix(self) -> None:
        """Assign the points, demix, and update the running estimate with forgetting."""
        frame, points, shapes, assignment = self.frame, self.points, self.shapes, self.assignment
        remove_echoes(self.echoes, frame, points, shapes.learning)
        assign(assignment, shapes, frame, points)
        self._estimate_variances()
        wiener(self.variances, shapes, assignment, frame, points)
        restore_echoes(self.echoes, frame)
        measure(frame)
        if self._linear:
            beamform(self.beams, self.variances, shapes, frame)
        self._frames += 1
        if self._frames % self._learn_every == 0:
            update(shapes, assignment, frame, points)
            refresh(shapes, frame, min(1 + int(shapes.settled_s.item(0) / tuning.REFRESH_S), tuning.MOST_REFRESH))

    def _estimate_variances(self) -> None:
        variances, harmonics, frame = self.variances, self.harmonics, self.frame
        start_variances(variances, self.assignment, frame, self.points)
        for _ in range(self._rounds - 1):
            refine_variances(variances, self.shapes, frame, self.points, tuning.ROUND_SIDE)
        if self._needs_pitch:
            take_logs(harmonics, variances, frame)
            forward(harmonics.cepstra)
            pick_pitch(harmonics, frame)
        if self._rounds:  # with no round after it, the comb would deepen without end
            if self._needs_pitch:
                backward(harmonics.cepstra)
                deepen(harmonics, variances, frame)
            refine_variances(variances, self.shapes, frame, self.points, tuning.LAST_SIDE)

    def voicing(self, k: int) -> Voicing:
        return Voicing(self.harmonics.pitched.item(k), self.harmonics.share.item(k))

    def statistics(self, k: int) -> NDArray[np.float32]:
        return self.shapes.by_bin(k)

    def recall(self, k: int, statistics: NDArray[np.float32], bin_hz: float) -> None:
        nearest = np.minimum(np.rint(self.frame.khz * 1000 / bin_hz).astype(int), len(statistics))
        self.shapes.recall(k, np.pad(statistics, ((0, 1), (0, 0)))[nearest])
        self._recast()

    def inherit(self, old: Self) -> None:
        slots, factors = self.wiring.carried_from(old.wiring)
        self.shapes.inherit(old.shapes, slots, factors)
        for mine, theirs in zip(self.passing(), old.passing(), strict=True):
            mine[:] = theirs
        for k, (role, before) in enumerate(zip(self.roles, old.roles, strict=True), 1):
            if role.reference == before.reference:
                self.echoes.inherit(old.echoes, k, slots, factors / factors[self.frame.reference[k]])
        self._recast()

    def passing(self) -> list[NDArray[Any]]:
        echoes = self.echoes
        return [self.variances.now, self.assignment.prior, self.points.recent, echoes.history, echoes.lagged]

    def glimpse(self) -> NDArray[np.float32]:
        return self.variances.now[: self.frame.classes].copy()

    def foresee(self, glimpse: NDArray[np.float32]) -> None:
        now = self.variances.now[: len(glimpse)]
        now += np.float32(tuning.FORESIGHT) * (glimpse - now)

    def settle(self) -> None:
        self.shapes.settled_s[:] = self.shapes.memory_s / tuning.YOUNG_RATE

    def _by_class(self) -> list[NDArray[np.float32]]:
        shapes, echoes = self.shapes, self.echoes
        learned = [shapes.sums, shapes.settled_s, echoes.filters, echoes.doubt]
        return [*learned, echoes.history, self.assignment.prior, self.variances.now, self.beams.usual]

    def _admit(self, k: int, role: Role, before: Role | None) -> None:
        self.assignment.presence[k] = role.presence
        if before is None:
            self.assignment.prior[k] = tuning.FIRST_PRIOR
        if before is None or before.reference != role.reference:
            self.echoes.forget(k)
        if role.column != NO_COLUMN and (before is None or before.column == NO_COLUMN):
            self.shapes.settled_s[:] = 0.0

    def _move(self, cast: Cast) -> None:
        shapes, before, self._steps = self.shapes, self._steps, {}
        shapes.delay[1 : len(cast.roles) + 1], shapes.gain[1 : len(cast.roles) + 1] = cast.delay, cast.gain
        for k, (role, progress) in enumerate(zip(cast.roles, cast.progress, strict=True), 1):
            shapes.learning[k], self._steps[role.key] = progress.learning, progress.steps
            if steps := abs(progress.steps - before.get(role.key, progress.steps)):
                shapes.loosen(k, steps)
                self.echoes.loosen(k, steps)

    def _recast(self) -> None:
        on_trial = any(role.column == NO_COLUMN for role in self.roles)
        self._needs_pitch = on_trial or bool(self.roles and self._rounds)
        refresh(self.shapes, self.frame, 1)
