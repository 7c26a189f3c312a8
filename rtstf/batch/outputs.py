"""The audio files of one result: the sources, and the residual."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from rtstf.audio.files import AudioWriter, Subtype, writing
from rtstf.audio.reading import AudioFile, block_frames
from rtstf.audio.tracks import Tracks
from rtstf.engine.blocks import Block
from rtstf.settings.separate import OutputFormat

FORMATS: dict[OutputFormat, tuple[str, Subtype]] = {
    "float": (".wav", "FLOAT"),
    "wav16": (".wav", "PCM_16"),
    "wav24": (".wav", "PCM_24"),
    "flac16": (".flac", "PCM_16"),
    "flac24": (".flac", "PCM_24"),
}
FULL_SCALE = 32767 / 32768  # the largest sample that every integer format holds


class Columns:
    """The engine's columns as float files. A column gets its file at its first sound, since most stay unclaimed."""

    def __init__(self, folder: Path, rate: int, expected_frames: int) -> None:
        self._folder = folder
        self._rate = rate
        self._expected_frames = expected_frames
        self._frames = 0
        self._written: set[int] = set()

    def write(self, blocks: Iterable[Block]) -> None:
        with ExitStack() as stack:
            writers: dict[int, AudioWriter] = {}
            for block in blocks:
                for source, column in enumerate(block.T, 1):
                    if source not in writers and column.any():
                        writers[source] = stack.enter_context(self._begin(source))
                    if source in writers:
                        writers[source].write(column)
                self._frames += len(block)

    def keep(self, sources: Sequence[int]) -> list[Path]:
        """Return the files of `sources`, silent ones included, and delete the rest."""
        for source in set(sources) - self._written:
            self._begin(source).close()
        for source in self._written - set(sources):
            self._path(source).unlink()
        return [self._path(source) for source in sources]

    def _path(self, source: int) -> Path:
        return self._folder / f"{source}.part"

    def _begin(self, source: int) -> AudioWriter:
        """Open a column's file, and fill it with the silence so far."""
        writer = AudioWriter(self._path(source), self._rate, frames=self._expected_frames)
        self._written.add(source)
        silence = np.zeros(block_frames(1), np.float32)
        while writer.frames < self._frames:
            writer.write(silence[: self._frames - writer.frames])
        return writer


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
