"""A file of signals, whether audio, an array or a table: reading it, and writing sources in the same form."""

import math
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import scipy.io
import soundfile
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

from rtstf.analysis.tables import Table
from rtstf.audio.files import AudioWriter, cannot_write
from rtstf.audio.libsndfile import borrow
from rtstf.audio.reading import AudioFile, block_frames
from rtstf.batch.outputs import FULL_SCALE
from rtstf.errors import Error, UsageError
from rtstf.stf.transforms import Floats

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
MOST_COMPRESSION = 1_032  # of deflate, so no file holds more values a byte


class Signals(Protocol):
    path: Path
    rate: int | None
    channels: int
    frames: int
    doubt: str | None  # why some channels may be no signals, and how to settle it

    @property
    def notes(self) -> list[str]:
        """Lines that name the file, and say what was wrong with it or how it was understood."""

    def blocks(self) -> Iterator[Floats]:
        """Yield `(samples, channels)`, from the start."""

    def write_like(self, stem: Path, blocks: Iterable[Floats], count: int) -> tuple[Path, float]:
        """Write `count` sources in this file's form. Return the file, and the gain that kept them from clipping."""


def open_signals(path: Path, variable: str | None = None, channels: Sequence[int] | None = None) -> Signals:
    """Take only `channels`, if given, which count from 1."""
    suffix = path.suffix.lower()
    if variable is not None and suffix not in (".mat", ".npz"):
        raise UsageError(f"{path} has no variables: leave out --variable")
    with naming(path):
        if suffix not in TEXT_SUFFIXES + ARRAY_SUFFIXES:
            return AudioSignals(path, channels)
        return ArraySignals(path, variable, channels)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name before any refusal that lacks it."""
    try:
        yield
    except Error as error:
        raise type(error)(error if str(path) in str(error) else f"{path}: {error}") from error


def _picked(channels: Sequence[int] | None, count: int) -> list[int]:
    if channels and max(channels) > count:
        raise UsageError(f"it has no channel {max(channels)}: pick among 1 to {count}")
    return [c - 1 for c in channels] if channels else list(range(count))


class AudioSignals:
    doubt: str | None = None

    def __init__(self, path: Path, channels: Sequence[int] | None) -> None:
        self._file = AudioFile(path)
        self._columns = _picked(channels, self._file.channels)
        self.path, self.channels, self.frames = path, len(self._columns), self._file.frames
        self.rate: int | None = self._file.rate

    def blocks(self) -> Iterator[Floats]:
        return (block.take(self._columns, axis=1).astype(np.float64) for block in self._file.blocks())

    @property
    def notes(self) -> list[str]:
        return list(self._file.faults())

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
            with target.open("xb") as raw, borrow(raw, "w", self.rate, count, subtype, format=container) as file:
                for part in AudioFile(wav).blocks(ENCODER_FRAMES):
                    file.write(part * np.float32(gain))
        except (soundfile.LibsndfileError, AssertionError) as error:  # soundfile asserts on a short write
            raise cannot_write(target, error) from error
        wav.unlink()
        return target, gain


class ArraySignals:
    """Time runs along the longer axis."""

    rate: int | None = None
    doubt: str | None = None

    def __init__(self, path: Path, variable: str | None, channels: Sequence[int] | None) -> None:
        self.path, self._suffix = path, path.suffix.lower()
        self._table: Table | None = None
        self.notes: list[str] = []
        try:
            if not stat.S_ISREG(path.stat().st_mode):
                raise Error("it is not a regular file: give a file")
            if self._suffix in TEXT_SUFFIXES:
                self._table = table = Table(path, channels)
                self._values, self.notes, self.doubt = table.values, [f"{path}: {table.note}"], table.doubt
            else:
                self._take(self._load(variable), channels)
        except Error:
            raise
        except NotImplementedError as error:
            raise Error(f"{path} is a MATLAB 7.3 file: save it again with save(..., '-v7'), or as .npy") from error
        except Exception as error:  # the libraries fail in a dozen ways on a damaged file
            cause = getattr(error, "strerror", None) or str(error).split(". ")[0] or type(error).__name__
            cure = "with save(..., '-v7')" if self._suffix == ".mat" else "as plain numbers"
            raise Error(f"cannot read {path} ({cause}): check its name, or save it again {cure}") from error
        self.frames, self.channels = self._values.shape

    def _take(self, array: NDArray[Any], channels: Sequence[int] | None) -> None:
        if array.dtype.names:
            array = structured_to_unstructured(array)
        if array.dtype.kind not in "biuf":
            raise Error(f"it holds {array.dtype.name} values: save real numbers")
        array = np.atleast_2d(array.squeeze())
        if array.ndim != 2 or not array.size:
            raise Error(f"its shape is {array.shape}: save a matrix of samples by channels, with any epochs joined")
        self._transposed = array.shape[0] < array.shape[1]
        values = array.T if self._transposed else array
        self._values = values[:, _picked(channels, values.shape[1])] if channels else values
        if self._transposed and len(array) > 1:
            self.notes.append(f"{self.path}: it is transposed: its {len(array)} rows are taken as channels")

    def blocks(self) -> Iterator[Floats]:
        size = block_frames(self.channels)
        return (np.array(self._values[at : at + size], np.float64, order="C") for at in range(0, self.frames, size))

    def write_like(self, stem: Path, blocks: Iterable[Floats], count: int) -> tuple[Path, float]:
        target, at = stem.with_suffix(self.path.suffix), 0
        sources = np.empty((self.frames, count), np.float32 if self._values.dtype == np.float32 else np.float64)
        for block in blocks:
            sources[at : at + len(block)] = block
            at += len(block)
        if self._table:
            self._table.write_like(target, sources)
            return target, 1.0
        sources = sources.T if self._transposed else sources
        with target.open("xb") as file:
            if self._suffix == ".mat":
                scipy.io.savemat(file, {"sources": sources})  # type: ignore[arg-type]
            elif self._suffix == ".npz":
                np.savez(file, sources=sources)
            else:
                np.save(file, sources)
        return target, 1.0

    def _load(self, variable: str | None) -> NDArray[Any]:
        if self._suffix == ".mat":
            for name, shape, kind in scipy.io.whosmat(str(self.path), appendmat=False):  # cells are allocated unread
                if kind != "sparse" and math.prod(shape) > MOST_COMPRESSION * self.path.stat().st_size:
                    raise ValueError(f"{name} claims the shape {shape}, which a file of this size cannot hold")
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
            self.notes.append(f"{self.path}: took its largest matrix, {name}")
        return largest


def _matrices(variables: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, NDArray[Any]]]:
    """Yield the numeric matrices, also those inside structs, as in `EEG.data`."""
    for name, value in variables.items():
        if isinstance(value, dict):
            yield from _matrices(value, f"{prefix}{name}.")
        elif isinstance(value, np.ndarray) and value.ndim > 1 and value.dtype.kind in "biufc" and name[:2] != "__":
            yield prefix + name, value
