"""One recording, from its files to its folder of results."""

import hashlib
import math
import os
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from msgspec import UNSET, UnsetType, structs

from rtstf import __version__
from rtstf.audio.reading import AudioFile
from rtstf.audio.tracks import Tracks
from rtstf.batch.outputs import FORMATS, encode, write_residual
from rtstf.batch.separation import Separation
from rtstf.errors import Error
from rtstf.results.names import REPORT_NAME, RTTM_NAME, results_in
from rtstf.results.publishing import draft_of, publish, sweep
from rtstf.results.report import InputEntry, Report
from rtstf.results.sources import SourceFiles
from rtstf.settings import resolve
from rtstf.settings.schema import Settings
from rtstf.text import counted

OLD_CAP = 4  # the default of max_sources in 0.1.0
SAME_LENGTH_S = 0.1  # decoders differ by less, in the padding that they keep


@dataclass(frozen=True)
class Job:
    """Plain data, so that any process that sees the same files can run it."""

    inputs: tuple[Path, ...]
    folder: Path
    settings: Settings


@dataclass(frozen=True)
class JobOutcome:
    state: Literal["separated", "skipped", "failed"]
    message: str
    warnings: tuple[str, ...] = ()


def attempt(job: Job, progress: Callable[[float], None] | None = None) -> JobOutcome:
    """Run a job, and return a failure as an outcome. `progress` is given each further share of the work."""
    try:
        return settled(job) or _separate(job, progress)
    except Error as error:
        return failure(job, error)
    except (OSError, MemoryError) as error:
        return failure(job, f"the system failed with {error!r}: free some memory or disk, and run this again")


def failure(job: Job, cause: object) -> JobOutcome:
    named = any(str(path) in str(cause) for path in job.inputs)
    return JobOutcome("failed", str(cause) if named else f"{job.inputs[0]}: {cause}")


def settled(job: Job) -> JobOutcome | None:
    """Return the outcome of a job that must not run, because results that it may not overwrite are in its place."""
    try:
        if not results_in(job.folder) or job.settings.separate.overwrite:
            return None
    except Error as error:
        return failure(job, error)
    report = Report.read(job.folder / REPORT_NAME)
    if report is None or not _is_whole(job.folder, report):
        obstacle = "results, some of them missing or damaged"
    elif report.inputs != _fingerprints(job):
        obstacle = "the results of another input, or of another version of this one"
    elif _was_cut_short(job, report):
        obstacle = f"results of only the first {report.frames / report.rate:.2f} s, from rtstf {report.version}"
    elif not _same_settings(report, job.settings):
        obstacle = "results made with other settings"
    elif report.profile_sha256 != _digest(job.settings.profile):
        obstacle = f"results that were not made from the profile {job.settings.profile} as it is now"
    elif job.settings.save_profile:
        obstacle = "results, and a profile needs a new run"
    else:
        sweep(job.folder)
        maker = "" if report.version == __version__ else f", from rtstf {report.version}"
        message = f"{job.folder} already holds the results of {job.inputs[0]}{maker}; --overwrite does it again"
        return JobOutcome("skipped", message, tuple(report.warnings or ()))
    return failure(job, f"{job.folder} already holds {obstacle}: add --overwrite to replace them, or choose another -o")


def _is_whole(folder: Path, report: Report) -> bool:
    """Whether every file that the report names is there, at its full length."""
    try:
        turns = (folder / RTTM_NAME).read_bytes().count(b"\n")
        return turns == sum(len(source.segments) for source in report.sources) and all(
            _length(AudioFile(folder / name)) == report.frames for name in report.audio_files
        )
    except (OSError, Error):
        return False


def _length(file: AudioFile) -> int:
    """A FLAC that was cut short still states its whole length, so read its end."""
    start = max(file.frames - 1, 0)
    return start + sum(map(len, file.blocks(start=start)))


def _was_cut_short(job: Job, report: Report) -> bool:
    """Whether another version of rtstf read less of the input than this one does."""
    with suppress(Error):
        return report.version != __version__ and Tracks(job.inputs).frames > report.frames + SAME_LENGTH_S * report.rate
    return False


def _same_settings(report: Report, settings: Settings) -> bool:
    """A setting that is newer than the report is taken to have had its default. 0.1.0's cap may have been its own."""
    try:
        stored = [resolve(**report.settings).of_results()]
        if report.version == "0.1.0" and stored[0].max_sources == OLD_CAP:
            stored.append(structs.replace(stored[0], max_sources=None))
        return settings.of_results() in stored
    except (Error, TypeError):
        return False


def _fingerprints(job: Job) -> list[InputEntry]:
    fingerprints = []
    for path in job.inputs:
        try:
            status = path.stat()
        except OSError:
            continue  # reading it will say why
        fingerprints.append(InputEntry(os.path.realpath(path), status.st_size, status.st_mtime))
    return fingerprints


def _digest(profile: str | None) -> str | UnsetType:
    return hashlib.sha256(Path(profile).read_bytes()).hexdigest() if profile else UNSET


def _separate(job: Job, progress: Callable[[float], None] | None) -> JobOutcome:
    settings = job.settings
    inputs, digest = _fingerprints(job), _digest(settings.profile)
    tracks = Tracks(job.inputs)
    separation = Separation(tracks.blocks, tracks.rate, tracks.channels, settings)
    with draft_of(job.folder) as draft:
        if outcome := settled(job):  # another run has done it meanwhile
            return outcome
        with closing(SourceFiles(draft, tracks.rate, frames=tracks.frames)) as files:
            for block in separation.blocks(progress and (lambda frames: progress(frames / max(tracks.frames, 1)))):
                files.write(block)
            report = separation.report()
            files.extend(len(report.sources))
        parts = [path.rename(path.with_suffix(".part")) for path in files.paths]
        order = list(range(1, len(report.sources) + 1))
        if settings.separate.mics:
            order = _by_microphone(report, [index + 1 for index in settings.microphones(tracks.channels)])
        report, gain = _write_audio(draft, [parts[n - 1] for n in order], separation, _renumbered(report, order), job)
        warnings = list(_warnings(tracks, report, gain))
        report = structs.replace(report, inputs=inputs, profile_sha256=digest, gain=gain, warnings=warnings)
        report.write(draft, job.folder.name)
        publish(draft, job.folder, results_in(job.folder), job.inputs)
    if settings.save_profile:
        separation.findings.profile().save(settings.save_profile, inputs=job.inputs)
    return JobOutcome("separated", _summary(job, report), tuple(warnings))


def _by_microphone(report: Report, microphones: list[int]) -> list[int]:
    """Return the sources' numbers, in the microphones' order where no two of them share a microphone."""
    sources = dict(enumerate(report.sources, 1))
    owners = {source.channel: number for number, source in sources.items() if source.channel}
    unclaimed = [number for number, source in sources.items() if not source.channel]
    if len(owners) + len(unclaimed) < len(sources):
        return list(sources)
    if len(sources) == len(microphones):  # one each, so that a silent guest does not shift the others
        return [owners.get(channel) or unclaimed.pop(0) for channel in microphones]
    return [owners[channel] for channel in microphones if channel in owners] + unclaimed


def _renumbered(report: Report, order: list[int]) -> Report:
    """Talkers are renumbered with their sources, so that talker k is still in source k."""
    new = {old: number for number, old in enumerate(order, 1)}
    events = [e | {key: new[e[key]] for key in ("source", "talker") if e.get(key) in new} for e in report.events]
    return structs.replace(report, sources=[report.sources[number - 1] for number in order], events=events)


def _write_audio(
    draft: Path, parts: list[Path], separation: Separation, report: Report, job: Job
) -> tuple[Report, float]:
    """Give the sources their final form, and add the residual. Return a report that names them, and the gain."""
    suffix, subtype = FORMATS[job.settings.separate.format]
    if not report.frames:
        suffix = ".wav"  # FLAC has no way to say that its length is 0
    report = report.with_files(suffix)
    if report.residual:
        write_residual(draft / "residual.part", separation.input(), parts, report)
        parts = [*parts, draft / "residual.part"]
    return report, encode({part: draft / name for part, name in zip(parts, report.audio_files, strict=True)}, subtype)


def _warnings(tracks: Tracks, report: Report, gain: float) -> Iterator[str]:
    yield from tracks.faults()
    if len(tracks.files) > 1:
        from rtstf.audio.synchrony import unsynchronised

        yield from unsynchronised(tracks.files)
    name = tracks.files[0].path
    yield from (f"{name}: {warning}" for warning in report.warnings or ())
    if not report.frames:
        yield f"{name} holds no audio: its results are empty"
    if report.bad_samples:
        yield f"{name}: {counted(report.bad_samples, 'sample')} of NaN or infinity taken as silence"
    if gain < 1:
        yield f"{name}: all outputs are turned down by {-20 * math.log10(gain):.2f} dB, so that none clips"


def _summary(job: Job, report: Report) -> str:
    words = [f"{job.inputs[0]}: {counted(len(report.sources), 'source')} in {job.folder}"]
    words += [f"channel {entry.channel} ignored ({entry.reason})" for entry in report.ignored_channels]
    words += report.alignments
    if report.front_back_ambiguous:
        words.append("the microphones are in a line, so front and back look alike")
    return "; ".join(words)
