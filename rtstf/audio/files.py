"""Writing files: audio of any length, and text that is either whole or absent."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import TracebackType
from typing import Any, Literal, Self

import soundfile
from numpy.typing import NDArray

from rtstf.audio import libsndfile
from rtstf.errors import Error

Subtype = Literal["FLOAT", "PCM_16", "PCM_24", "PCM_32"]

SAMPLE_BYTES: dict[Subtype, int] = {"FLOAT": 4, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4}
WAV_MAX_BYTES = 2**32 - 2**16  # what a 32-bit size can hold, less room for the header
BINARY = getattr(os, "O_BINARY", 0)  # Windows opens descriptors as text otherwise


def cannot_write(path: Path, cause: object) -> Error:
    return Error(f"cannot write {path} ({cause}): check the folder's permissions and free space, or choose another")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a failure of the disk into an `Error` that names `path`."""
    try:
        yield
    except OSError as error:
        raise cannot_write(path, error.strerror or error) from error


def write_text(path: Path, text: str, *, private: bool = False) -> None:
    """Replace `path` in one step, so that no reader and no kill leaves half of it."""
    draft = path.with_name(f".{path.name}.part")
    with writing(path):
        try:
            with open(_create(draft, os.O_TRUNC, private), "w", encoding="utf-8") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def _create(path: Path, flags: int, private: bool) -> int:
    return os.open(path, os.O_WRONLY | os.O_CREAT | BINARY | flags, 0o600 if private else 0o666)


class AudioWriter:
    """A new audio file, written block by block: FLAC if its name ends so, or else WAV, which turns RF64 past 4 GiB.

    `frames`, where the length is known, gets a small file the classic header that the oldest programs read.
    With `keep_current` the header is brought up to date after each block, so that a killed run's WAV opens.
    A `private` file is for its owner alone. An existing file is never replaced. Every failure is an `Error`.
    """

    def __init__(
        self,
        path: Path,
        rate: int,
        channels: int = 1,
        subtype: Subtype = "FLOAT",
        *,
        frames: int | None = None,
        keep_current: bool = False,
        private: bool = False,
    ) -> None:
        self.path = path
        self.frames = 0
        self._keep_current = keep_current
        small = frames is not None and frames * channels * SAMPLE_BYTES[subtype] <= WAV_MAX_BYTES
        container = "FLAC" if path.suffix == ".flac" else "WAV" if small else "RF64"
        with writing(path):
            descriptor = _create(path, os.O_EXCL, private)
        try:
            self._file = soundfile.SoundFile(descriptor, "w", rate, channels, subtype, format=container)
        except soundfile.LibsndfileError as error:
            raise cannot_write(path, libsndfile.last_error()) from error
        if container == "RF64":
            libsndfile.command(self._file, libsndfile.RF64_AUTO_DOWNGRADE, True)
        elif container == "WAV":
            # The PEAK chunk holds the time of day, so that equal runs would differ.
            libsndfile.command(self._file, libsndfile.SET_ADD_PEAK_CHUNK, False)
        if keep_current or container == "FLAC":  # FLAC has no header at all until it is asked for
            libsndfile.command(self._file, libsndfile.UPDATE_HEADER_NOW)

    def write(self, block: NDArray[Any]) -> None:
        """Append `(frames, channels)`, or `(frames,)` to a mono file."""
        try:
            self._file.write(block)
        except (soundfile.LibsndfileError, AssertionError) as error:  # soundfile asserts on a short write
            raise cannot_write(self.path, libsndfile.last_error(self._file)) from error
        self.frames += len(block)
        if self._keep_current:
            libsndfile.command(self._file, libsndfile.UPDATE_HEADER_NOW)

    def close(self) -> None:
        """Finish the header and wait for the disk. Closing twice is harmless."""
        try:
            self._file.close()
            if self.path.suffix == ".flac" and self.frames:  # its last frame is written unchecked, on closing
                soundfile.read(os.open(self.path, os.O_RDONLY | BINARY), start=self.frames - 1)
        except soundfile.LibsndfileError as error:
            raise cannot_write(self.path, "its end did not reach the disk") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        if error is None:
            self.close()
        else:
            with suppress(Error):  # the first failure is the one to tell
                self.close()
