"""The spatial model: follow the tracks, and turn the microphones' spectra into the outputs'."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from rtstf.engine.config import Config
from rtstf.engine.frontend.selection import Selection, first_selection
from rtstf.engine.frontend.stft import Fourier, Framing
from rtstf.engine.snapshot import NO_COLUMN, SPARE_TRACKS, Snapshot
from rtstf.engine.spatial.demixer import Demixer
from rtstf.engine.spatial.frame import Frame, emit, observe
from rtstf.engine.spatial.instantaneous import InstantaneousDemixer
from rtstf.engine.spatial.room import RoomDemixer
from rtstf.engine.tuning import Tuning
from rtstf.engine.warm import KnownSource, Room

DEMIXERS: dict[str, Callable[[Frame, Framing, Config], Demixer]] = {
    "room": RoomDemixer,
    "instantaneous": InstantaneousDemixer,
}


class SpatialModel:
    """Class 0 is the background, and class k is the track `tracks.labels[k - 1]`."""

    tracks: Snapshot
    frame: Frame
    demixer: Demixer

    def __init__(self, config: Config, framing: Framing, tuning: Tuning) -> None:
        self._config, self._framing, self._tuning = config, framing, tuning
        self._spectra: Fourier | None = None
        self._start(first_selection(len(config.microphones)))
        self._outputs = Fourier(config.columns, framing.size)

    def demix(self, spectra: Fourier | None) -> list[float]:
        """Separate a frame, and learn from it. Return its energy, and then each track's."""
        self._spectra = spectra
        if spectra is None:
            return [0.0] * len(self.frame.level)
        observe(self.frame, spectra)
        self.demixer.demix()
        levels: list[float] = self.frame.level.tolist()
        return levels

    def outputs(self) -> Fourier:
        """The spectra of the frame that was last separated, a row a column."""
        emit(self.frame, self._spectra or self._outputs, self._outputs, self._spectra is not None)
        return self._outputs

    def follow(self, tracks: Snapshot) -> None:
        """Take on the latest tracks and their signatures."""
        if tracks.selection != self.tracks.selection:
            old, before = self.demixer, self.tracks
            self._start(tracks.selection)
            self.follow(before.reselected(tracks.selection))
            self.demixer.inherit(old, *tracks.selection.carried_from(before.selection))
        before, self.tracks = self.tracks, tracks
        if tracks.labels == before.labels:
            self.demixer.move(tracks)
            return
        known = {label.key: k for k, label in enumerate(before.labels, 1)}
        origins = [known.get(label.key, 0) for label in tracks.labels]
        frame = self.frame
        frame.classes = len(origins) + 1
        for array in self.demixer.by_class():
            array[1 : frame.classes] = array[origins]
            array[[k for k, origin in enumerate(origins, 1) if not origin]] = 0
        for k, (label, origin) in enumerate(zip(tracks.labels, origins, strict=True), 1):
            frame.column[k], frame.reference[k] = label.column, tracks.selection.microphones.index(label.reference)
            self.demixer.admit(k, label, before.labels[origin - 1] if origin else None)
        self.demixer.move(tracks)
        self.demixer.regroup(tracks.labels)

    def mixing(self) -> NDArray[np.float32]:
        """The running `(microphones, found)` matrix of real gains, with columns of unit length."""
        tracks, selection = self.tracks, self.tracks.selection
        matrix = np.zeros((len(self._config.microphones), len(tracks.by_column())), np.float32)
        for label, gain in zip(tracks.labels, self.demixer.gains(tracks) / selection.trims, strict=True):
            if label.column != NO_COLUMN:
                sign = np.copysign(1, gain[selection.microphones.index(label.reference)])
                matrix[selection.indices, label.column] = sign * gain / (np.linalg.norm(gain) + 1e-20)
        return matrix

    def room(self) -> Room:
        """What has been learned, for a warm start."""
        tracks = self.tracks
        seats = tuple(
            KnownSource(
                tracks.labels[n].reference,
                tuple((tracks.delay[n] - np.median(tracks.delay[n])).tolist()),
                tuple(tracks.gain[n].tolist()),
                self.demixer.statistics(n + 1),
            )
            for n in tracks.by_column()
        )
        return Room(tracks.selection, self._framing.bin_hz, seats)

    def _start(self, selection: Selection) -> None:
        config, framing = self._config, self._framing
        tiles, capacity = framing.tiles(config.engine.band_hz), 1 + config.columns + SPARE_TRACKS
        self.tracks = Snapshot.nobody(selection)
        self.frame = Frame(framing, selection, tiles, capacity, config.bleed, self._tuning)
        self.demixer = DEMIXERS[config.engine.model](self.frame, framing, config)
