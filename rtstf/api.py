"""`rtstf.separate`: a whole recording in memory."""

import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import ArrayLike

from rtstf.arrays import as_array, as_block, joined, whole
from rtstf.audio.reading import block_frames
from rtstf.batch.outputs import residual_of
from rtstf.batch.separation import Separation
from rtstf.engine.blocks import Block
from rtstf.engine.findings import Talker
from rtstf.errors import Error
from rtstf.limits import MAX_CHANNELS
from rtstf.results.profile import Profile, check_savable
from rtstf.results.timeline import Segment
from rtstf.settings import Presets, resolve


@dataclass(frozen=True, eq=False)
class Result:
    """A separated recording. Source k is column k − 1 of `audio`."""

    audio: Block = field(repr=False)  # (frames, sources), aligned with the input
    rate: int
    talkers: tuple[Talker, ...]  # everyone who was found, and with `sources` given, the other sounds that got a column
    report: dict[str, Any] = field(repr=False)  # what report.json holds, less what concerns files
    profile: Profile = field(repr=False)  # what was learned of the room, for a warm start
    residual: Block | None = field(default=None, repr=False)  # (frames, the report's residual channels), if asked for

    @property
    def segments(self) -> list[list[Segment]]:
        """For each column, when it spoke: (start, end) in seconds."""
        return [[(start, end) for start, end in source["segments"]] for source in self.report["sources"]]

    @property
    def ignored_channels(self) -> dict[int, str]:
        """The channels that were left out at any time, with reasons."""
        return {entry["channel"]: entry["reason"] for entry in self.report["ignored_channels"]}


def separate(
    audio: ArrayLike,
    rate: int,
    sources: int | None = None,
    preset: Presets = "default",
    *,
    causal: bool | None = None,
    profile: Profile | str | os.PathLike[str] | None = None,
    **options: Any,
) -> Result:
    """Separate `(frames, channels)` audio, sampled at `rate` Hz, into `sources` talkers, or as many as it holds.

    Integer arrays are scaled as soundfile scales them. With `causal` the result is what a live recording holds.
    `options` are a preset's keys, such as `channels="2-5"`, `filter="linear"` or `max_reduction=12`.
    """
    warm_start, path = (profile, None) if isinstance(profile, Profile) else (None, profile)
    table = {"causal": causal, "residual": options.get("residual")}
    settings = resolve(resolve(preset, sources=sources, profile=path, **options), separate=table)
    if settings.save_profile:
        check_savable(settings.save_profile)
    samples, rate = as_array(audio), whole("rate", rate)
    if 0 < len(samples) <= MAX_CHANNELS < samples.shape[1]:
        raise Error(f"audio has the shape {samples.shape}, and must be (frames, channels): pass its transpose, audio.T")

    def read() -> Iterator[Block]:
        size = block_frames(samples.shape[1])
        return (as_block(samples[start : start + size]) for start in range(0, len(samples), size))

    separation = Separation(read, rate, samples.shape[1], settings, warm_start)
    separated = joined(separation.blocks())
    report, residual = separation.report(), None
    if separated.shape[1] != len(report.sources):
        separated = joined([separated[:, : len(report.sources)]], len(report.sources))
    if report.residual:
        size = block_frames(samples.shape[1])
        rests = (residual_of(b, separated[n * size :][:size].T, report) for n, b in enumerate(separation.input()))
        residual = joined(rests, len(report.residual.channels))
    for warning in report.warnings or ():
        logging.getLogger("rtstf").warning(warning)
    learned = separation.findings.profile()
    if settings.save_profile:
        learned.save(settings.save_profile)
    return Result(separated, rate, separation.findings.talkers, report.as_dict(), learned, residual)
