"""Every setting, with its type, limits and default."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, structs, to_builtins

from rtstf.engine.config import EngineSettings
from rtstf.errors import Error
from rtstf.limits import MAX_CHANNELS, MAX_SOURCES, MIN_CHANNELS
from rtstf.settings.live import LiveSettings
from rtstf.settings.separate import SeparateSettings
from rtstf.text import counted

MAX_REDUCTION_DB = 200  # past the range of float32 audio
STREAM_COLUMNS = 4
MAX_POSITION_MM = 1e6
LINE_TOLERANCE = 0.01  # of an array's length; microphones this near a line cannot tell its sides apart

SourceCount = Annotated[int, Meta(ge=1, le=MAX_SOURCES)]
Millimetres = Annotated[float, Meta(ge=-MAX_POSITION_MM, le=MAX_POSITION_MM)]
Position = Annotated[tuple[Millimetres, ...], Meta(min_length=2, max_length=3)]


class Settings(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    description: str = ""
    sources: SourceCount | None = None
    max_sources: SourceCount | None = None
    channels: tuple[int, ...] | None = None  # the microphones among the input's channels, from 1
    positions: tuple[Position, ...] | None = None  # (x, y) or (x, y, z) in mm, one a microphone
    # Of a board whose driver rotates its channels: how many of them, from the first, are microphones.
    rotating_microphones: Annotated[int, Meta(ge=MIN_CHANNELS, le=MAX_CHANNELS)] | None = None
    filter: Literal["mask", "linear"] = "mask"
    max_reduction: Annotated[float, Meta(ge=0, le=MAX_REDUCTION_DB)] | None = None  # dB
    residual: bool = False
    profile: str | None = None
    save_profile: str | None = None
    engine: EngineSettings = EngineSettings()
    separate: SeparateSettings = SeparateSettings()
    live: LiveSettings = LiveSettings()

    @property
    def cap(self) -> int | None:
        """The most outputs that the user wants."""
        return self.sources or self.max_sources

    @property
    def columns(self) -> int:
        """The sources in a stream that cannot grow."""
        return self.cap or STREAM_COLUMNS

    @property
    def in_a_line(self) -> bool:
        """Whether the positions, seen from above, lie on one line, so that front and back look alike."""
        if not self.positions:
            return False
        points = [complex(x - self.positions[0][0], y - self.positions[0][1]) for x, y, *_ in self.positions]
        farthest = max(points, key=abs)
        return all(abs((point * farthest.conjugate()).imag) <= LINE_TOLERANCE * abs(farthest) ** 2 for point in points)

    def microphones(self, channels: int) -> tuple[int, ...]:
        """Return the indices, from 0, of the microphones in a block of this width, or refuse that width."""
        if self.channels is None:
            if self.positions and len(self.positions) != channels:
                raise Error(
                    f"the preset places {len(self.positions)} microphones, and the input has "
                    f"{counted(channels, 'channel')}: pick the microphones with --channels, or use another preset"
                )
            return tuple(range(channels))
        if max(self.channels) > channels:
            raise Error(
                f"channel {max(self.channels)} is asked for, and the input has {counted(channels, 'channel')}: "
                "change --channels or the preset"
            )
        return tuple(channel - 1 for channel in self.channels)

    def of_results(self) -> "Settings":
        """Return only what decides the contents of a file's results: what repeats a run, and harms nothing."""
        given, residual = self.separate, self.residual or self.separate.residual
        kept = SeparateSettings(causal=given.causal, mics=given.mics, format=given.format, residual=residual)
        return structs.replace(
            self, description="", residual=False, save_profile=None, separate=kept, live=LiveSettings()
        )

    def as_preset(self) -> dict[str, Any]:
        """Return every value that is set, as plain data that resolves to these settings again."""
        return _without_none(to_builtins(self))


def _without_none(table: dict[str, Any]) -> dict[str, Any]:
    return {k: _without_none(v) if isinstance(v, dict) else v for k, v in table.items() if v is not None}
