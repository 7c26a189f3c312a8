"""The room model's steps, in order."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rtstf.engine.cast import Cast, Role
from rtstf.engine.compiled.lanes import WIDTH
from rtstf.engine.frame import measure
from rtstf.engine.model import Model, Voicing
from rtstf.engine.room.assign import Assignment, assign, update
from rtstf.engine.room.echoes import Echoes, remove_echoes, restore_echoes
from rtstf.engine.room.filters import Beams, beamform, wiener
from rtstf.engine.room.harmonics import Harmonics, deepen, pick_pitch, take_logs
from rtstf.engine.room.hermitian import rescale
from rtstf.engine.room.points import Points
from rtstf.engine.room.shapes import Shapes, refresh
from rtstf.engine.room.variances import Variances, refine_variances, start_variances
from rtstf.engine.transform import Framing, backward, forward
from rtstf.engine.tuning import Tuning
from rtstf.engine.wiring import Wiring
from rtstf.settings.schema import Settings

RECALLED_S = 2.0  # the most evidence that a profile counts for, so that a stale one is soon outgrown


class RoomModel(Model):
    def __init__(self, framing: Framing, wiring: Wiring, settings: Settings, tuning: Tuning) -> None:
        super().__init__(framing, wiring, settings)
        engine, frame, hop_s = settings.engine, self.frame, framing.hop_s
        self.tuning = tuning
        self.points = Points(frame.tiles, frame.size)
        self.beams = Beams(tuning, frame, hop_s) if settings.filter == "linear" else None
        self.echoes = Echoes(tuning, frame, hop_s, 0 if self.beams else engine.echo_ms / 1000, framing.tiles(tuning.echo_hz))
        self.shapes = Shapes(tuning, frame, hop_s, engine.memory_s)
        self.assignment = Assignment(tuning, frame)
        self.variances = Variances(tuning, frame, hop_s)
        self.harmonics = Harmonics(framing, frame)
        self._refresh_every = max(1, round(tuning.refresh_s / hop_s))
        self._on_trial = False
        self._steps: dict[int, int] = {}
        self._recast()

    def _demix(self) -> None:
        frame, points, shapes, assignment = self.frame, self.points, self.shapes, self.assignment
        remove_echoes(self.echoes, frame, points)
        assign(assignment, shapes, frame, points)
        self._estimate_variances()
        wiener(self.variances, shapes, assignment, frame, points)
        restore_echoes(self.echoes, frame)
        measure(frame)
        if self.beams:
            beamform(self.beams, self.variances, shapes, frame)
        update(shapes, assignment, frame, points)
        refresh(shapes, frame, self._refresh_every)

    def _estimate_variances(self) -> None:
        variances, frame, engine = self.variances, self.frame, self.settings.engine
        start_variances(variances, self.assignment, frame, self.points)
        for _ in range(engine.rounds - 1):
            refine_variances(variances, self.shapes, frame, self.points, False)
        if self.roles and (engine.harmonics or self._on_trial):
            take_logs(self.harmonics, variances, frame)
            forward(self.harmonics.cepstra)
            pick_pitch(self.harmonics, frame)
            if engine.harmonics:
                backward(self.harmonics.cepstra)
                deepen(self.harmonics, variances, frame)
        if engine.rounds:
            refine_variances(variances, self.shapes, frame, self.points, True)

    def _by_class(self) -> list[NDArray[np.float32]]:
        echoes = self.echoes
        return [self.shapes.sums, self.assignment.prior, self.variances.now, echoes.filters, echoes.doubt, echoes.history, self.harmonics.voiced] + ([self.beams.usual] if self.beams else [])

    def _admit(self, k: int, role: Role, before: Role | None) -> None:
        if before is None:
            self.assignment.prior[k] = 0.3
        if before is None or before.reference != role.reference:
            self.echoes.filters[k] = 0
            self.echoes.doubt[k] = self.echoes.first_doubt[:, None]
        if role.column >= 0 and (before is None or before.column < 0):
            self.shapes.settled_s = 0.0

    def _move(self, cast: Cast) -> None:
        self.shapes.delay[1 : len(cast.roles) + 1] = cast.delay
        self.shapes.gain[1 : len(cast.roles) + 1] = cast.gain
        steps = {role.key: steps for role, steps in zip(cast.roles, cast.steps, strict=True)}
        for k, (key, count) in enumerate(steps.items(), 1):
            if moves := abs(count - self._steps.get(key, count)):  # what was learned holds less at the new place
                self.shapes.sums[k] *= self.tuning.moved_keep**moves
                self.echoes.doubt[k] += self.tuning.moved_doubt * self.echoes.first_doubt[:, None]
        self._steps = steps

    def _recast(self) -> None:
        self._on_trial = any(role.column < 0 for role in self.roles)
        refresh(self.shapes, self.frame, 1)

    def voicing(self, k: int) -> Voicing:
        return Voicing(self.harmonics.voiced.item(k), self.harmonics.band.item(k))

    def statistics(self, k: int) -> NDArray[np.float32]:
        return self.shapes.sums[k].swapaxes(1, 2).reshape(-1, self.frame.size**2)

    def recall(self, k: int, statistics: NDArray[np.float32], bin_hz: float) -> None:
        size, sums = self.frame.size, self.shapes.sums[k]
        nearest = np.minimum(np.rint(self.frame.khz * 1000 / bin_hz).astype(int), len(statistics))
        known = np.pad(statistics, ((0, 1), (0, 0)))[nearest]
        seconds = known[:, [m * m + 2 * m for m in range(size)]].sum(1, keepdims=True) / size
        sums[:] = (known * (RECALLED_S / np.maximum(seconds, RECALLED_S))).reshape(len(sums), WIDTH, -1).swapaxes(1, 2)
        self.shapes.settled_s = RECALLED_S / self.tuning.young_rate
        self._recast()

    def passing(self) -> list[NDArray[Any]]:
        return [self.variances.now, self.assignment.prior, self.echoes.history, self.echoes.lagged, self.points.recent]

    def inherit(self, old: Self) -> None:
        """Keep what was learned on another wiring. A microphone that is new makes the shapes start again."""
        slots, factors = self.wiring.carried_from(old.wiring)
        if factors.all():
            self.shapes.mixture[:] = rescale(old.shapes.mixture, slots, factors)
            self.shapes.sums[:] = rescale(old.shapes.sums, slots, factors)
            self.shapes.heard_s, self.shapes.settled_s = min(old.shapes.heard_s, 1.0), old.shapes.settled_s
        self._recast()
