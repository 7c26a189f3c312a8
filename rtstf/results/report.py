"""report.json, as typed structs. docs/formats.md describes each field; those that are `UNSET` are left out."""

import json
from pathlib import Path
from typing import Any, Protocol, Self

import msgspec
from msgspec import UNSET, Struct, UnsetType, structs

from rtstf import __version__
from rtstf.engine.findings import Talker
from rtstf.results.names import REPORT_NAME, RTTM_NAME, part_name, source_name
from rtstf.results.publishing import write_text
from rtstf.results.remarks import SHARING, alignment
from rtstf.results.rttm import rttm
from rtstf.results.timeline import Segment, Timeline
from rtstf.settings.schema import Settings

REPORT_FORMAT = 1


class SourceEntry(Struct, frozen=True, kw_only=True):
    file: str | UnsetType = UNSET
    channel: int | None
    segments: list[Segment]
    azimuth: float | None


class IgnoredChannel(Struct, frozen=True):
    channel: int
    reason: str


class InputEntry(Struct, frozen=True):
    """What tells a file from others, and from itself after an edit."""

    path: str
    bytes: int
    modified: float


class ResidualEntry(Struct, frozen=True, kw_only=True):
    file: str | UnsetType = UNSET
    channels: list[int]


class Report(Struct, frozen=True, kw_only=True):
    format: int
    version: str
    rate: int
    frames: int
    ignored_channels: list[IgnoredChannel]
    bad_samples: int
    sources: list[SourceEntry]
    front_back_ambiguous: bool
    events: list[dict[str, Any]]  # as `Event.as_dict` gives them
    settings: dict[str, Any]  # as a preset
    residual: ResidualEntry | UnsetType = UNSET
    warnings: list[str] | UnsetType = UNSET
    # Of `rtstf separate`.
    inputs: list[InputEntry] | UnsetType = UNSET
    profile_sha256: str | UnsetType = UNSET
    gain: float | UnsetType = UNSET
    # Of a live recording.
    input: str | UnsetType = UNSET
    start_frame: int | UnsetType = UNSET
    dropped: dict[str, int] | UnsetType = UNSET

    @property
    def audio_files(self) -> list[str]:
        """The names of the sources' files, and then the residual's."""
        return [entry.file for entry in (*self.sources, self.residual) if entry and entry.file]

    @property
    def alignments(self) -> list[str]:
        """Say which channels were late."""
        lags = {e["channel"]: e["lag_ms"] for e in self.events if e["event"] == "channel_aligned" and e["lag_ms"]}
        return [alignment(channel, lags[channel]) for channel in sorted(lags)]

    def with_files(self, suffix: str = ".wav", part: int = 1) -> Self:
        """Return a copy in which each source names its file, and so does the residual."""
        named = [structs.replace(s, file=source_name(n, suffix, part)) for n, s in enumerate(self.sources, 1)]
        residual = self.residual and structs.replace(self.residual, file=part_name(f"residual{suffix}", part))
        return structs.replace(self, sources=named, residual=residual)

    def with_residual(self, microphone: int) -> Self:
        """Return a copy with a residual for each channel at which a source is heard, or else for this one."""
        channels = sorted({source.channel for source in self.sources if source.channel}) or [microphone]
        return structs.replace(self, residual=ResidualEntry(channels=channels))

    def as_json(self) -> str:
        return json.dumps(msgspec.to_builtins(self), indent=1) + "\n"  # msgspec refuses paths that are not Unicode

    def as_dict(self) -> dict[str, Any]:
        """Return what a reader of report.json gets."""
        return dict(json.loads(self.as_json()))

    def write(self, folder: Path, name: str, *, part: int = 1, private: bool = False) -> None:
        """Write speakers.rttm, for the recording `name`, and then report.json."""
        turns = rttm((source.segments for source in self.sources), name)
        write_text(folder / part_name(RTTM_NAME, part), turns, private=private)
        write_text(folder / part_name(REPORT_NAME, part), self.as_json(), private=private)

    @classmethod
    def read(cls, path: Path) -> Self | None:
        """Return the report in `path`, or None if it is missing or damaged."""
        try:
            return msgspec.convert(json.loads(path.read_bytes()), cls)
        except (OSError, ValueError, RecursionError, msgspec.ValidationError):
            return None


class Reportable(Protocol):
    """What a report needs of a separator, or of a snapshot of one."""

    @property
    def talkers(self) -> tuple[Talker, ...]: ...
    @property
    def ignored_channels(self) -> dict[int, str]: ...
    @property
    def bad_samples(self) -> int: ...


def _by_source(findings: Reportable, settings: Settings) -> dict[int, Talker]:
    """Who is in each file: talker k, or with a cap the first of those on column k."""
    return {number: t for t in reversed(findings.talkers) if (number := t.source if settings.cap else t.talker)}


def source_count(findings: Reportable, settings: Settings) -> int:
    """Return how many sources get a file even if they are silent: all that were asked for, or else those found."""
    return settings.sources or max(_by_source(findings, settings), default=0)


def build_report(
    findings: Reportable, timeline: Timeline, settings: Settings, *, rate: int, frames: int, sources: int
) -> Report:
    """Describe a run of `frames` frames, once `timeline` has its events. It names no files yet."""
    talkers = _by_source(findings, settings)
    shared = settings.cap and sum(bool(talker.talker) for talker in findings.talkers) > settings.cap
    first_reasons = {e.channel: e.reason for e in timeline.events[::-1] if e.event == "channel_ignored" and e.channel}
    ignored = first_reasons | findings.ignored_channels

    def entry(source: int) -> SourceEntry:
        talker = talkers.get(source)
        return SourceEntry(
            channel=talker.channel if talker else None,
            segments=timeline.segments(source, frames / rate),
            azimuth=None if talker is None or talker.azimuth is None else round(talker.azimuth, 1) % 360,
        )

    return Report(
        format=REPORT_FORMAT,
        version=__version__,
        rate=rate,
        frames=frames,
        ignored_channels=[IgnoredChannel(channel, str(ignored[channel])) for channel in sorted(ignored)],
        bad_samples=findings.bad_samples,
        sources=[entry(source) for source in range(1, sources + 1)],
        front_back_ambiguous=settings.in_a_line,
        events=[event.as_dict() | {"time": round(event.time, 3)} for event in timeline.events],
        settings=settings.as_preset(),
        warnings=[SHARING] if shared else [],
    )
