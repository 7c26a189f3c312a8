"""The engine's own settings."""

from typing import Annotated, Literal

from msgspec import Meta, Struct


class EngineSettings(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """The `[engine]` table: what the engine trades between quality, delay and cost."""

    model: Literal["room", "instantaneous"] = "room"
    window_ms: Annotated[float, Meta(ge=32, le=512)] = 128  # of analysis
    latency_ms: Annotated[float, Meta(ge=4, le=512)] = 64  # rounded down to whole hops
    hop_ms: Annotated[float, Meta(ge=2, le=128)] = 32
    memory_s: Annotated[float, Meta(ge=0.1, le=3600)] = 10  # of a source's own speech, after which 1/e is remembered
    band_hz: Annotated[float, Meta(ge=2000, le=96_000)] = 8000  # above this, one gain a source
    rounds: Annotated[int, Meta(ge=0, le=8)] = 2  # of refining the sources' variances
    echo_ms: Annotated[float, Meta(ge=0, le=512)] = 192  # of each source's past, which predicts its reverberation
    learn_ms: Annotated[float, Meta(ge=2, le=256)] = 32  # between updates of the mixing estimate
    listen_ms: Annotated[float, Meta(ge=8, le=64)] = 16  # between the localiser's frames

    def __post_init__(self) -> None:
        if not 2 * self.hop_ms <= self.latency_ms <= self.window_ms:
            raise ValueError("latency_ms must be at least twice hop_ms, and at most window_ms")


class Config(Struct, frozen=True, kw_only=True):
    """All that the engine is told of a run."""

    rate: int
    microphones: tuple[int, ...]  # the columns of a block that are microphones, from 0
    columns: int  # of the output
    capped: bool = False  # whether the user chose that number
    told: bool = False  # whether that is the number of sources, rather than a limit on it
    residual: bool = False  # whether one more column holds all that no voice does
    by_talker: bool = False  # whether each talker also gets a stream of their own
    linear: bool = False  # a beamformer in place of the Wiener filter
    bleed: float = 0.0  # the share of the microphone that is left in every output
    positions: tuple[tuple[float, ...], ...] | None = None  # in mm; only azimuths depend on them
    engine: EngineSettings = EngineSettings()
