"""Reading audio files block by block, as their makers meant them.

Plain WAV is read by the parser that pipes use, and the other sound files by libsndfile. FFmpeg's libraries take the
rest, and take over where libsndfile meets damage.
"""

import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import accumulate, zip_longest
from pathlib import Path
from typing import Protocol

import numpy as np
from soundfile import LibsndfileError

from rtstf.audio.libsndfile import SoundReader
from rtstf.audio.pcm import Samples
from rtstf.audio.riff import WavReader, is_wav
from rtstf.errors import Error
from rtstf.limits import MAX_CHANNELS

BLOCK_SAMPLES = 2**18  # over all channels: 1 MB, which stays in the processor's cache
MAX_FILE_CHANNELS = 1024

_MPEG_AUDIO = re.compile(rb"ID3|\xff[\xe0-\xff]")  # libsndfile would guess an MP3's length, and stop there


class Reader(Protocol):
    """One stream of audio in a file."""

    rate: int
    channels: int

    @property
    def frames(self) -> int: ...
    @property
    def truncated(self) -> bool: ...
    @property
    def notes(self) -> list[str]:
        """Whatever else a user should know of it."""

    def pieces(self, size: int, start: int) -> Iterator[Samples]:
        """Yield the audio from the frame `start` on, at best `size` frames at a time."""


def block_frames(channels: int) -> int:
    return max(BLOCK_SAMPLES // channels, 1)


class AudioFile:
    """A file that can be read any number of times. The channels of its audio streams stand side by side.

    Making one reads only the header, as a rule. Damage further in comes to light as `blocks` reaches it, and `frames`,
    `truncated` and `faults` are then corrected. Every failure is an `Error` that names the file.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._reading():
            status = path.stat()
            if not stat.S_ISREG(status.st_mode):
                raise Error(f"{path} is not a regular file: give an audio file, or use `rtstf live` for a stream")
            if not status.st_size:
                raise Error(f"{path} is empty: record or copy it again")
            self._readers = _readers(path)
        self.rate = self._readers[0].rate
        self.channels = sum(reader.channels for reader in self._readers)
        if self.channels > MAX_FILE_CHANNELS:
            raise Error(
                f"{path} claims {self.channels} channels, and the limit is {MAX_CHANNELS} microphones, picked "
                f"with --channels from at most {MAX_FILE_CHANNELS}: its header is probably damaged"
            )

    @property
    def frames(self) -> int:
        with self._reading():
            return max(reader.frames for reader in self._readers)

    @property
    def truncated(self) -> bool:
        with self._reading():
            return any(reader.truncated for reader in self._readers)

    def faults(self) -> Iterator[str]:
        """Say what was lost or made good. This is complete once `blocks` has run to its end."""
        if self.truncated:
            yield f"{self.path} is truncated: it was read as far as it goes, {self.frames / self.rate:.2f} s"
        yield from dict.fromkeys(f"{self.path}: {note}" for reader in self._readers for note in reader.notes)

    def blocks(self, size: int | None = None, start: int = 0) -> Iterator[Samples]:
        """Yield `(size, channels)` blocks from the frame `start` on. The last may be shorter."""
        size = size or block_frames(self.channels)
        with self._reading():
            streams = [_in_blocks(self._pieces(index, size, start), size) for index in range(len(self._readers))]
            yield from side_by_side(streams, [reader.channels for reader in self._readers])

    def _pieces(self, index: int, size: int, start: int) -> Iterator[Samples]:
        reader = self._readers[index]
        for piece in reader.pieces(size, start):
            start += len(piece)
            yield piece
        if isinstance(reader, SoundReader) and start < reader.frames:
            relief = _media_readers(self.path)[0]
            relief.rate = reader.rate  # FFmpeg decodes all Opus at 48 kHz, and libsndfile at the rate it was made from
            if relief.channels != reader.channels:
                raise Error(f"{self.path} is damaged: its header does not describe its audio, so copy it again")
            self._readers[index] = relief
            yield from relief.pieces(size, start)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise Error(f"cannot read {self.path} ({error.strerror}): check its name and permissions") from error


def side_by_side(streams: Sequence[Iterator[Samples]], widths: Sequence[int]) -> Iterator[Samples]:
    """Join streams of equal blocks into one with all their channels. Those that end early are padded with silence."""
    if len(streams) == 1:
        yield from streams[0]
        return
    *starts, channels = accumulate(widths, initial=0)
    for parts in zip_longest(*streams):
        present = [(start, part) for start, part in zip(starts, parts, strict=True) if part is not None]
        block = np.zeros((max(len(part) for _, part in present), channels), np.float32)
        for start, part in present:
            block[: len(part), start : start + part.shape[1]] = part
        yield block


def _readers(path: Path) -> list[Reader]:
    with path.open("rb") as file:
        start = file.read(12)
    refusal = None
    if is_wav(start):
        try:
            return [WavReader(path)]
        except Error as error:
            refusal = error
    if not _MPEG_AUDIO.match(start):
        with suppress(LibsndfileError):
            if (reader := SoundReader(path)).sees_the_end:
                return [reader]
    try:
        return _media_readers(path)
    except Error as error:
        raise refusal or error from None


def _media_readers(path: Path) -> list[Reader]:
    from rtstf.audio.media import media_readers  # only now: FFmpeg's libraries take a while to load

    return [*media_readers(path)]


def _in_blocks(pieces: Iterable[Samples], size: int) -> Iterator[Samples]:
    held: list[Samples] = []
    frames = 0
    for piece in pieces:
        held.append(piece)
        if (frames := frames + len(piece)) >= size:
            joined = _joined(held)
            yield from (joined[start : start + size] for start in range(0, frames - size + 1, size))
            frames %= size
            held = [joined[-frames:]] if frames else []
    if frames:
        yield _joined(held)


def _joined(pieces: list[Samples]) -> Samples:
    return np.ascontiguousarray(pieces[0] if len(pieces) == 1 else np.concatenate(pieces))
