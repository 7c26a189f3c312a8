"""Reading through libsndfile, and what soundfile does not wrap of it.

Only this module touches soundfile's private names.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, Literal

import numpy as np
from soundfile import LibsndfileError, SoundFile, _ffi, _snd

from rtstf.audio.pcm import Samples
from rtstf.audio.riff import MOST_PADDING_IN_FILES, is_placeholder, is_trailer, undercount

SET_ADD_PEAK_CHUNK = 0x1050
UPDATE_HEADER_NOW = 0x1060
RF64_AUTO_DOWNGRADE = 0x1210
_SET_RAW_START_OFFSET = 0x1090

SYSTEM_ERROR = 2
UNKNOWN_LENGTH = 2**63 - 1
OGG_PAGE_BYTES = 2**16  # at most

# The files whose samples can be read without their header: the byte order of each, and the bytes of a sample.
_ORDERS: dict[str, Literal["little", "big"]] = {"AIFF": "big", "CAF": "big", "AU": "big", "WAV": "little"}
_WIDTHS = {"ULAW": 1, "ALAW": 1, "PCM_S8": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8}


def borrow(raw: BinaryIO, *arguments: Any, **options: Any) -> SoundFile:
    """Open by descriptor, so that the contents decide the format, and any name that the system allows works.

    The caller closes `raw`, since on Windows libsndfile never frees a descriptor that it is given.
    """
    return SoundFile(raw.fileno(), *arguments, closefd=False, **options)


def command(file: SoundFile, number: int, value: bool = False) -> None:
    _snd.sf_command(file._file, number, _ffi.NULL, value)


class SoundReader:
    """A file that libsndfile knows. `pieces` stops short, before any damage that its decoder notices."""

    def __init__(self, path: Path) -> None:
        self._path, self.notes = path, list[str]()
        self._raw_form: tuple[Any, ...] = ()
        with path.open("rb", 0) as raw, borrow(raw) as file:
            self.rate: int = file.samplerate
            self.channels: int = file.channels
            self.frames: int = file.frames
            self.truncated = _logged_as_cut(file.extra_info)
            if file.format in _ORDERS and file.subtype in _WIDTHS:
                self._pass_stale_size(raw, file)
            unknown = file.frames == UNKNOWN_LENGTH or file.format == "MP3" or file.subtype.startswith("MPEG")
            self.sees_the_end = not (unknown or (file.format == "OGG" and (_has_hole(file) or _is_chained(raw))))

    def pieces(self, size: int, start: int) -> Iterator[Samples]:
        with suppress(LibsndfileError), self._opened() as file:
            position = file.seek(start) if 0 < start < self.frames and file.seekable() else 0
            while position < self.frames:
                # `SoundFile.read` would seek after each block, which is slow in compressed files.
                block = np.empty((min(size, self.frames - position), self.channels), np.float32)
                count = _snd.sf_readf_float(file._file, _ffi.from_buffer("float[]", block), len(block))
                if (error := _snd.sf_error(file._file)) == SYSTEM_ERROR:
                    raise OSError(0, last_error(file))
                if error or (file.format == "OGG" and _has_hole(file)):
                    return
                if count < len(block) and file.format != "FLAC":  # it ends early, and nothing is to be had past that
                    self.frames, self.truncated = position + count, True
                elif count < len(block):
                    return
                yield block[max(start - position, 0) : count]
                position += count

    def _pass_stale_size(self, raw: BinaryIO, file: SoundFile) -> None:
        """Where audio follows the size that a killed writer left in the header, read the file as raw samples."""
        frame_bytes = self.channels * _WIDTHS[file.subtype]
        self._offset, size = raw.tell(), self.frames * frame_bytes  # libsndfile waits at the first sample
        available = raw.seek(0, os.SEEK_END) - self._offset
        raw.seek(self._offset + size)
        tail = raw.read(MOST_PADDING_IN_FILES)
        order = "big" if file.format == "WAV" and file.endian == "BIG" else _ORDERS[file.format]
        if not is_trailer(tail, size, available - size, order, ended=size + len(tail) >= available):
            endian = order.upper() if file.endian == "FILE" else file.endian
            self._raw_form = "r", self.rate, self.channels, file.subtype, endian, "RAW"
            self.frames, self.notes = available // frame_bytes, undercount(size, available)

    @contextmanager
    def _opened(self) -> Iterator[SoundFile]:
        with self._path.open("rb", 0) as raw, borrow(raw, *self._raw_form) as file:
            if self._raw_form:
                offset = _ffi.new("sf_count_t*", self._offset)
                _snd.sf_command(file._file, _SET_RAW_START_OFFSET, offset, _ffi.sizeof("sf_count_t"))
                file.seek(0)
            yield file


def _logged_as_cut(log: str) -> bool:
    """libsndfile shortens a cut AIFF, AU, W64 or Ogg file's length to fit, and says so only in its log."""
    sizes = re.findall(r"^ *(?:SSND|Data Size|data|riff) *: (\d+) \(should be (\d+)\)", log, re.MULTILINE)
    cut = any(int(said) > int(found) and not is_placeholder(int(said)) for said, found in sizes)
    return cut or "lacks an end-of-stream" in log


def _has_hole(file: SoundFile) -> bool:
    """libsndfile closes up a damaged Ogg page, so that all after it comes too early."""
    return "reports a hole" in file.extra_info


def _is_chained(raw: BinaryIO) -> bool:
    """Whether an Ogg file's last page is of another stream than its first. libsndfile reads only the first."""
    raw.seek(0)
    first = raw.read(18)
    raw.seek(max(raw.seek(0, os.SEEK_END) - OGG_PAGE_BYTES, 0))
    serials = re.findall(rb"OggS\0.{9}(.{4})", raw.read(), re.DOTALL)
    return bool(serials) and serials[-1] != first[14:]


def last_error(file: SoundFile | None = None) -> str:
    """Return the system's own words, which soundfile's exception shortens to "System error"."""
    message: str = _ffi.string(_snd.sf_strerror(_ffi.NULL if file is None else file._file)).decode(errors="replace")
    return message.removeprefix("System error : ").rstrip(".")
