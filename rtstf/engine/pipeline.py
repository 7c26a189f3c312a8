"""Blocks through a model, frame by frame, with a journal of what it finds."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from rtstf.engine.blocks import Block
from rtstf.engine.cast import NO_COLUMN, Cast
from rtstf.engine.findings import Event, Talker
from rtstf.engine.instantaneous import InstantaneousModel
from rtstf.engine.journal import Journal
from rtstf.engine.model import Model
from rtstf.engine.room.model import RoomModel
from rtstf.engine.transform import Framing, Stream, exchange
from rtstf.engine.warm import profile_of
from rtstf.engine.wiring import Wiring, first_wiring
from rtstf.results.profile import Profile
from rtstf.settings.schema import Settings

REVIEW_S = 0.125  # between updates of the model's signatures


class Pipeline(ABC):
    """What the causal engine and the one for recordings share. They differ in where their casts come from."""

    def __init__(self, rate: int, microphones: tuple[int, ...], settings: Settings) -> None:
        self.settings = settings
        self._channels = tuple(microphone + 1 for microphone in microphones)
        self._framing = Framing(rate, settings.engine)
        self._stream = Stream(microphones, settings.columns, self._framing)
        self._journal = Journal(settings, self._channels, self._framing)
        self._cast = Cast.nobody(first_wiring(len(microphones)))
        self._model = self._new_model(self._cast.wiring)
        self._position = 0  # frames of input so far
        self._review_at = 0.0

    @property
    def latency(self) -> int:
        """The frames by which the voices lag the input, whatever the size of the blocks."""
        return self._framing.latency

    @property
    def found(self) -> tuple[int, ...]:
        """The sources that have claimed a column: 1, 2, …"""
        return self._journal.found

    @property
    def talkers(self) -> tuple[Talker, ...]:
        """One for each of `found`."""
        return self._journal.talkers()

    @property
    def ignored_channels(self) -> dict[int, str]:
        """The channels left out now, with reasons: "silent", "unrelated" or "copy of channel N"."""
        return self._journal.ignored_channels

    @property
    def bad_samples(self) -> int:
        """How many NaN or infinite samples were taken as silence."""
        return self._stream.bad_samples

    @property
    def mixing(self) -> NDArray[np.float32]:
        """The running `(microphones, found)` matrix of real gains, with columns of unit length."""
        wiring, gains = self._cast.wiring, self._model.gains(self._cast)
        matrix = np.zeros((len(self._channels), len(self.found)), np.float32)
        for role, gain in zip(self._cast.roles, gains / wiring.trims, strict=True):
            if role.column != NO_COLUMN:
                sign = np.copysign(1, gain[wiring.microphones.index(role.reference)])
                matrix[list(wiring.microphones), role.column] = sign * gain / (np.linalg.norm(gain) + 1e-20)
        return matrix

    def events(self) -> list[Event]:
        """Return the events since the last call."""
        return self._journal.events()

    def profile(self) -> Profile:
        """Return what was learned of the room, for a warm start."""
        return profile_of(self._cast, self._model, self._channels)

    def voices(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """Yield the voices of a whole recording, aligned with it and exactly as long."""
        yield from map(self._align, map(self._run, blocks))
        yield self._align(self._flush())

    @abstractmethod
    def _step(self, now: float) -> None:
        """Deal with the frame that ends `now` seconds into the input."""

    def _run(self, block: Block) -> Block:
        stream, hop, frames = self._stream, self._framing.hop, len(block)
        voices, done = np.empty((frames, self.settings.columns), np.float32), 0
        while done < frames:
            taken = exchange(stream, block, voices, done) - done
            done, self._position = done + taken, self._position + taken
            if self._position % hop == 0:
                self._step(self._position / self._framing.rate)
        return voices

    def _align(self, voices: Block) -> Block:
        """Cut from the latest output what precedes the input's first frame."""
        return voices[max(0, self.latency + len(voices) - self._position) :]

    def _flush(self) -> Block:
        """Push the last frames out."""
        self._journal.end = end = self._position / self._framing.rate
        silence = np.zeros((self.latency, max(self._channels)), np.float32)
        if not self._stream.silence:
            silence[:, self._stream.microphones] = self._stream.history.mean(1)  # at the level of any DC offset
        voices = self._run(silence)
        self._journal.close(end)
        return voices

    def _follow(self, cast: Cast) -> None:
        if cast.wiring != self._model.wiring:
            old, self._model = self._model, self._new_model(cast.wiring)
            self._model.follow(self._cast.rewired(cast.wiring))
            self._model.inherit(old)
        self._model.follow(cast)
        self._cast = cast

    def _new_model(self, wiring: Wiring) -> Model:
        if self.settings.engine.model == "instantaneous":
            return InstantaneousModel(self._framing, wiring, self.settings)
        return RoomModel(self._framing, wiring, self.settings)
