"""Every setting, with its type, limits and default."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, json

from rtstf.limits import MAX_SOURCES
from rtstf.settings.engine import EngineSettings
from rtstf.settings.live import LiveSettings

SourceCount = Annotated[int, Meta(ge=1, le=MAX_SOURCES)]


class Settings(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    description: str = ""
    sources: SourceCount | None = None
    max_sources: SourceCount = 4
    channels: tuple[int, ...] | None = None  # the microphones among the input's channels, from 1
    positions: tuple[tuple[float, ...], ...] | None = None  # (x, y) or (x, y, z) in mm, one a microphone
    filter: Literal["mask", "linear"] = "mask"
    max_reduction: Annotated[float, Meta(ge=0)] | None = None  # dB
    profile: str | None = None
    save_profile: str | None = None
    engine: EngineSettings = EngineSettings()
    live: LiveSettings = LiveSettings()

    @property
    def columns(self) -> int:
        """The width of the separated stream."""
        return self.sources or self.max_sources

    def microphones(self, channels: int) -> tuple[int, ...]:
        """Return the indices, from 0, of the microphones in a block of this width."""
        return tuple(range(channels)) if self.channels is None else tuple(c - 1 for c in self.channels)

    def as_preset(self) -> dict[str, Any]:
        """Return every value that is set, as plain data that resolves to these settings again."""
        return _without_none(json.decode(json.encode(self)))


def _without_none(table: dict[str, Any]) -> dict[str, Any]:
    return {k: _without_none(v) if isinstance(v, dict) else v for k, v in table.items() if v is not None}
