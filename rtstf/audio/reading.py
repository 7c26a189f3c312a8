"""Reading audio files block by block, as their makers meant them."""

import os
import re
import shlex
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from soundfile import LibsndfileError, SoundFile

from rtstf.audio import libsndfile
from rtstf.audio.riff import WavLayout, wav_layout
from rtstf.engine.blocks import Block
from rtstf.errors import Error
from rtstf.limits import MAX_CHANNELS

BLOCK_SAMPLES = 2**18  # over all channels: 1 MB, which stays in the processor's cache
MAX_FILE_CHANNELS = 1024  # libsndfile's limit
MP3_HEAD_BYTES = 2**22  # room for cover art before the first frame
MP3_TAIL_BYTES = 2**11  # room for a tag after the last


def block_frames(channels: int) -> int:
    return max(BLOCK_SAMPLES // channels, 1)


class AudioFile:
    """A file that can be read any number of times. Making one reads only the header, as a rule.

    `frames` is the most that it holds; where a decoder gives up early, `frames` and `truncated` are corrected once
    `blocks` has reached that point. Every failure is an `Error` that names the file.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._headerless: WavLayout | None = None
        self._low_aligned = False
        with self._reading():
            status = path.stat()
            if not stat.S_ISREG(status.st_mode):
                raise Error(f"{path} is not a regular file: give an audio file, or use `rtstf live` for a stream")
            if not status.st_size:
                raise Error(f"{path} is empty: record or copy it again")
            layout = wav_layout(path)
            if layout and layout.channels > MAX_FILE_CHANNELS:
                raise Error(
                    f"{path} claims {layout.channels} channels, and the limit is {MAX_CHANNELS} microphones, picked "
                    f"with --channels from at most {MAX_FILE_CHANNELS}: its header is probably damaged"
                )
            if layout and layout.bits > 32 and not layout.subtype:
                raise Error(f"{path} holds {layout.bits}-bit integers, and 32 is the most: save it as 32-bit or float")
            if layout and layout.subtype and 0 < layout.rate < 2**31:
                self._low_aligned = _is_low_aligned(path, layout)
                if self._low_aligned or layout.declared is None:
                    self._headerless = layout
            with self._open() as file:
                self.rate: int = file.samplerate
                self.channels: int = file.channels
                self.frames: int = self._headerless.frames if self._headerless else file.frames
                self.truncated = layout.truncated if layout else _logged_as_cut(file.extra_info)
                guessed = file.format == "MP3" and not _mp3_states_length(path)
                self._can_seek = file.seekable() and not guessed and self.frames != libsndfile.UNKNOWN_LENGTH
                if guessed or self.frames == libsndfile.UNKNOWN_LENGTH:  # an MP3 or a FLAC from a pipe
                    self.frames = _count_frames(file)
                if guessed and status.st_size - os.lseek(file.name, 0, os.SEEK_CUR) > MP3_TAIL_BYTES:
                    raise Error(f"{path} does not state its length, so its end would be lost: run {_ffmpeg(path)}")

    def blocks(self, size: int | None = None, start: int = 0) -> Iterator[Block]:
        """Yield `(size, channels)` blocks from the frame `start` on. The last may be shorter."""
        size = size or block_frames(self.channels)
        with self._reading(), self._open() as file:
            position = file.seek(start) if 0 < start < self.frames and self._can_seek and not self.truncated else 0
            while position < self.frames:
                skipping = position < start
                wanted = min(size, (start if skipping else self.frames) - position, self.frames - position)
                block = libsndfile.read(file, wanted)
                position += len(block)
                if len(block) < wanted:
                    self.frames, self.truncated = position, True
                if len(block) and not skipping:
                    yield _realigned(block) if self._low_aligned else block

    @contextmanager
    def _open(self) -> Iterator[SoundFile]:
        layout = self._headerless
        form = ("r", layout.rate, layout.channels, layout.subtype, "LITTLE", "RAW") if layout else ()
        with self.path.open("rb", 0) as raw, libsndfile.borrow(raw, *form) as file:
            if layout:
                libsndfile.start_at(file, layout.offset)
            yield file

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise Error(f"cannot read {self.path} ({error.strerror}): check its name and permissions") from error
        except LibsndfileError as error:
            if "No 'data' chunk" in error.error_string:
                raise Error(f"{self.path} is truncated or damaged before its audio begins: copy it again") from error
            unknown = error.code == libsndfile.UNKNOWN_FORMAT
            fault = "it is not in an audio format that rtstf reads" if unknown else error.error_string.rstrip(".")
            raise Error(f"cannot read {self.path} ({fault}): if it holds audio, run {_ffmpeg(self.path)}") from error


def _ffmpeg(path: Path) -> str:
    """Return the command that converts `path` to a WAV beside it, with all its channels."""
    source = path.absolute()  # so that ffmpeg takes no name for an option or a protocol
    target = source.with_name(f"{source.stem}{'-converted' if source.suffix.lower() == '.wav' else ''}.wav")
    return shlex.join(["ffmpeg", "-i", str(source), "-vn", "-c:a", "pcm_f32le", "-rf64", "auto", str(target)])


def _logged_as_cut(log: str) -> bool:
    """libsndfile shortens a cut AIFF, AU, W64 or Ogg file's length to fit, and says so only in its log."""
    sizes = re.findall(r"^ *(?:SSND|Data Size|data|riff) *: (\d+) \(should be (\d+)\)", log, re.MULTILINE)
    return any(int(said) > int(found) for said, found in sizes) or "lacks an end-of-stream" in log


def _mp3_states_length(path: Path) -> bool:
    """Without such a tag libsndfile guesses the length from the first frame, and reads no further than its guess."""
    with path.open("rb") as file:
        return bool(re.search(rb"(Xing|Info)\0\0\0", file.read(MP3_HEAD_BYTES)))


def _count_frames(file: SoundFile) -> int:
    frames = 0
    while count := len(libsndfile.read(file, min(block_frames(file.channels), file.frames - frames))):
        frames += count
    return frames


def _is_low_aligned(path: Path, layout: WavLayout) -> bool:
    """Whether 24-bit samples fill the low three bytes of four, as `arecord -f S24_LE` writes them."""
    if (layout.subtype, layout.bits) != ("PCM_32", 24):
        return False
    end = layout.frames * layout.channels
    for start in range(0, end, BLOCK_SAMPLES):
        words = np.fromfile(path, "<u4", min(BLOCK_SAMPLES, end - start), offset=layout.offset + 4 * start)
        if words.any():
            return bool((words & 0xFF).any() and np.isin(words >> 24, (0, 0xFF)).all())
    return False


def _realigned(block: Block) -> Block:
    """Shift out the padding byte of samples that were read as 32-bit. They fit a float32 exactly."""
    return ((block * 2**31).astype(np.int32) << 8).astype(np.float32) / np.float32(2**31)
