"""The room model's steps, in order."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rtstf.engine.config import Config
from rtstf.engine.frame import Frame, measure
from rtstf.engine.frontend.stft import Framing, backward, forward
from rtstf.engine.simd.hermitian import unpack
from rtstf.engine.snapshot import Label, Snapshot
from rtstf.engine.spatial.cacgmm import Cacgmm, assign, update
from rtstf.engine.spatial.covariances import Covariances, refresh
from rtstf.engine.spatial.demixer import Demixer
from rtstf.engine.spatial.filters import Beams, beamform, wiener
from rtstf.engine.spatial.harmonics import Harmonics, deepen, pick_pitch, take_logs
from rtstf.engine.spatial.points import Points
from rtstf.engine.spatial.reverberation import Reverberation, dereverberate, reverberate
from rtstf.engine.spatial.variances import Variances, refine_variances, start_variances


class RoomDemixer(Demixer):
    def __init__(self, frame: Frame, framing: Framing, config: Config) -> None:
        engine, hop_s = config.engine, framing.hop_s
        self.frame, self._tuning = frame, frame.tuning
        self._linear, self._rounds = config.linear, engine.rounds
        self._frames, self._learn_every = 0, max(1, round(engine.learn_ms / 1000 / hop_s))
        self._steps: dict[int, int] = {}  # of each source, by its key
        self.points = Points(frame)
        self.reverberation = Reverberation(frame, framing, 0 if self._linear else engine.echo_ms / 1000)
        self.covariances = Covariances(frame, hop_s * self._learn_every, engine.memory_s)
        self.cacgmm = Cacgmm(frame)
        self.variances = Variances(frame)
        self.harmonics = Harmonics(frame, framing)
        self.beams = Beams(frame, hop_s)
        self.regroup()

    def demix(self) -> None:
        """Assign the points, demix, and update the running estimate with forgetting."""
        frame, points, covariances, cacgmm = self.frame, self.points, self.covariances, self.cacgmm
        dereverberate(self.reverberation, frame, points, covariances.learning)
        assign(cacgmm, covariances, frame, points)
        self._estimate_variances()
        wiener(self.variances, covariances, cacgmm, frame, points)
        reverberate(self.reverberation, frame)
        measure(frame)
        if self._linear:
            beamform(self.beams, self.variances, covariances, frame)
        self._frames += 1
        if self._frames % self._learn_every == 0:
            update(covariances, cacgmm, frame, points)
            refresh(
                covariances,
                frame,
                min(1 + int(covariances.settled_s.item(0) / self._tuning.refresh_s), self._tuning.most_refresh),
            )

    def _estimate_variances(self) -> None:
        variances, harmonics, frame = self.variances, self.harmonics, self.frame
        start_variances(variances, self.cacgmm, frame, self.points)
        for _ in range(self._rounds - 1):
            refine_variances(variances, self.covariances, frame, self.points, self._tuning.round_side)
        if self._rounds:  # with no round after it, the comb would deepen without end
            if frame.classes > 1:
                take_logs(harmonics, variances, frame)
                forward(harmonics.cepstra)
                pick_pitch(harmonics, frame)
                backward(harmonics.cepstra)
                deepen(harmonics, variances, frame)
            refine_variances(variances, self.covariances, frame, self.points, self._tuning.last_side)

    def gains(self, tracks: Snapshot) -> NDArray[np.float32]:
        """The principal eigenvector of the real part of each class's covariance, once its delays are undone."""
        gains = tracks.gain.copy()
        for n, delay in enumerate(tracks.delay):
            steering = np.exp(2j * np.pi * self.frame.khz[:, None] * delay)
            real = np.einsum("fi,fij,fj->ij", steering, unpack(self.statistics(n + 1)), steering.conj()).real
            if real.any():
                gains[n] = np.linalg.eigh(real)[1][:, -1]
        return gains

    def statistics(self, k: int) -> NDArray[np.float32]:
        return self.covariances.by_bin(k)

    def recall(self, k: int, statistics: NDArray[np.float32], bin_hz: float) -> None:
        nearest = np.minimum(np.rint(self.frame.khz * 1000 / bin_hz).astype(int), len(statistics))
        self.covariances.recall(k, np.pad(statistics, ((0, 1), (0, 0)))[nearest])
        refresh(self.covariances, self.frame, 1)

    def inherit(self, old: Self, slots: NDArray[np.intp], factors: NDArray[np.float64]) -> None:
        rows = 1 + len(self._steps)
        self.covariances.inherit(old.covariances, rows, slots, factors)
        for mine, theirs in zip(self.passing(), old.passing(), strict=True):
            mine[:] = theirs
        for k, reference in enumerate(self.frame.reference[1:rows], 1):
            if factors[reference] and slots[reference] == old.frame.reference[k]:
                self.reverberation.inherit(old.reverberation, k, slots, factors / factors[reference])
        refresh(self.covariances, self.frame, 1)

    def passing(self) -> list[NDArray[Any]]:
        reverberation = self.reverberation
        return [self.variances.now, self.cacgmm.prior, self.points.recent, reverberation.history, reverberation.lagged]

    def glimpse(self) -> NDArray[np.float32]:
        return self.variances.now[: self.frame.classes].copy()

    def foresee(self, glimpse: NDArray[np.float32]) -> None:
        now = self.variances.now[: len(glimpse)]
        now += np.float32(self._tuning.foresight) * (glimpse - now)

    def settle(self) -> None:
        self.covariances.settled_s[:] = self.covariances.memory_s / self._tuning.young_rate

    def by_class(self) -> list[NDArray[np.float32]]:
        covariances, reverberation = self.covariances, self.reverberation
        learned = [covariances.sums, covariances.settled_s, reverberation.filters, reverberation.doubt]
        return [*learned, reverberation.history, self.cacgmm.prior, self.variances.now, self.beams.usual]

    def admit(self, k: int, label: Label, before: Label | None) -> None:
        self.cacgmm.presence[k] = label.presence
        if before is None or (label.presence and not before.presence):
            self.cacgmm.prior[k] = self._tuning.first_prior
            self.variances.now[k] = self.reverberation.history[k] = 0
        if before is None or before.reference != label.reference:
            self.reverberation.forget(k)
        arrives = not before or not before.proven or (not before.presence and not self.covariances.sums[k, 0].any())
        if label.proven and label.presence and arrives:
            self.covariances.settled_s[: self.frame.classes] = 0.0

    def move(self, tracks: Snapshot) -> None:
        covariances, rows, before = self.covariances, slice(1, len(tracks.labels) + 1), self._steps
        covariances.delay[rows], covariances.gain[rows] = tracks.delay, tracks.gain
        self._steps = {label.key: steps for label, steps in zip(tracks.labels, tracks.steps, strict=True)}
        for k, (key, so_far) in enumerate(self._steps.items(), 1):
            if steps := abs(so_far - before.get(key, so_far)):
                covariances.loosen(k, steps)
                self.reverberation.loosen(k, steps)

    def trust(self, weights: NDArray[np.float32]) -> None:
        self.covariances.learning[:] = weights

    def regroup(self) -> None:
        refresh(self.covariances, self.frame, 1)
