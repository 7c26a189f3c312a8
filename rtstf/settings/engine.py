"""The `[engine]` table: what the engine trades between quality, delay and cost."""

from typing import Annotated, Literal

from msgspec import Meta, Struct


class EngineSettings(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    model: Literal["room", "instantaneous"] = "room"
    window_ms: Annotated[float, Meta(ge=32, le=512)] = 128  # of analysis
    latency_ms: Annotated[float, Meta(ge=4, le=512)] = 64  # rounded down to whole hops
    hop_ms: Annotated[float, Meta(ge=2, le=128)] = 32
    memory_s: Annotated[float, Meta(ge=0.1, le=3600)] = 10  # of a source's own speech, after which 1/e is remembered
    band_hz: Annotated[float, Meta(ge=2000, le=96_000)] = 8000  # above this, one gain a source
    rounds: Annotated[int, Meta(ge=0, le=8)] = 2  # of refining the sources' variances
    echo_ms: Annotated[float, Meta(ge=0, le=512)] = 192  # of each source's past, from which its echoes are predicted
    learn_ms: Annotated[float, Meta(ge=2, le=256)] = 32  # between updates of the mixing estimate
    listen_ms: Annotated[float, Meta(ge=8, le=64)] = 16  # between the finder's looks for a direction

    def __post_init__(self) -> None:
        if not 2 * self.hop_ms <= self.latency_ms <= self.window_ms:
            raise ValueError("latency_ms must be at least twice hop_ms, and at most window_ms")
