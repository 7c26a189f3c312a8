"""Writing audio files of any length."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import Any, Literal, Self

import numpy as np
import soundfile
from numpy.typing import NDArray

from rtstf.audio import libsndfile
from rtstf.errors import Error

Subtype = Literal["FLOAT", "PCM_16", "PCM_24", "PCM_32"]

SAMPLE_BYTES: dict[Subtype, int] = {"FLOAT": 4, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4}
WAV_MAX_BYTES = 2**32 - 2**16  # what a 32-bit size can hold, less room for the header


def cannot_write(path: Path, cause: object) -> Error:
    return Error(f"cannot write {path} ({cause}): check the folder's permissions and free space, or choose another")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a failure of the disk into an `Error` that names `path`."""
    try:
        yield
    except OSError as error:
        raise cannot_write(path, error.strerror or error) from error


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
            self._raw = open(path, "xb", 0, opener=partial(os.open, mode=0o600 if private else 0o666))  # noqa: SIM115
        try:
            self._file = libsndfile.borrow(self._raw, "w", rate, channels, subtype, format=container)
        except soundfile.LibsndfileError as error:
            with suppress(OSError):  # a full disk leaves a stub, which the next attempt would trip on
                self._raw.close()
            with suppress(OSError):
                path.unlink()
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

    def pad_to(self, frames: int) -> None:
        """Fill a mono WAV with silence up to this length. It is a hole in the file, so hours of it take no time."""
        if frames > self.frames:
            try:
                self.frames = self._file.seek(frames - 1)
            except soundfile.LibsndfileError as error:
                raise cannot_write(self.path, error.error_string) from error
            self.write(np.zeros(1, np.float32))

    def truncate(self, frames: int) -> None:
        """Cut a WAV off at this length, if the disk allows."""
        with suppress(soundfile.LibsndfileError):
            self._file.truncate(frames)
            self.frames = frames

    def close(self) -> None:
        """Finish the header and wait for the disk. Closing twice is harmless."""
        try:
            with writing(self.path), self._raw:
                self._file.close()
            if self.path.suffix == ".flac" and self.frames:  # its last frame is written unchecked, on closing
                with writing(self.path), self.path.open("rb", 0) as raw, libsndfile.borrow(raw) as file:
                    file.seek(self.frames - 1)
                    file.read()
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
