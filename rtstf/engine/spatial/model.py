"""The spatial model: follow the tracks, and turn the microphones' spectra into the voices'."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from rtstf.engine.config import Config
from rtstf.engine.frame import Frame, observe
from rtstf.engine.frontend.selection import Selection, first_selection
from rtstf.engine.frontend.stft import Fourier, Framing
from rtstf.engine.snapshot import MOST_TRACKS, Label, Snapshot
from rtstf.engine.spatial.demixer import Demixer
from rtstf.engine.spatial.instantaneous import InstantaneousDemixer
from rtstf.engine.spatial.room import RoomDemixer
from rtstf.engine.spatial.routes import Routes, emit
from rtstf.engine.spatial.verdicts import Verdicts, kind_of, weigh
from rtstf.engine.speech.detector import SpeechDetector
from rtstf.engine.tuning import Tuning
from rtstf.engine.voices import ROWS, SILENT, Verdict, Voice
from rtstf.engine.warm import KnownSource, Room

DEMIXERS: dict[str, Callable[[Frame, Framing, Config], Demixer]] = {
    "room": RoomDemixer,
    "instantaneous": InstantaneousDemixer,
}


class SpatialModel:
    """Class 0 is the background, and class k is the track `tracks.labels[k - 1]`. Those that are awake come first."""

    tracks: Snapshot
    frame: Frame
    demixer: Demixer
    detector: SpeechDetector

    def __init__(self, config: Config, framing: Framing, tuning: Tuning) -> None:
        self._config, self._framing, self._tuning = config, framing, tuning
        self._spectra: Fourier | None = None
        self._start(first_selection(len(config.microphones)))
        self.routes = Routes(config.bleed, config.residual)
        self._outputs = Fourier(ROWS, framing.size)
        self._connected: object = None

    @property
    def awake(self) -> tuple[Label, ...]:
        return self.tracks.labels[: self.frame.classes - 1]

    def demix(self, spectra: Fourier | None) -> None:
        """Separate a frame, and learn from it."""
        self._spectra = spectra
        if spectra:
            observe(self.frame, spectra)
            self.demixer.demix()

    def judge(self) -> list[Verdict] | None:
        """Say of each class that is awake whether it is speech, in the frames in which the detector runs."""
        if not self._spectra:
            return [SILENT] * self.frame.classes
        if not self.detector.step():
            return None
        weigh(self._verdicts, self.frame, self.detector.outputs)
        self.demixer.trust(self._verdicts.trust)
        return list(map(Verdict._make, self._verdicts.table[: self.frame.classes].tolist()))

    def likeness(self, one: int, other: int) -> float:
        return self.detector.likeness(one, other)

    def outputs(self, routes: list[Voice | None], voices: Sequence[Voice]) -> Fourier:
        """The spectra of the frame that was last separated. `routes` has the voice of each class that is awake."""
        if not self._spectra:
            self._outputs.rows = 0
            return self._outputs
        if (routes, len(voices)) != self._connected:
            self._connected = routes, len(voices)
            self.routes.connect(routes, voices, self.tracks.selection)
        emit(self.routes, self.frame, self._spectra, self._outputs)
        return self._outputs

    def follow(self, tracks: Snapshot, *, in_order: bool = False) -> None:
        """Take on the latest tracks and their signatures. Those that were once `self.tracks` are `in_order`."""
        if tracks.selection != self.tracks.selection:
            self._select(tracks.selection)
        before, frame = self.tracks.labels, self.frame
        known = {label.key: k for k, label in enumerate(before, 1)}
        self.tracks = tracks = tracks if in_order else tracks.take(_arrange(tracks.labels, known))
        if tracks.labels != before:
            origins = {k: known.get(label.key, 0) for k, label in enumerate(tracks.labels, 1)}
            if moved := {k: origin for k, origin in origins.items() if k != origin}:
                for array in *self.demixer.by_class(), *self.detector.by_class():
                    array[list(moved)] = array[list(moved.values())]
                    array[[k for k, origin in moved.items() if not origin]] = 0
            self._verdicts.trust[:] = 1
            frame.classes, self._connected = 1 + sum(label.presence > 0 for label in tracks.labels), None
            for k, label in enumerate(tracks.labels, 1):
                was = before[origins[k] - 1] if origins[k] else None
                frame.reference[k] = tracks.selection.microphones.index(label.reference)
                self.demixer.admit(k, label, was)
                self._verdicts.kinds[k] = kind_of(label)
                if was and label.presence and not was.presence:
                    for array in self.detector.by_class():
                        array[k] = 0
        self.demixer.move(tracks)
        if tracks.labels != before:
            self.demixer.regroup()

    def hear_background_at(self, microphone: int) -> None:
        if microphone in (microphones := self.tracks.selection.microphones):
            self.frame.reference[0] = microphones.index(microphone)

    def mixing(self, voices: Sequence[Voice]) -> NDArray[np.float32]:
        """The running `(microphones, voices)` matrix of real gains, with columns of unit length."""
        tracks, selection, first = self.tracks, self.tracks.selection, self.tracks.first_tracks()
        matrix, gains = np.zeros((len(self._config.microphones), len(voices)), np.float32), self.demixer.gains(tracks)
        for column, voice in enumerate(voices):
            if voice in first:
                gain = gains[first[voice]] / selection.trims
                sign = np.copysign(1, gain[self.frame.reference[first[voice] + 1]])
                matrix[selection.indices, column] = sign * gain / (np.linalg.norm(gain) + 1e-20)
        return matrix

    def room(self, voices: Sequence[Voice]) -> Room:
        """What has been learned of some voices, for a warm start."""
        tracks, first = self.tracks, self.tracks.first_tracks()
        seats = tuple(
            KnownSource(
                tracks.labels[n].reference,
                tuple((tracks.delay[n] - np.median(tracks.delay[n])).tolist()),
                tuple(tracks.gain[n].tolist()),
                self.demixer.statistics(n + 1),
            )
            for n in (first[voice] for voice in voices if voice in first)
            if tracks.gain[n].any()
        )
        return Room(tracks.selection, self._framing.bin_hz, seats)

    def _select(self, selection: Selection) -> None:
        demixer, detector, before = self.demixer, self.detector, self.tracks
        self._start(selection)
        self.follow(before.reselected(selection))
        self.demixer.inherit(demixer, *selection.carried_from(before.selection))
        for mine, theirs in zip(self.detector.by_class(), detector.by_class(), strict=True):
            mine[:] = theirs
        self._connected = None

    def _start(self, selection: Selection) -> None:
        config, framing = self._config, self._framing
        self.tracks = Snapshot.nobody(selection)
        self.frame = Frame(framing, selection, framing.tiles(config.engine.band_hz), 1 + MOST_TRACKS, self._tuning)
        self.demixer = DEMIXERS[config.engine.model](self.frame, framing, config)
        self.detector = SpeechDetector(self.frame, framing)
        self._verdicts = Verdicts(self.frame, any_signal=config.engine.model == "instantaneous")


def _arrange(labels: tuple[Label, ...], known: dict[int, int]) -> list[int]:
    """Order the tracks, those that are awake first, so that as many as possible stay in the class that they have."""
    order: list[int] = []
    for awake in True, False:
        group = [n for n, label in enumerate(labels) if (label.presence > 0) == awake]
        places = range(len(order) + 1, len(order) + len(group) + 1)
        staying = {k: n for n in group if (k := known.get(labels[n].key, 0)) in places}
        moving = (n for n in group if n not in staying.values())
        order += [staying[k] if k in staying else next(moving) for k in places]
    return order
