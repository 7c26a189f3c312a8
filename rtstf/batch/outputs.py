"""From float sources to the audio files of one result: the residual, and the integer formats."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from rtstf.audio.files import AudioWriter, Subtype, writing
from rtstf.audio.reading import AudioFile, block_frames
from rtstf.engine.blocks import Block
from rtstf.results.report import Report
from rtstf.settings.separate import OutputFormat

FORMATS: dict[OutputFormat, tuple[str, Subtype]] = {
    "float": (".wav", "FLOAT"),
    "wav16": (".wav", "PCM_16"),
    "wav24": (".wav", "PCM_24"),
    "flac16": (".flac", "PCM_16"),
    "flac24": (".flac", "PCM_24"),
}
FULL_SCALE = 32767 / 32768  # the largest sample that every integer format holds


def residual_of(block: Block, sources: Iterable[Block], report: Report) -> Block:
    """Return each of the residual's channels of `block`, less the `(frames,)` sources that are heard at it."""
    channels = report.residual.channels if report.residual else []
    residual: Block = np.nan_to_num(np.take(block, [c - 1 for c in channels], axis=1), posinf=0, neginf=0)
    for samples, source in zip(sources, report.sources, strict=True):
        residual[:, channels.index(source.channel) if source.channel else 0] -= samples
    return residual


def write_residual(path: Path, blocks: Iterable[Block], sources: Sequence[Path], report: Report) -> None:
    """Write the residual of a recording, from its `blocks` as `Tracks` cuts them and the files of its sources."""
    width, readers = len(report.residual.channels) if report.residual else 0, None
    with AudioWriter(path, report.rate, width, frames=report.frames) as writer:
        for block in blocks:
            readers = readers or [AudioFile(source).blocks(block_frames(block.shape[1])) for source in sources]
            writer.write(residual_of(block, (next(reader)[:, 0] for reader in readers), report))


def encode(targets: dict[Path, Path], subtype: Subtype) -> float:
    """Turn float files into their targets. Return the one gain, at most 1, that kept them all from clipping."""
    if subtype == "FLOAT":
        for part, target in targets.items():
            with writing(target):
                part.rename(target)
        return 1.0
    files = {AudioFile(part): target for part, target in targets.items()}
    peak = max((float(np.abs(block).max()) for file in files for block in file.blocks()), default=0.0)
    gain = FULL_SCALE / max(peak, FULL_SCALE)
    for file, target in files.items():
        with AudioWriter(target, file.rate, file.channels, subtype, frames=file.frames) as writer:
            for block in file.blocks():
                writer.write(block * np.float32(gain))
        file.path.unlink()
    return gain
