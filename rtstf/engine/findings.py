"""What the engine says of a stream, beside the audio. Sources and channels count from 1."""

from typing import Any, Protocol

from msgspec import Struct, to_builtins


class Event(Struct, frozen=True, omit_defaults=True):
    """Something that happened, at `time` seconds of input.

    `source_found`, `source_lost`, `source_moved`, `speech_started` and `speech_ended` carry `source`, and `azimuth`
    where positions are known. `channel_ignored` carries `channel` and `reason`, and `channel_restored` carries
    `channel`. `bad_samples` marks the start of a run of NaN or infinite input.
    """

    event: str
    time: float
    source: int | None = None
    azimuth: float | None = None
    channel: int | None = None
    reason: str | None = None

    def as_dict(self) -> dict[str, Any]:
        return dict(to_builtins(self))


class Talker(Struct, frozen=True):
    """A source that holds an output."""

    source: int
    channel: int  # the input channel at which its output is heard
    azimuth: float | None  # degrees, counter-clockwise from +x
    speaking: bool
    delays_ms: tuple[float, ...]  # at each microphone, after its own channel
    gains_db: tuple[float, ...]  # at each microphone, over its own channel


class Findings(Protocol):
    """What a separator has learned so far."""

    @property
    def found(self) -> tuple[int, ...]:
        """The sources that have claimed a column: 1, 2, …"""

    @property
    def talkers(self) -> tuple[Talker, ...]:
        """One for each of `found`."""

    @property
    def ignored_channels(self) -> dict[int, str]:
        """The channels left out now, with reasons: "silent", "unrelated" or "copy of channel N"."""

    @property
    def bad_samples(self) -> int:
        """How many NaN or infinite samples were taken as silence."""

    def events(self) -> list[Event]:
        """Return the events since the last call."""
