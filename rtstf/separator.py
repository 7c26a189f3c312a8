"""The two ways into the engine, with the checks of what callers give it: a stream, and a whole recording."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any, Self

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike, NDArray

from rtstf.arrays import as_array, as_block, whole
from rtstf.audio.rotation import board_order
from rtstf.engine.alignment import Aligner
from rtstf.engine.blocks import Block
from rtstf.engine.config import Config
from rtstf.engine.findings import Event, Talker
from rtstf.engine.frontend.selection import Selection
from rtstf.engine.offline.engine import OfflineEngine
from rtstf.engine.online import OnlineEngine
from rtstf.engine.tuning import Tuning
from rtstf.engine.voices import Voice
from rtstf.engine.warm import KnownSource, Room
from rtstf.errors import Error, UsageError
from rtstf.limits import MAX_SOURCES, check_stream
from rtstf.results.profile import Profile, Seat
from rtstf.results.remarks import SHARING
from rtstf.settings import Presets, resolve
from rtstf.settings.schema import Settings

ProfileSource = Profile | str | os.PathLike[str] | None

_HOW_TO_PICK = '`channels` is the width of the blocks: to pick some of them, give preset={"channels": "1-3"}'


def _setup(
    rate: int, channels: int, settings: Settings, profile: ProfileSource, *, stream: bool, growing: bool
) -> tuple[Config, Room | None]:
    """What the engine needs of the settings, and of the profile that the caller gave or the settings name.

    A run gives a `stream` of fixed width, or outputs that are `growing`, or both.
    """
    check_stream(rate, len(settings.channels) if settings.channels else channels)
    config = Config(
        rate=rate,
        microphones=settings.microphones(channels),
        columns=settings.columns if stream else settings.cap or MAX_SOURCES,
        capped=settings.cap is not None,
        by_talker=growing and not settings.cap,
        told=settings.sources is not None,
        residual=stream and settings.residual,
        linear=settings.filter == "linear",
        bleed=0.0 if settings.max_reduction is None else 10 ** (-settings.max_reduction / 20),
        positions=settings.positions,
        engine=settings.engine,
    )
    profile = settings.profile if profile is None else profile
    if profile is None:
        return config, None
    if isinstance(profile, str | os.PathLike):
        profile = Profile.load(profile)
    if not isinstance(profile, Profile):
        raise Error(f"a {type(profile).__name__} is not a profile: give a Profile, or the path of a saved one")
    profile.check_fits(tuple(microphone + 1 for microphone in config.microphones), settings)
    seats = tuple(
        KnownSource(profile.channels.index(seat.channel), seat.delays_ms, seat.gains, profile.statistics(seat))
        for seat in profile.seats[: settings.cap]
    )
    return config, Room(
        Selection(tuple(map(profile.channels.index, profile.wired)), profile.trims), profile.bin_hz, seats
    )


class _Learned:
    """What either engine has found so far."""

    _engine: OnlineEngine | OfflineEngine
    _config: Config

    @property
    def found(self) -> tuple[int, ...]:
        """The columns, from 1, that someone or something holds."""
        return tuple(column for column, holder in enumerate(self._engine.reporter.holders, 1) if holder)

    @property
    def talkers(self) -> tuple[Talker, ...]:
        """Every talker, in the order found, and then the other sounds that hold a column."""
        holders, describe = self._holders(), self._engine.reporter.describe
        lasting = isinstance(self._engine, OfflineEngine)  # where even a shared column is for good
        return tuple(
            describe(voice) if lasting or voice in holders else replace(describe(voice), source=None)
            for voice in dict.fromkeys([*self._everyone(), *holders])
        )

    @property
    def ignored_channels(self) -> dict[int, str]:
        """The channels left out now, with reasons: "silent", "unrelated" or "copy of channel N"."""
        return self._engine.reporter.ignored_channels

    @property
    def bad_samples(self) -> int:
        """How many NaN or infinite samples were taken as silence."""
        return self._engine.reporter.bad_samples

    @property
    def mixing(self) -> NDArray[np.float32]:
        """The running `(microphones, found)` matrix of real gains, with columns of unit length."""
        return self._engine.model.mixing(self._holders())

    def events(self) -> list[Event]:
        """Return the events since the last call."""
        return self._engine.reporter.events()

    def profile(self) -> Profile:
        """Return what was learned of the room, for a warm start."""
        voices = self._holders() if self._config.capped else self._everyone()
        room = self._engine.model.room(voices)
        channels = tuple(microphone + 1 for microphone in self._config.microphones)
        return Profile(
            channels=channels,
            positions=self._config.positions,
            wired=tuple(channels[m] for m in room.selection.microphones),
            trims=room.selection.trims,
            bin_hz=room.bin_hz,
            seats=tuple(
                Seat(channels[seat.reference], seat.delays_ms, seat.gains, seat.statistics.astype("<f4").tobytes())
                for seat in room.seats
            ),
        )

    def _everyone(self) -> list[Voice]:
        engine = self._engine
        return engine.reporter.everyone if isinstance(engine, OfflineEngine) else engine.census.talkers

    def _holders(self) -> list[Voice]:
        return [holder for holder in self._engine.reporter.holders if holder]


class Streaming(_Learned):
    """The causal engine on checked blocks. With `growing` and no cap, it also gives a stream for each talker."""

    _engine: OnlineEngine

    def __init__(
        self, rate: int, channels: int, settings: Settings, profile: ProfileSource = None, *, growing: bool = False
    ) -> None:
        self._config, room = _setup(rate, channels, settings, profile, stream=True, growing=growing)
        self._engine = OnlineEngine(self._config, Tuning(), room)
        self._in_order = board_order(settings, rate, channels)
        self.rate, self.channels = rate, channels
        self.columns = settings.columns + settings.residual
        self.latency = self._engine.latency  # the frames by which the voices lag the input

    def process(self, block: ArrayLike) -> Block:
        """Turn `(frames, channels)` into `(frames, columns)` float32, for any number of frames."""
        samples = as_array(block)
        if samples.shape[1] != self.channels:
            cure = "pass its transpose" if len(samples) == self.channels else "make a Separator for that many channels"
            raise Error(f"the block has the shape {samples.shape}, and must be (frames, {self.channels}): {cure}")
        return self._engine.process(self._in_order(as_block(samples)))

    def flush(self) -> Block:
        """Return the last `latency` frames, as if that much silence had followed, and end any speech."""
        return self._engine.flush()

    def settled(self) -> Block | None:
        """The next `(frames, talkers)`, aligned with the input, as far as it is known whose the words are."""
        streams = self._engine.streams
        return streams.take(len(self._everyone())) if streams else None


class Separator(Streaming):
    """Separates a stream as it arrives.

    `channels` is the width of the blocks, also when a preset picks some of them. The output has `sources` or
    `max_sources` columns, or else 4, and with `residual=True` one more. `preset` is a name, a path or a list of them,
    and `options` are a preset's keys, such as `filter="linear"`. One thread at a time may use a separator.
    """

    def __new__(cls, *arguments: Any, **options: Any) -> Self:
        if "channels" in options and (len(arguments) > 1 or isinstance(options["channels"], str | list | tuple)):
            raise UsageError(_HOW_TO_PICK)
        return super().__new__(cls)

    def __init__(
        self,
        rate: int,
        channels: int,
        sources: int | None = None,
        preset: Presets = "default",
        *,
        profile: ProfileSource = None,
        **options: Any,
    ) -> None:
        settings = resolve(preset, sources=sources, **options)
        super().__init__(whole("rate", rate), whole("number of channels", channels), settings, profile)
        self._warn_past = settings.cap

    def process(self, block: ArrayLike) -> Block:
        """Turn `(frames, channels)` into `(frames, columns)` float32, for any number of frames."""
        return self._warning(super().process(block))

    def flush(self) -> Block:
        """Return the last `latency` frames, as if that much silence had followed, and end any speech."""
        return self._warning(super().flush())

    def _warning(self, voices: Block) -> Block:
        """Say once that people share an output, since the caller may never ask for the events."""
        if self._warn_past and len(self._everyone()) > self._warn_past:
            logging.getLogger("rtstf").warning(SHARING)
            self._warn_past = None
        return voices


class RecordingSeparator(_Learned):
    """`causal` gives what a live recording holds. Otherwise each stretch is heard several times."""

    def __init__(
        self,
        rate: int,
        channels: int,
        settings: Settings,
        *,
        causal: bool = False,
        profile: ProfileSource = None,
        tuning: Tuning | None = None,
    ) -> None:
        self._config, room = _setup(rate, channels, settings, profile, stream=False, growing=True)
        self._new_order = partial(board_order, settings, rate, channels)
        self._engine = (OnlineEngine if causal else OfflineEngine)(self._config, tuning or Tuning(), room)

    def run(self, read: Callable[[], Iterable[Block]]) -> Iterator[Block]:
        """Yield `(frames, outputs)`, aligned with the input, and exactly as long. Without a cap, outputs are added."""
        engine = self._engine

        def blocks() -> Iterator[Block]:
            return map(self._new_order(), map(as_block, read()))

        if isinstance(engine, OfflineEngine):
            yield from engine.run(blocks)
            return
        aligner = Aligner(engine.latency)
        for block in chain(blocks(), [None]):
            voices = engine.flush() if block is None else engine.process(block)
            yield engine.streams.take(len(engine.census.talkers)) if engine.streams else aligner.push(voices)[0]
