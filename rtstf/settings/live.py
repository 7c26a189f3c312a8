"""The `[live]` table: the options of `rtstf live`."""

from typing import Annotated

from msgspec import Meta, Struct

from rtstf.limits import MAX_RATE, MIN_RATE

STANDARD_STREAM = "-"
MAX_INPUT_CHANNELS = 256  # the widest stream that `channels` may pick microphones from
MAX_SECONDS = 1e9  # thirty years: a bound that keeps out infinity

Rate = Annotated[int, Meta(ge=MIN_RATE, le=MAX_RATE)]
Name = Annotated[str, Meta(min_length=1)]


class LiveSettings(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    input: Name | int | None = None  # a device's index or part of its name, or "-"; else the default device
    input_channels: Annotated[int, Meta(ge=1, le=MAX_INPUT_CHANNELS)] | None = None
    rate: Rate | None = None
    format: Name = "s16le"  # of raw PCM on pipes, and of served audio
    output: Name | int | None = None
    output_rate: Rate | None = None
    buffer_ms: Annotated[float, Meta(ge=0, le=2000)] = 0  # added to the delay of an output device
    record: Name | None = None
    rotate: Annotated[float, Meta(ge=0.1, le=MAX_SECONDS)] | None = None  # seconds
    events: Name | None = None
    serve: Name | int | None = None
    serve_events: Name | int | None = None
    virtual_mics: bool = False
    virtual_mic_name: Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,39}\Z")] = "rtstf"
    duration: Annotated[float, Meta(gt=0, le=MAX_SECONDS)] | None = None  # seconds
    quiet: bool = False
