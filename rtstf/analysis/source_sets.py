"""A set of sources to score or measure: the channels of one file, or the files of one folder."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rtstf.analysis.signals import AUDIO_FORMATS, Signals, open_signals
from rtstf.analysis.unmixing import SOURCES_NAMES
from rtstf.errors import Error, UsageError
from rtstf.stf.transforms import Floats

RESULT = re.compile(r"source_\d+\.\w+")


@dataclass(frozen=True)
class SourceSet:
    names: list[str]
    values: Floats  # (frames, sources)
    rate: int | None
    notes: list[str]


def read_sources(path: Path, *, channel: int | None = None, variable: str | None = None) -> SourceSet:
    """Where a folder has one multichannel file for each source, `channel` says at which microphone to take them."""
    paths = _members(path) if path.is_dir() else [path]
    files = [open_signals(p, variable if p.suffix.lower() in (".mat", ".npz") else None) for p in paths]
    first = files[0]
    if len(files) == 1:
        names = (
            [f"{first.path.name}:{k + 1}" for k in range(first.channels)] if first.channels > 1 else [first.path.name]
        )
        values = _whole(first)
    else:
        names, columns = [file.path.name for file in files], [_column(file, channel) for file in files]
        for file, column in zip(files, columns, strict=True):
            if (file.rate, len(column)) != (first.rate, len(columns[0])):
                raise Error(
                    f"{file.path} has {len(column)} frames at {file.rate} Hz, and {first.path} {len(columns[0])} at "
                    f"{first.rate} Hz: give sources of one length and rate"
                )
        values = np.column_stack(columns)
    return SourceSet(names, values, first.rate, [note for file in files for note in file.notes])


def _members(folder: Path) -> list[Path]:
    """Return what `separate` or `unmix` wrote there, or else all its audio files, with numbers in their order."""
    try:
        files = [path for path in folder.iterdir() if not path.name.startswith(".")]
    except OSError as error:
        raise Error(f"cannot read {folder} ({error.strerror}): check its permissions") from error
    members = (
        [path for path in files if RESULT.fullmatch(path.name)]
        or [path for path in files if path.name.lower() in SOURCES_NAMES]
        or [path for path in files if path.suffix.lower() in (".wav", *AUDIO_FORMATS)]
    )
    if not members:
        raise Error(f"{folder} holds no audio files: give a folder with one for each source, or one multichannel file")
    return sorted(members, key=lambda path: re.sub(r"\d+", lambda number: number[0].zfill(12), path.name))


def _whole(file: Signals) -> Floats:
    return np.concatenate([np.zeros((0, file.channels)), *file.blocks()])


def _column(file: Signals, channel: int | None) -> Floats:
    if file.channels > 1 and not 1 <= (channel or 0) <= file.channels:
        raise UsageError(f"{file.path} has {file.channels} channels for one source: pick one of them with --channel")
    index = channel - 1 if channel and file.channels > 1 else 0
    return np.concatenate([np.zeros(0), *(block[:, index].copy() for block in file.blocks())])
