"""The `[engine]` table: what the engine trades between quality, delay and cost."""

from typing import Annotated, Literal

from msgspec import Meta, Struct


class EngineSettings(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    model: Literal["room", "instantaneous"] = "room"
    window_ms: Annotated[float, Meta(ge=16, le=512)] = 128
    latency_ms: Annotated[float, Meta(ge=4, le=512)] = 64
    hop_ms: Annotated[float, Meta(ge=2, le=128)] = 16
    memory_s: Annotated[float, Meta(ge=0.1, le=3600)] = 8
