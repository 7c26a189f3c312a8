"""One recording, from its files to its folder of results."""

import json
import math
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from rtstf.audio.report import REPORT_NAME, RTTM_NAME, Report, source_file, write_report
from rtstf.audio.tracks import Tracks
from rtstf.batch import layout
from rtstf.batch.outputs import FORMATS, Columns, encode, write_residual
from rtstf.batch.separation import Separation
from rtstf.errors import Error
from rtstf.settings.schema import Settings
from rtstf.text import counted


@dataclass(frozen=True)
class Job:
    """Plain data, so that any process that sees the same files can run it."""

    inputs: tuple[Path, ...]
    folder: Path
    settings: Settings


@dataclass(frozen=True)
class Outcome:
    state: Literal["separated", "skipped", "failed"]
    message: str
    warnings: tuple[str, ...] = ()


def attempt(job: Job, progress: Callable[[float], None] | None = None) -> Outcome:
    """Run a job, and return a failure as an outcome. `progress` is given each further share of the work."""
    try:
        return settled(job) or _separate(job, progress)
    except Error as error:
        return failure(job, error)
    except (OSError, MemoryError) as error:
        return failure(job, f"the system failed with {error!r}: free some memory or disk, and run this again")


def failure(job: Job, cause: object) -> Outcome:
    named = any(str(path) in str(cause) for path in job.inputs)
    return Outcome("failed", str(cause) if named else f"{job.inputs[0]}: {cause}")


def settled(job: Job) -> Outcome | None:
    """Return the outcome of a job that must not run, because results that it may not overwrite are in its place."""
    try:
        if not layout.results_in(job.folder) or job.settings.separate.overwrite:
            return None
    except Error as error:
        return failure(job, error)
    if obstacle := _obstacle(job):
        return failure(job, f"{job.folder} {obstacle}: add --overwrite to replace them, or choose another -o")
    layout.sweep(job.folder)
    return Outcome("skipped", f"{job.folder} already holds the results of {job.inputs[0]}; --overwrite does it again")


def _obstacle(job: Job) -> str | None:
    """Say how the results in the job's folder differ from those that it would make, if they do."""
    try:
        report = json.loads((job.folder / REPORT_NAME).read_bytes())
        if report.get("inputs") != _fingerprints(job):
            return "already holds the results of another input, or of another version of this one"
        if report["settings"] != json.loads(json.dumps(job.settings.of_results().as_preset())):
            return "already holds results made with other settings"
        for name in RTTM_NAME, *(entry["file"] for entry in _audio_entries(report)):
            (job.folder / name).stat()
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return "already holds results, some of them missing or damaged"
    return "already holds results, and a profile needs a new run" if job.settings.save_profile else None


def _fingerprints(job: Job) -> list[dict[str, Any]]:
    """Return what tells these inputs from others, and from themselves after an edit."""
    fingerprints = []
    for path in job.inputs:
        try:
            status = path.stat()
        except OSError:
            continue  # reading it will say why
        fingerprints.append({"path": os.path.realpath(path), "bytes": status.st_size, "modified": status.st_mtime})
    return fingerprints


def _audio_entries(report: Report) -> list[dict[str, Any]]:
    return [*report["sources"], *([report["residual"]] if "residual" in report else [])]


def _separate(job: Job, progress: Callable[[float], None] | None) -> Outcome:
    settings, options = job.settings, job.settings.separate
    inputs = _fingerprints(job)
    tracks = Tracks(job.inputs)
    separation = Separation(tracks.blocks, tracks.rate, tracks.channels, settings)
    with layout.draft_of(job.folder) as draft:
        columns = Columns(draft, tracks.rate, tracks.frames)
        columns.write(separation.blocks(progress and (lambda frames: progress(frames / max(tracks.frames, 1)))))
        report = separation.report(inputs=inputs)
        numbers = list(range(1, len(report["sources"]) + 1))
        if options.mics:
            numbers = _reorder(report, [index + 1 for index in settings.microphones(tracks.channels)])
        gain = _write_audio(draft, columns.keep(numbers), tracks, report, settings)
        report |= {"gain": gain, "warnings": list(_warnings(tracks, report, gain))}
        write_report(draft, report, job.folder.name)
        if outcome := settled(job):  # another run has finished it meanwhile
            return outcome
        layout.publish(draft, job.folder)
    layout.sweep(job.folder)
    if settings.save_profile:
        separation.findings.profile().save(settings.save_profile)
    return Outcome("separated", _summary(job, report), tuple(report["warnings"]))


def _reorder(report: Report, microphones: list[int]) -> list[int]:
    """Where no two sources share a microphone, renumber them in the microphones' order. Return their old numbers."""
    sources = dict(enumerate(report["sources"], 1))
    owners = {source["channel"]: number for number, source in sources.items() if source["channel"]}
    unclaimed = [number for number, source in sources.items() if not source["channel"]]
    if len(owners) + len(unclaimed) < len(sources):
        return list(sources)
    if len(sources) == len(microphones):  # one each, so that a silent guest does not shift the others
        order = [owners.get(channel) or unclaimed.pop(0) for channel in microphones]
    else:
        order = [owners[channel] for channel in microphones if channel in owners] + unclaimed
    report["sources"] = [sources[number] for number in order]
    for event in report["events"]:
        if event.get("source") in order:
            event["source"] = order.index(event["source"]) + 1
    return order


def _write_audio(draft: Path, parts: list[Path], tracks: Tracks, report: Report, settings: Settings) -> float:
    """Give the sources their final form, add the residual, and name them in the report. Return the gain applied."""
    suffix, subtype = FORMATS[settings.separate.format]
    if not report["frames"]:
        suffix = ".wav"  # FLAC has no way to say that its length is 0
    for number, source in enumerate(report["sources"], 1):
        source["file"] = source_file(number, suffix)
    if settings.separate.residual:
        heard_at: dict[int, list[Path]] = {}
        for part, source in zip(parts, report["sources"], strict=True):
            if source["channel"]:
                heard_at.setdefault(source["channel"], []).append(part)
        heard_at = dict(sorted(heard_at.items())) or {settings.microphones(tracks.channels)[0] + 1: []}
        parts = [*parts, draft / "residual.part"]
        write_residual(parts[-1], tracks, heard_at)
        report["residual"] = {"file": f"residual{suffix}", "channels": list(heard_at)}
    targets = [draft / entry["file"] for entry in _audio_entries(report)]
    return encode(dict(zip(parts, targets, strict=True)), subtype)


def _warnings(tracks: Tracks, report: Report, gain: float) -> Iterator[str]:
    yield from tracks.faults()
    if len(tracks.files) > 1:
        from rtstf.audio.synchrony import unsynchronised

        yield from unsynchronised(tracks.files)
    name = tracks.files[0].path
    if not report["frames"]:
        yield f"{name} holds no audio: its results are empty"
    if report["bad_samples"]:
        yield f"{name}: {counted(report['bad_samples'], 'sample')} of NaN or infinity taken as silence"
    if gain < 1:
        yield f"{name}: all outputs are turned down by {-20 * math.log10(gain):.2f} dB, so that none clips"


def _summary(job: Job, report: Report) -> str:
    words = [f"{job.inputs[0]}: {counted(len(report['sources']), 'source')} in {job.folder}"]
    words += [f"channel {entry['channel']} ignored ({entry['reason']})" for entry in report["ignored_channels"]]
    if report["front_back_ambiguous"]:
        words.append("the microphones are in a line, so front and back look alike")
    return "; ".join(words)
