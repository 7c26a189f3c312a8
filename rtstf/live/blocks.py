"""What flows out of the live loop. Sources and channels count from 1."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from rtstf.engine.findings import Event, Findings, Talker


class LiveEvent(Event, frozen=True):
    """An event of the daemon's own, with the fields that docs/live.md lists for it."""

    where: str | None = None  # "input", "output", "record", "events", "virtual-mics" or a client
    device: str | None = None
    address: str | None = None
    folder: str | None = None
    frames: int | None = None
    rate: int | None = None
    channels: int | None = None
    sources: int | None = None
    residual: bool | None = None
    latency_ms: float | None = None
    output_latency_ms: float | None = None
    dropped: dict[str, int] | None = None


class Timing(NamedTuple):
    """How an input's blocks come."""

    block_s: float
    jitter: float  # seconds by which they may be late in normal running
    on_jack: bool = False


@dataclass(frozen=True, kw_only=True)
class StreamInfo:
    """All that an output is told of the blocks that it will get."""

    device: str
    rate: int
    channels: int  # of `LiveBlock.input`
    sources: int  # the first columns of `LiveBlock.audio`
    residual: bool  # whether one more follows them
    latency: int  # the engine's, in frames
    timing: Timing
    can_wait: Callable[[], bool]  # whether the input is a recording, which loses nothing by being held up

    @property
    def columns(self) -> int:
        return self.sources + self.residual

    def latency_ms(self, more_s: float = 0) -> float:
        return round(1000 * (self.latency / self.rate + more_s), 1)

    def frames_within(self, seconds: float, samples: int) -> int:
        """Return how many frames of whole blocks stay within both bounds."""
        return min(round(seconds * self.rate), samples // (self.channels + self.columns))


@dataclass(frozen=True)
class Known:
    """The engine's findings at one moment, which any thread may read."""

    talkers: tuple[Talker, ...]
    ignored_channels: dict[int, str]
    bad_samples: int

    @classmethod
    def of(cls, findings: Findings) -> Self:
        return cls(findings.talkers, dict(findings.ignored_channels), findings.bad_samples)


class Stretch(NamedTuple):
    start: int  # the frames before it
    audio: NDArray[np.float32]  # (frames, sources)

    @property
    def end(self) -> int:
        return self.start + len(self.audio)


@dataclass(frozen=True)
class LiveBlock:
    """A stretch of separated audio, which may have no frames, and the events that came with it."""

    audio: NDArray[np.float32]  # (frames, columns): the sources, and then any residual
    input: NDArray[Any]  # (frames, channels) as they arrived, aligned with `audio`
    start: int  # the frames before this block
    rate: int
    events: tuple[Event, ...]
    known: Known
    captured: float = 0  # on the monotonic clock: when the input that completed this block came in
    last: bool = False  # whether it ends the audio
    settled: Stretch | None = None  # a column for each talker so far, up to a few seconds behind `audio`

    @property
    def time(self) -> float:
        """The seconds of audio before this block, on the clock that events use."""
        return self.start / self.rate

    @property
    def frames(self) -> int:
        return len(self.audio)

    @property
    def lasting(self) -> Stretch:
        """What goes to the outputs that can grow: the talkers, or where the user gave a cap, the columns."""
        return self.settled or Stretch(self.start, self.audio)

    @property
    def talkers(self) -> tuple[Talker, ...]:
        return self.known.talkers


class Output(Protocol):
    where: str  # its name in events

    def write(self, block: LiveBlock) -> None:
        """Take a block. It may wait only for an input that can."""

    def close(self) -> None: ...
