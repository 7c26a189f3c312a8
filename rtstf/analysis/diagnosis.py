"""Will a recording separate, and why not? It is measured, run through the engine, and judged."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from rtstf import stf
from rtstf.analysis.meters import Levels, Sample, Spectrogram, widened
from rtstf.analysis.outcome import LEFT_OUT, left_out, shared_sound
from rtstf.analysis.source_sets import SourceSet
from rtstf.audio.tracks import Tracks
from rtstf.batch.separation import Separation
from rtstf.engine.findings import Talker
from rtstf.errors import Error
from rtstf.limits import check_stream
from rtstf.results.report import Report
from rtstf.settings.schema import Settings
from rtstf.stf.measures import Cloud
from rtstf.stf.transforms import Floats

WINDOWS_MS = (4, 8, 16, 32, 64, 128, 256, 512)
SHORTEST_S = 0.5  # under this, not even one word can be placed
BRIEF_S = 3.0  # under this, the engine has heard little of each talker
CLIPPED_SHARE = 0.01
ALIKE = 0.9  # the likeness above which two sources reach the microphones in nearly the same way
SPEECH_BAND_HZ = np.linspace(100, 4_000, 40)


@dataclass(frozen=True)
class Channel:
    channel: int
    level_db: float | None  # RMS, re full scale; None for silence
    peak_db: float | None
    offset: float
    clipped: float  # a share of the samples
    state: str  # "ok", "not a microphone", or why the engine left it out


@dataclass(frozen=True)
class SourceSummary:
    source: int | None
    talker: int | None
    channel: int
    azimuth: float | None
    delays_ms: list[float | None]  # None where a microphone is not in use, or no direction was found
    gains_db: list[float | None]
    segments: list[tuple[float, float]]


@dataclass(frozen=True)
class Window:
    window_ms: int
    efficiency: float
    sumeff: float
    awdo: float | None
    mwdo: float | None
    wdo: list[float] | None


@dataclass(frozen=True)
class Diagnosis:
    rate: int
    frames: int
    verdict: str  # "yes", "partly" or "no"
    reasons: list[str]  # what stands in the way
    notes: list[str]  # faults that the engine works round
    channels: list[Channel]
    sources: list[SourceSummary]
    windows: list[Window]


@dataclass(frozen=True)
class Picture:
    """Power as `(columns, bins)` for the mixture, and as `(sources, columns, bins)` for the outputs."""

    mixture: Floats
    sources: Floats
    top_hz: float


def diagnose(tracks: Tracks, settings: Settings, references: SourceSet | None = None) -> tuple[Diagnosis, Picture]:
    rate, microphones = tracks.rate, settings.microphones(tracks.channels)
    check_stream(rate, len(microphones))
    if tracks.frames < SHORTEST_S * rate:
        raise Error(f"{tracks.frames / rate:.2f} s are too short to judge: give at least {SHORTEST_S} s")
    if references and (len(references.values), references.rate or rate) != (tracks.frames, rate):
        raise Error(
            f"the references have {len(references.values)} frames at {references.rate or rate} Hz, and the recording "
            f"{tracks.frames} at {rate} Hz: give the true sources of this recording"
        )
    separation = Separation(tracks.blocks, rate, tracks.channels, settings)
    separated, outputs = Spectrogram(rate, tracks.frames, 0), Sample(rate, tracks.frames, tracks.channels)
    for block in separation.blocks():
        separated.feed(block)
        outputs.feed(block)
    report, talkers = separation.report(), separation.findings.talkers
    count = len(report.sources)
    separated.widen(count)
    ignored = separation.findings.ignored_channels
    healthy = [m for m in microphones if m + 1 not in ignored] or list(microphones)
    heard_at = sorted({talker.channel - 1 for talker in talkers}) or healthy[:1]

    levels, mixed = Levels(tracks.channels), Spectrogram(rate, tracks.frames, len(heard_at))
    sample = Sample(rate, tracks.frames, tracks.channels)
    for block in separation.input():
        clean = np.nan_to_num(block, posinf=0, neginf=0)
        levels.feed(clean)
        mixed.feed(clean[:, heard_at])
        sample.feed(clean)

    channels = _channels(levels, microphones, report)
    used = [microphones.index(m) for m in healthy]
    fatal = list(_fatal(levels, healthy, talkers))
    reasons = fatal or [
        *_faults(report, separated, left_out(sample.values, widened(outputs.values, count, 1)[:, :count], report)),
        *_doubts(channels, talkers, used, tracks.frames / rate, settings),
    ]
    diagnosis = Diagnosis(
        rate=rate,
        frames=tracks.frames,
        verdict="no" if fatal else "partly" if reasons else "yes",
        reasons=reasons,
        notes=[*_notes(report), *tracks.faults()],
        channels=channels,
        sources=[_summarised(talker, report) for talker in talkers],
        windows=list(_windows(sample, healthy, rate, references)),
    )
    return diagnosis, Picture(mixed.power.mean(axis=0), separated.power[:count], mixed.top_hz)


def _summarised(t: Talker, report: Report) -> SourceSummary:
    delays, gains = ([v if math.isfinite(v) else None for v in values] for values in (t.delays_ms, t.gains_db))
    segments = report.sources[t.source - 1].segments if t.source else []
    return SourceSummary(t.source, t.talker, t.channel, t.azimuth, delays, gains, segments)


def likeness(one: Talker, other: Talker, used: list[int]) -> float:
    """Return the mean of |aᴴb|² over the speech band, for the two sources' unit signatures: 1 if they are the same."""
    a, b = (
        10 ** (np.take(t.gains_db, used) / 20)
        * np.exp(-2j * np.pi * np.outer(SPEECH_BAND_HZ, np.take(t.delays_ms, used) / 1000))
        for t in (one, other)
    )
    return float(np.mean(np.abs((a.conj() * b).sum(axis=1)) ** 2) / (np.linalg.norm(a[0]) * np.linalg.norm(b[0])) ** 2)


def _channels(levels: Levels, microphones: tuple[int, ...], report: Report) -> list[Channel]:
    def decibels(value: float) -> float | None:
        return float(20 * np.log10(value)) if value > 0 else None

    ignored = {entry.channel: f"left out: {entry.reason}" for entry in report.ignored_channels}
    return [
        Channel(
            k + 1,
            decibels(levels.rms[k]),
            decibels(levels.peak[k]),
            float(levels.offset[k]),
            float(levels.clipped[k]),
            ignored.get(k + 1, "ok" if k in microphones else "not a microphone"),
        )
        for k in range(len(levels.peak))
    ]


def _fatal(levels: Levels, healthy: list[int], talkers: tuple[Talker, ...]) -> Iterator[str]:
    if not levels.rms[healthy].any():
        yield "the recording is silent: check the microphones and their gain"
    elif len(healthy) < 2:
        yield "only one microphone works, and two different ones are needed: check the others"
    elif not talkers:
        yield "no source has a steady direction: this is noise alone, or the channels do not share one clock"
    elif len(talkers) == 1:
        yield "only one source was found: there is one talker, or all are in one direction, so move them apart"


def _faults(report: Report, separated: Spectrogram, missed: float) -> Iterator[str]:
    """What is wrong with the outputs themselves."""
    yield from report.warnings or ()
    yield from shared_sound(separated)
    if missed > LEFT_OUT:
        yield (
            f"sound that comes and goes, with {missed:.0%} of the outputs' energy, is on none of them: it is speech, "
            "echo or clatter, so listen to `separate --residual`"
        )


def _doubts(
    channels: list[Channel], talkers: tuple[Talker, ...], used: list[int], seconds: float, settings: Settings
) -> Iterator[str]:
    if settings.sources and len(talkers) < settings.sources:
        yield f"only {len(talkers)} of the {settings.sources} sources were found: the others are silent or too close"
    for talker in talkers:
        if not np.isfinite(talker.delays_ms).any():
            yield f"source {talker.source} has no steady direction, so it may hold several people: move nearer"
    for one, other in combinations(talkers, 2):
        if likeness(one, other, used) > ALIKE:
            yield (
                f"sources {one.source} and {other.source} reach the microphones in nearly the same way: "
                "move the talkers or the microphones further apart"
            )
    for channel in channels:
        if channel.state == "ok" and channel.clipped > CLIPPED_SHARE:
            yield f"channel {channel.channel} is clipped on {channel.clipped:.0%} of its samples: lower its gain"
    if seconds < BRIEF_S:
        yield f"{seconds:.1f} s are little to learn the room from: record longer, or give a --profile"


def _notes(report: Report) -> Iterator[str]:
    for entry in report.ignored_channels:
        yield f"channel {entry.channel} was left out, for all or part of the time: {entry.reason}"
    yield from report.alignments
    if report.bad_samples:
        yield f"{report.bad_samples} NaN or infinite samples were taken as silence"


def _windows(sample: Sample, healthy: list[int], rate: int, references: SourceSet | None) -> Iterator[Window]:
    mixture = sample.values[:, healthy] - sample.values[:, healthy].mean(axis=0, dtype=np.float64).astype(np.float32)
    true = references.values[sample.at] if references else None
    for window_ms in WINDOWS_MS if mixture.any() else ():
        transform = stf.Transform(2 * round(rate * window_ms / 2000))
        cloud = Cloud(transform.forward(mixture))
        apart = None if true is None else stf.disjointness(true, transform)
        wdo = (apart.awdo, apart.mwdo, apart.wdo.tolist()) if apart else (None, None, None)
        yield Window(window_ms, cloud.efficiency(), cloud.sumeff(), *wdo)
