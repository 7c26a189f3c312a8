"""What the engine says of a stream, beside the audio. Sources and channels count from 1."""

from typing import Any, Protocol

from msgspec import Struct, to_builtins


class Event(Struct, frozen=True, omit_defaults=True):
    """Something that happened, at `time` seconds of input.

    docs/formats.md lists the events and their fields. `source` is an output, and `talker` is who is on it.
    """

    event: str
    time: float
    source: int | None = None
    azimuth: float | None = None
    channel: int | None = None
    reason: str | None = None
    talker: int | None = None
    lag_ms: float | None = None

    def as_dict(self) -> dict[str, Any]:
        return dict(to_builtins(self))


class Talker(Struct, frozen=True):
    """Someone whom the engine follows, or with `sources` given, some other sound that has an output."""

    source: int | None  # the column that it is on
    talker: int | None  # in the order found; None for a sound that is not speech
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
