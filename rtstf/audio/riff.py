"""WAV of plain samples, in a file or on a pipe.

The size in a header is not to be trusted. A writer on a pipe claims 0, or about 2 or 4 GiB; a killed one leaves
whatever it last wrote there; and past 4 GiB the size wraps around. libsndfile and FFmpeg stop at that size without
a word. Here the audio goes on after it, unless what follows is a tag or padding.
"""

import logging
import os
import re
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from rtstf.audio.pcm import EXTENSIBLE_TAG, FLOAT_TAG, INTEGER_TAG, Format, Layout, Samples, as_float
from rtstf.errors import Error

MAX_HEADER_BYTES = 2**26  # room for cover art before the audio
MAX_CHUNKS = 1000  # before the audio; real files have a dozen at most
PLACEHOLDER_MARGIN = 2**16  # bytes around 2 or 4 GiB
MOST_PADDING = 2**12  # zero bytes that a pipe's reader waits through, before it takes them for silence
MOST_PADDING_IN_FILES = 2**18
SECOND_WAV = "a second WAV follows the first, and is left out: join them with `sox` or `ffmpeg`"

_CHUNK_NAME = re.compile(rb"[A-Za-z_(][ -~]{3}")
_TAG = re.compile(rb"LIST|[iI][dD]3[ \2-\4]|TAG[ -~\0]|APETAGEX|JUNK|bext|iXML|cue |smpl|RIFF")
_CONVERT = "convert it with `ffmpeg -i FILE -f wav -`"

log = logging.getLogger("rtstf")


@dataclass(frozen=True)
class WavHeader(Layout):
    bits: int  # of each sample, that carry the signal
    size: int  # the bytes of audio that it claims
    after: int  # and the bytes of chunks that it claims after them

    def is_trailer(self, tail: bytes, *, ended: bool) -> bool | None:
        return is_trailer(tail, self.size, self.after, "little", ended=ended)


def is_trailer(tail: bytes, size: int, room: int, order: Literal["little", "big"], *, ended: bool) -> bool | None:
    """Tell whether the bytes after `size` bytes of audio are tags or padding, and not more audio. None means not yet.

    An unknown chunk counts if it fits in `room`.
    """
    rest = tail[size % 2 :].lstrip(b"\0")
    if len(rest) < 8:
        return True if ended else None if len(tail) < MOST_PADDING else False
    return any(
        _TAG.match(chunk) or (_CHUNK_NAME.match(chunk) and int.from_bytes(chunk[4:8], order) + 7 <= room)
        for chunk in (rest, tail)  # some writers leave out the byte that evens the size
    )


def undercount(size: int, available: int) -> list[str]:
    """Return the note for a header that counts too little, unless its writer could not have known or said more."""
    excused = is_placeholder(size) or available >= 2**32
    return [] if excused else [f"its header counts {size} of its {available} bytes of audio: all were read"]


def is_placeholder(size: int) -> bool:
    """Whether a writer that could not know the length would claim this."""
    return size == 0 or size >= 2**62 or any(abs(size - limit) <= PLACEHOLDER_MARGIN for limit in (2**31, 2**32))


def is_wav(start: bytes) -> bool:
    return start[:4] in (b"RIFF", b"RF64", b"BW64") and start[8:12] == b"WAVE"


def refuse_container(start: bytes) -> None:
    """Refuse, by a pipe's first 12 bytes, the other containers, which would pass for raw noise."""
    magic = (b"fLaC", b"OggS", b"FORM", b"RIFX", b"riff", b"caff", b".snd", b"\x1aE\xdf\xa3", b"ID3\3", b"ID3\4")
    if start[:4] in magic or start[4:8] == b"ftyp":
        raise Error(f"standard input is neither WAV nor raw PCM: {_CONVERT}")


def read_header(start: bytes, read: Callable[[int], bytes], name: object) -> WavHeader:
    """Read on from a WAV's first 12 bytes to its first sample. Refuse one that is damaged or compressed."""
    try:
        chunks, offset, size = _read_chunks(read)
        tag, channels, rate, _, frame_bytes, bits = struct.unpack_from("<HHIIHH", chunks[b"fmt "])
        sample_bytes = max(frame_bytes // channels, -(-bits // 8))
        if tag == EXTENSIBLE_TAG:
            valid_bits, _, tag = struct.unpack_from("<HIH", chunks[b"fmt "], 18)
            bits = valid_bits or bits
        (total,) = struct.unpack_from("<I", start, 4)
        if b"ds64" in chunks:
            total, size = struct.unpack_from("<QQ", chunks[b"ds64"])
    except (struct.error, KeyError, ZeroDivisionError) as error:
        raise Error(f"{name} is damaged or cut short before its audio begins: copy or record it again") from error
    if not rate:
        raise Error(f"{name} claims a rate of 0 Hz: its header is damaged")
    if sample_bytes not in {INTEGER_TAG: range(1, 9), FLOAT_TAG: (4, 8)}.get(tag, ()):
        raise Error(f"{name} is not plain PCM (format {tag:#x}, {bits} bits): {_CONVERT}")
    after = 0 if is_placeholder(total) else total + 8 - offset - size
    return WavHeader(rate, channels, Format(sample_bytes, tag == FLOAT_TAG), bits, size, after)


def _read_chunks(read: Callable[[int], bytes]) -> tuple[dict[bytes, bytes], int, int]:
    """Return the start of each chunk before the audio, the audio's offset, and its size."""
    chunks: dict[bytes, bytes] = {}
    offset, size = 12, 0
    for _ in range(MAX_CHUNKS):
        header = read(8)
        if size % 2 and not _CHUNK_NAME.match(header):  # the byte that evens the size, which some writers leave out
            header, offset = header[1:] + read(1), offset + 1
        name, size = struct.unpack("<4sI", header)
        if name == b"data":
            return chunks, offset + 8, size
        if (offset := offset + 8 + size) > MAX_HEADER_BYTES:
            break
        chunks[name] = read(size)[:40]
    raise struct.error


class PcmDecoder:
    """Turns the bytes after a header, or raw PCM, into frames, however they are cut into pieces.

    With `to_the_end`, the caller knows that all it gives is audio.
    """

    def __init__(self, layout: Layout, *, to_the_end: bool = False) -> None:
        self.ended = False  # whether the audio is over, though more bytes may follow
        self._layout, self._held = layout, b""
        self._header = layout if isinstance(layout, WavHeader) and not to_the_end else None  # until its size is passed
        self._left = self._header.size if self._header else 0
        padded = isinstance(layout, WavHeader) and (layout.bits, layout.format) == (24, Format(4))
        self._low_aligned = None if padded else False

    def decode(self, data: bytes, *, last: bool = False) -> NDArray[Any]:
        """Return the whole frames so far, as `Format.decode` does."""
        data, self.ended = self._held + data, last
        size = len(data)
        if self._header and size > self._left:
            tail = data[self._left :]
            trailer = self._header.is_trailer(tail, ended=last)
            if trailer is False:
                self._header = None
            else:
                size, self.ended = self._left, bool(trailer)
                if trailer and tail.startswith(b"RIFF"):
                    log.warning(SECOND_WAV)
        size -= size % self._layout.frame_bytes
        self._left -= size
        self._held = data[size:]
        return self._aligned(self._layout.format.decode(data[:size], self._layout.channels))

    def _aligned(self, samples: NDArray[Any]) -> NDArray[Any]:
        """`arecord -f S24_LE` puts 24 bits in the low three bytes of four, and others put them in the high three."""
        if self._low_aligned is None and samples.any():
            self._low_aligned = bool((samples & 0xFF).any() and np.isin(samples >> 24, (0, -1)).all())
        return samples << 8 if self._low_aligned else samples


class WavReader:
    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            header = read_header(file.read(12), file.read, path)
            self._path, self._header, self._offset = path, header, file.tell()
            available = file.seek(0, os.SEEK_END) - self._offset
            size = min(header.size, available)
            file.seek(self._offset + size)
            tail = file.read(MOST_PADDING_IN_FILES)
        self.rate, self.channels, self.notes = header.rate, header.channels, list[str]()
        self.truncated = size < header.size and not is_placeholder(header.size)
        if not header.is_trailer(tail, ended=size + len(tail) == available):
            self.notes, size = undercount(size, available), available
        elif tail.startswith(b"RIFF"):
            self.notes.append(SECOND_WAV)
        self.frames = size // header.frame_bytes

    def pieces(self, size: int, start: int) -> Iterator[Samples]:
        decoder, frame_bytes = PcmDecoder(self._header, to_the_end=True), self._header.frame_bytes
        with self._path.open("rb") as file:
            file.seek(self._offset + start * frame_bytes)
            while start < self.frames:
                piece = as_float(decoder.decode(file.read(min(size, self.frames - start) * frame_bytes)))
                if not len(piece):  # it has shrunk since it was opened
                    self.frames, self.truncated = start, True
                start += len(piece)
                yield piece
