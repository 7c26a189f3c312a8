"""Reading through libsndfile, and what soundfile does not wrap of it.

Only this module touches soundfile's private names.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from soundfile import LibsndfileError, SoundFile, _ffi, _snd

from rtstf.audio.pcm import Samples
from rtstf.audio.riff import is_placeholder

SET_ADD_PEAK_CHUNK = 0x1050
UPDATE_HEADER_NOW = 0x1060
RF64_AUTO_DOWNGRADE = 0x1210

SYSTEM_ERROR = 2
UNKNOWN_LENGTH = 2**63 - 1
OGG_PAGE_BYTES = 2**16  # at most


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
        with path.open("rb", 0) as raw, borrow(raw) as file:
            self.rate: int = file.samplerate
            self.channels: int = file.channels
            self.frames: int = file.frames
            self.truncated = _logged_as_cut(file.extra_info)
            unknown = file.frames == UNKNOWN_LENGTH or file.format == "MP3" or file.subtype.startswith("MPEG")
            self.sees_the_end = not (unknown or (file.format == "OGG" and (_has_hole(file) or _is_chained(raw))))

    def pieces(self, size: int, start: int) -> Iterator[Samples]:
        with self._path.open("rb", 0) as raw, suppress(LibsndfileError), borrow(raw) as file:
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
