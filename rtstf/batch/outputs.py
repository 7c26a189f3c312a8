"""From float sources to the audio files of one result: the residual, and the integer formats."""

from pathlib import Path

import numpy as np

from rtstf.audio.files import AudioWriter, Subtype, writing
from rtstf.audio.reading import AudioFile, block_frames
from rtstf.audio.tracks import Tracks
from rtstf.settings.separate import OutputFormat

FORMATS: dict[OutputFormat, tuple[str, Subtype]] = {
    "float": (".wav", "FLOAT"),
    "wav16": (".wav", "PCM_16"),
    "wav24": (".wav", "PCM_24"),
    "flac16": (".flac", "PCM_16"),
    "flac24": (".flac", "PCM_24"),
}
FULL_SCALE = 32767 / 32768  # the largest sample that every integer format holds


def write_residual(path: Path, tracks: Tracks, heard_at: dict[int, list[Path]]) -> None:
    """Write, for each input channel in `heard_at`, that channel less the sources that are heard at it."""
    size = block_frames(tracks.channels)
    sources = [[AudioFile(source).blocks(size) for source in paths] for paths in heard_at.values()]
    with AudioWriter(path, tracks.rate, len(heard_at), frames=tracks.frames) as writer:
        for block in tracks.blocks():
            residual = np.nan_to_num(np.take(block, [c - 1 for c in heard_at], axis=1), posinf=0, neginf=0)
            for column, readers in zip(residual.T, sources, strict=True):
                for reader in readers:
                    column -= next(reader)[:, 0]
            writer.write(residual)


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
