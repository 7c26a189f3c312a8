"""A file of signals, whether audio, an array or a table: reading it, and writing sources in the same form."""

import csv
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol
from zipfile import BadZipFile

import numpy as np
import scipy.io
import soundfile
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

from rtstf.analysis.text_tables import TextTable, read_text_table
from rtstf.audio.files import AudioWriter, cannot_write
from rtstf.audio.reading import AudioFile, block_frames
from rtstf.batch.outputs import FULL_SCALE
from rtstf.errors import Error, UsageError
from rtstf.stf.transforms import Floats
from rtstf.text import counted

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat")
ARRAY_SUFFIXES = (".npy", ".npz", ".mat")
# The format, and the most channels that it holds.
AUDIO_FORMATS = {
    ".flac": ("FLAC", 8),
    ".mp3": ("MP3", 2),
    ".ogg": ("OGG", 255),
    ".aif": ("AIFF", 1024),
    ".aiff": ("AIFF", 1024),
    ".au": ("AU", 1024),
    ".caf": ("CAF", 1024),
    ".w64": ("W64", 1024),
}
ENCODER_FRAMES = 2**14  # the Vorbis encoder overflows its stack on long writes
PLAINLY_LARGEST = 4  # a variable this many times the size of any other is taken unasked


class Signals(Protocol):
    path: Path
    rate: int | None
    channels: int
    frames: int

    def blocks(self) -> Iterator[Floats]:
        """Yield `(samples, channels)`, from the start."""

    def notes(self) -> list[str]:
        """Say how the file was understood, where that is not plain."""

    def write_like(self, stem: Path, blocks: Iterable[Floats], count: int) -> tuple[Path, float]:
        """Write `count` sources in this file's form. Return the file, and the gain that kept them from clipping."""


def open_signals(path: Path, variable: str | None = None) -> Signals:
    suffix = path.suffix.lower()
    if variable is not None and suffix not in (".mat", ".npz"):
        raise UsageError(f"{path} has no variables: leave out --variable")
    if suffix not in TEXT_SUFFIXES + ARRAY_SUFFIXES:
        return AudioSignals(path)
    try:
        if not path.is_file():
            path.stat()
            raise Error("it is not a regular file: give a file")
        return ArraySignals(path, variable)
    except Error as error:
        raise type(error)(f"{path}: {error}") from error
    except NotImplementedError as error:
        raise Error(f"{path} is a MATLAB 7.3 file: save it again with save(..., '-v7'), or as .npy") from error
    except OSError as error:
        raise Error(f"cannot read {path} ({error.strerror or error}): check its name, and that it is whole") from error
    except (
        ValueError,
        TypeError,
        IndexError,
        EOFError,
        BadZipFile,
        zlib.error,
        csv.Error,
        scipy.io.matlab.MatReadError,
    ) as error:
        cure = "save it with save(..., '-v7')" if suffix == ".mat" else "save it again, as plain numbers"
        raise Error(f"cannot read {path} as {suffix} ({str(error).split('. ')[0]}): {cure}") from error


class AudioSignals:
    def __init__(self, path: Path) -> None:
        self._file = AudioFile(path)
        self.path, self.channels, self.frames = path, self._file.channels, self._file.frames
        self.rate: int | None = self._file.rate

    def blocks(self) -> Iterator[Floats]:
        return (block.astype(np.float64) for block in self._file.blocks())

    def notes(self) -> list[str]:
        return [f"it is truncated, and was read as far as it goes ({self._file.frames} frames)"] * self._file.truncated

    def write_like(self, stem: Path, blocks: Iterable[Floats], count: int) -> tuple[Path, float]:
        """Where the format cannot hold so many channels, or cannot be written, the result is a float WAV."""
        suffix = self.path.suffix
        wav, peak = stem.with_suffix(suffix if suffix.lower() == ".wav" else ".wav"), 0.0
        with AudioWriter(wav, self._file.rate, count, frames=self._file.frames) as writer:
            for block in blocks:
                writer.write(block.astype(np.float32, order="C"))
                peak = max(peak, float(np.abs(block).max(initial=0)))
        container, most = AUDIO_FORMATS.get(suffix.lower(), ("", 0))
        if count > most:
            return wav, 1.0
        target, gain = stem.with_suffix(suffix), FULL_SCALE / max(peak, FULL_SCALE)
        subtype = "PCM_24" if soundfile.check_format(container, "PCM_24") else None
        try:
            with (
                target.open("xb") as raw,
                soundfile.SoundFile(
                    raw.fileno(), "w", self.rate, count, subtype, format=container, closefd=False
                ) as file,
            ):
                for part in AudioFile(wav).blocks(ENCODER_FRAMES):
                    file.write(part * np.float32(gain))
        except (soundfile.LibsndfileError, AssertionError) as error:  # soundfile asserts on a short write
            raise cannot_write(target, error) from error
        wav.unlink()
        return target, gain


class ArraySignals:
    """Time runs along the longer axis."""

    rate: int | None = None

    def __init__(self, path: Path, variable: str | None) -> None:
        self.path, self._suffix = path, path.suffix.lower()
        self._table: TextTable | None = None
        self._notes: list[str] = []
        array = self._load(variable)
        if array.dtype.names:
            array = structured_to_unstructured(array)
        if array.dtype.kind not in "biuf":
            raise Error(f"it holds {array.dtype.name} values: save real numbers")
        array = np.atleast_2d(array.squeeze())
        if array.ndim != 2 or not array.size:
            raise Error(f"its shape is {array.shape}: save a matrix of samples by channels, with any epochs joined")
        self._transposed = array.shape[0] < array.shape[1]
        self._values = array.T if self._transposed else array
        self.frames, self.channels = self._values.shape
        if self._transposed and self.channels > 1:
            self._notes.append(f"it is transposed: its {self.channels} rows are taken as channels")

    def blocks(self) -> Iterator[Floats]:
        size = block_frames(self.channels)
        return (np.array(self._values[at : at + size], np.float64, order="C") for at in range(0, self.frames, size))

    def notes(self) -> list[str]:
        return self._notes

    def write_like(self, stem: Path, blocks: Iterable[Floats], count: int) -> tuple[Path, float]:
        target, at = stem.with_suffix(self.path.suffix), 0
        sources = np.empty((self.frames, count), np.float32 if self._values.dtype == np.float32 else np.float64)
        for block in blocks:
            sources[at : at + len(block)] = block
            at += len(block)
        sources = sources.T if self._transposed else sources
        if table := self._table:
            if self._transposed:
                table = replace(table, headed=False, labels=[])
            table.write_like(target, sources, [f"source_{k + 1}" for k in range(count)])
            return target, 1.0
        with target.open("xb") as file:
            if self._suffix == ".mat":
                scipy.io.savemat(file, {"sources": sources})  # type: ignore[arg-type]
            elif self._suffix == ".npz":
                np.savez(file, sources=sources)
            else:
                np.save(file, sources)
        return target, 1.0

    def _load(self, variable: str | None) -> NDArray[Any]:
        if self._suffix in TEXT_SUFFIXES:
            self._table = read_text_table(self.path)
            if labels := self._table.labels:
                names = ", ".join(repr(name) for name, _ in labels if name)
                self._notes.append(
                    f"left out {counted(len(labels), 'column')} of times or labels" + (f": {names}" if names else "")
                )
            return self._table.values
        if self._suffix == ".mat":
            return self._choose(scipy.io.loadmat(str(self.path), appendmat=False, simplify_cells=True), variable)
        loaded = np.load(self.path, mmap_mode="r")
        return loaded if isinstance(loaded, np.ndarray) else self._choose(loaded, variable)

    def _choose(self, variables: Mapping[str, Any], wanted: str | None) -> NDArray[Any]:
        found = dict(sorted(_matrices(variables), key=lambda pair: -pair[1].size))
        listing = ", ".join(f"{name} ({'×'.join(map(str, array.shape))})" for name, array in list(found.items())[:8])
        if not found:
            raise Error("it holds no matrix of numbers: save the channels as the columns of one")
        if wanted is not None:
            if wanted not in found:
                raise UsageError(f"it has no matrix {wanted!r}: give --variable one of {listing}")
            return found[wanted]
        (name, largest), *others = found.items()
        if others and largest.size < PLAINLY_LARGEST * others[0][1].size:
            raise Error(f"it holds several matrices: name one with --variable, of {listing}")
        if others:
            self._notes.append(f"took its largest matrix, {name}")
        return largest


def _matrices(variables: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, NDArray[Any]]]:
    """Yield the numeric matrices, also those inside structs, as in `EEG.data`."""
    for name, value in variables.items():
        if isinstance(value, dict):
            yield from _matrices(value, f"{prefix}{name}.")
        elif isinstance(value, np.ndarray) and value.ndim > 1 and value.dtype.kind in "biufc" and name[:2] != "__":
            yield prefix + name, value
