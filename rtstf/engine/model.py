# ruff: noqa: B027  (a model need not fill in the optional steps)
"""What every model of the mixing does: follow the cast, and turn the microphones' spectra into the sources'."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rtstf.engine.cast import Cast, Role
from rtstf.engine.frame import Frame, emit, observe
from rtstf.engine.transform import Fourier, Framing, Stream, backward, cut, forward, overlap_add
from rtstf.engine.wiring import Wiring
from rtstf.settings.schema import Settings

SPARE_CLASSES = 2  # sources with no column: newcomers on trial, noises, and talkers beyond the number asked for


class Voicing(NamedTuple):
    pitched: float  # how far a pitch stands out: under 2 for noise
    share: float  # of the energy


class Model(ABC):
    """A model for one wiring. Its class k is the source `roles[k - 1]`."""

    def __init__(self, framing: Framing, wiring: Wiring, settings: Settings) -> None:
        self.framing, self.wiring, self.settings = framing, wiring, settings
        self.roles: tuple[Role, ...] = ()
        bleed = 0.0 if settings.max_reduction is None else 10 ** (-settings.max_reduction / 20)
        tiles = framing.tiles(settings.engine.band_hz)
        self.frame = Frame(framing, wiring, tiles, 1 + settings.columns + SPARE_CLASSES, bleed)
        self._microphones = np.array(wiring.microphones, np.int64)
        self._spectra = Fourier(len(wiring), framing.size)
        self._outputs = Fourier(settings.columns, framing.size)
        self._outputs.rows, self._sounding = 0, False

    def demix(self, stream: Stream) -> list[float]:
        """Separate the stream's latest frame, and learn from it. Return its energy, and then each source's."""
        self._sounding = stream.silence < self.framing.size
        if not self._sounding:
            return [0.0] * len(self.frame.level)
        cut(stream, self._microphones, self.framing.analysis, 0, self._spectra)
        forward(self._spectra)
        observe(self.frame, self._spectra)
        self._demix()
        levels: list[float] = self.frame.level.tolist()
        return levels

    def emit(self, stream: Stream) -> None:
        """Add the frame's sources to the stream's output."""
        if self._sounding:
            emit(self.frame, self._spectra, self._outputs)
            backward(self._outputs)
        overlap_add(stream, self._outputs, self.framing.synthesis, self.framing.latency, self._sounding)

    def follow(self, cast: Cast) -> None:
        """Take on the finder's latest sources and signatures."""
        if cast.roles == self.roles:
            self._move(cast)
            return
        known = {role.key: k for k, role in enumerate(self.roles, 1)}
        origins = [known.get(role.key) for role in cast.roles]
        kept = [k for k, origin in enumerate(origins, 1) if origin]
        for array in self._by_class():
            array[kept] = array[[origin for origin in origins if origin]]
        frame, before, self.roles = self.frame, self.roles, cast.roles
        frame.classes = len(cast.roles) + 1
        for k, (role, origin) in enumerate(zip(cast.roles, origins, strict=True), 1):
            frame.column[k], frame.reference[k] = role.column, self.wiring.microphones.index(role.reference)
            if origin is None:
                for array in self._by_class():
                    array[k] = 0
            self._admit(k, role, before[origin - 1] if origin else None)
        self._outputs.rows = max([role.column + 1 for role in cast.roles], default=0)
        self._move(cast)
        self._recast()

    @abstractmethod
    def _demix(self) -> None:
        """Fill `frame.voices` from `frame.mixture`, `measure` them, and learn from the frame."""

    @abstractmethod
    def _by_class(self) -> list[NDArray[np.float32]]:
        """The arrays that outlast a frame and have a row for each class."""

    @abstractmethod
    def _move(self, cast: Cast) -> None:
        """Take on new signatures."""

    @abstractmethod
    def voicing(self, k: int) -> Voicing:
        """How much class k sounded like a talker in this frame."""

    def gains(self, cast: Cast) -> NDArray[np.float32]:
        """`(sources, slots)`: the best estimate of each source's gains."""
        return cast.gain

    def statistics(self, k: int) -> NDArray[np.float32]:
        """`(bins, slots²)`: what a profile keeps of class k, beside its signature."""
        return np.zeros(0, np.float32)

    def recall(self, k: int, statistics: NDArray[np.float32], bin_hz: float) -> None:
        """The reverse of `statistics`."""

    def inherit(self, old: Self) -> None:
        """Keep what can be kept of a model with the same roles on another wiring."""

    def passing(self) -> list[NDArray[Any]]:
        """The arrays that describe the last few frames, rather than the room."""
        return []

    def glimpse(self) -> NDArray[np.float32]:
        """What a later pass may `foresee` of this frame."""
        return np.zeros(0, np.float32)

    def foresee(self, glimpse: NDArray[np.float32]) -> None:
        """Before a frame, take in what an earlier pass saw of the one after it."""

    def settle(self) -> None:
        """Trust what has been learned for as long as the settings' memory."""

    def _admit(self, k: int, role: Role, before: Role | None) -> None:
        """Prepare class k, whose rows are zero if it is new."""

    def _recast(self) -> None:
        """Settle after the roles have changed."""
