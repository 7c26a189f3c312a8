"""The parts of libsndfile that soundfile does not wrap. Only this module touches soundfile's private names."""

from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from soundfile import SoundFile, _ffi, _snd

SET_ADD_PEAK_CHUNK = 0x1050
UPDATE_HEADER_NOW = 0x1060
RF64_AUTO_DOWNGRADE = 0x1210
_SET_RAW_START_OFFSET = 0x1090

UNKNOWN_FORMAT = 1
SYSTEM_ERROR = 2
UNKNOWN_LENGTH = 2**63 - 1


def borrow(raw: BinaryIO, *arguments: Any, **options: Any) -> SoundFile:
    """Open by descriptor, so that the contents decide the format, and any name that the system allows works.

    The caller closes `raw`, since on Windows libsndfile never frees a descriptor that it is given.
    """
    return SoundFile(raw.fileno(), *arguments, closefd=False, **options)


def command(file: SoundFile, number: int, value: bool = False) -> None:
    _snd.sf_command(file._file, number, _ffi.NULL, value)


def start_at(file: SoundFile, offset: int) -> None:
    """Make the samples of a headerless file begin `offset` bytes in."""
    _snd.sf_command(file._file, _SET_RAW_START_OFFSET, _ffi.new("sf_count_t*", offset), _ffi.sizeof("sf_count_t"))
    file.seek(0)


def read(file: SoundFile, frames: int) -> NDArray[np.float32]:
    """Return up to `frames` frames, and fewer where the file ends or its decoder gives up.

    `SoundFile.read` throws away what was decoded before a fault, and seeks after each block, which a FLAC of unknown
    length cannot do.
    """
    block = np.empty((frames, file.channels), np.float32)
    count = _snd.sf_readf_float(file._file, _ffi.from_buffer("float[]", block), frames)
    if _snd.sf_error(file._file) == SYSTEM_ERROR:
        raise OSError(0, last_error(file))
    return block[: max(count, 0)]


def last_error(file: SoundFile | None = None) -> str:
    """Return the system's own words, which soundfile's exception shortens to "System error"."""
    message: str = _ffi.string(_snd.sf_strerror(_ffi.NULL if file is None else file._file)).decode(errors="replace")
    return message.removeprefix("System error : ").rstrip(".")
