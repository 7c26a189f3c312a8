"""What is written beside the audio: report.json and speakers.rttm."""

import json
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rtstf import __version__
from rtstf.audio.files import write_text
from rtstf.engine.findings import Event, Findings
from rtstf.settings.schema import Settings

REPORT_FORMAT = 1
REPORT_NAME = "report.json"
RTTM_NAME = "speakers.rttm"

Report = dict[str, Any]
Segment = tuple[float, float]


class Timeline:
    """The engine's events, gathered into who spoke when and what befell the channels."""

    def __init__(self) -> None:
        self.events: list[Event] = []  # the rare ones: neither speech nor movement
        self._spoken: defaultdict[int, list[Segment]] = defaultdict(list)
        self._speaking_since: dict[int, float] = {}

    def add(self, events: Iterable[Event]) -> None:
        for event in events:
            match event:
                case Event(event="speech_started", source=int(source)):
                    self._speaking_since.setdefault(source, event.time)
                case Event(event="speech_ended", source=int(source)):
                    if source in self._speaking_since:
                        self._spoken[source].append((self._speaking_since.pop(source), event.time))
                case _ if event.event != "source_moved":
                    self.events.append(event)

    def segments(self, source: int, duration: float) -> list[Segment]:
        """Return a source's speech within `duration` seconds, in order and without overlap. Open speech ends there."""
        spoken = list(self._spoken[source])
        if source in self._speaking_since:
            spoken.append((self._speaking_since[source], duration))
        last = int(duration * 1000) / 1000
        merged: list[Segment] = []
        for start, end in sorted(spoken):
            start, end = round(max(start, 0.0), 3), min(round(end, 3), last)
            if merged and start <= merged[-1][1]:
                merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
            elif start < end:
                merged.append((start, end))
        return merged


def source_file(source: int, suffix: str = ".wav") -> str:
    return f"source_{source}{suffix}"


def written_sources(findings: Findings, settings: Settings) -> tuple[int, ...]:
    """Return the sources that get a file: all that were asked for, or else those that were found."""
    return tuple(range(1, settings.sources + 1)) if settings.sources else findings.found


def build_report(
    findings: Findings, timeline: Timeline, settings: Settings, *, rate: int, frames: int, **fields: Any
) -> Report:
    """Describe a run of `frames` frames, once `timeline` has its events. `fields` are added at the top level."""
    talkers = {talker.source: talker for talker in findings.talkers}
    first_reasons = {e.channel: e.reason for e in timeline.events[::-1] if e.event == "channel_ignored" and e.channel}
    ignored = first_reasons | findings.ignored_channels
    sources = []
    for source in written_sources(findings, settings):
        talker = talkers.get(source)
        sources.append(
            {
                "file": source_file(source),
                "channel": talker.channel if talker else None,
                "segments": [list(segment) for segment in timeline.segments(source, frames / rate)],
                "azimuth": None if talker is None or talker.azimuth is None else round(talker.azimuth, 1) % 360,
            }
        )
    return {
        "format": REPORT_FORMAT,
        "version": __version__,
        "rate": rate,
        "frames": frames,
        **fields,
        "ignored_channels": [{"channel": channel, "reason": ignored[channel]} for channel in sorted(ignored)],
        "bad_samples": findings.bad_samples,
        "sources": sources,
        "front_back_ambiguous": settings.in_a_line,
        "events": [event.as_dict() | {"time": round(event.time, 3)} for event in timeline.events],
        "settings": settings.as_preset(),
    }


def rttm(report: Report, name: str) -> str:
    """Return who spoke when in the recording `name`, which is made one field."""
    field = "".join(char if char.isprintable() and char not in ' "' else "_" for char in name)
    turns = sorted(
        (start, end, number) for number, source in enumerate(report["sources"], 1) for start, end in source["segments"]
    )
    return "".join(
        f"SPEAKER {field} 1 {start:.3f} {end - start:.3f} <NA> <NA> source_{number} <NA> <NA>\n"
        for start, end, number in turns
    )


def write_report(folder: Path, report: Report, name: str, *, private: bool = False) -> None:
    """Write speakers.rttm, for the recording `name`, and then report.json. Either may be written again later."""
    write_text(folder / RTTM_NAME, rttm(report, name), private=private)
    write_text(folder / REPORT_NAME, json.dumps(report, indent=1) + "\n", private=private)
