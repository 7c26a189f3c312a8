"""Samples as bytes on a pipe or a socket, and the WAV header that may come before them.

libsndfile is no use here: it stops at the 2 or 4 GiB that ffmpeg, sox and arecord claim for an endless stream.
"""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import soxr
from numpy.typing import NDArray

from rtstf.errors import Error, UsageError

_INTEGER_TAG, _FLOAT_TAG, _EXTENSIBLE_TAG = 1, 3, 0xFFFE
_UNKNOWN_SIZE = 0xFFFFFFFF
_PLACEHOLDER_SIZE = 0x7FFF0000  # writers that cannot know the length claim 0, or about 2 GiB, or more
_MAX_HEADER_BYTES = 1 << 24  # room for cover art before the audio
_CONVERT = "convert it with `ffmpeg -i FILE -f wav -`"


@dataclass(frozen=True)
class Format:
    """A little-endian sample format."""

    name: str
    size: int  # bytes a sample
    floating: bool = False

    def decode(self, data: bytes, channels: int) -> NDArray[Any]:
        """Return `(frames, channels)` as int16, int32 or float32, so that no bit of an integer is lost."""
        samples: NDArray[Any]
        if self.floating:
            samples = np.frombuffer(data, f"<f{self.size}").astype(np.float32, copy=False)
        elif self.size == 1:
            samples = (np.frombuffer(data, np.uint8).astype(np.int16) - 128) << 8
        elif self.size == 3:  # read each sample with the byte before it, then clear that byte
            samples = np.ndarray(len(data) // 3, "<i4", b"\0" + data, strides=3) & ~0xFF
        else:
            samples = np.frombuffer(data, f"<i{self.size}")
        return samples.reshape(-1, channels)

    def encode(self, audio: NDArray[np.float32]) -> bytes:
        """Return interleaved samples. Integers clip at full scale."""
        if self.floating:
            return audio.astype(f"<f{self.size}", copy=False).tobytes()
        full = 2 ** (8 * self.size - 1)
        scaled: NDArray[Any] = np.multiply(audio, full, dtype=np.float64 if self.size == 4 else np.float32, order="C")
        np.clip(np.rint(scaled, out=scaled), -full, full - 1, out=scaled)
        if self.size == 1:
            scaled += full
            return scaled.astype(np.uint8).tobytes()
        if self.size == 3:
            return scaled.astype("<i4").view(np.uint8).reshape(-1, 4)[:, :3].tobytes()
        return scaled.astype(f"<i{self.size}").tobytes()


# Each under ffmpeg's name, and then arecord's, sox's and numpy's. arecord's S24_LE is padded, and is none of these.
_FORMATS = {
    Format("u8", 1): ("uint8",),
    Format("s16le", 2): ("s16_le", "s16", "int16"),
    Format("s24le", 3): ("s24_3le", "s24"),
    Format("s32le", 4): ("s32_le", "s32", "int32"),
    Format("f32le", 4, floating=True): ("float_le", "f32", "float32"),
    Format("f64le", 8, floating=True): ("float64_le", "f64", "float64"),
}


def named_format(name: str) -> Format:
    for candidate, aliases in _FORMATS.items():
        if name.lower() in (candidate.name, *aliases):
            return candidate
    raise UsageError(f"there is no sample format '{name}': use one of {', '.join(f.name for f in _FORMATS)}")


@dataclass(frozen=True)
class Layout:
    """What a stream of samples holds."""

    rate: int
    channels: int
    format: Format
    size: int | None = None  # bytes, or None if it lasts until the pipe closes

    @property
    def frame_bytes(self) -> int:
        return self.channels * self.format.size

    def wav_header(self) -> bytes:
        """Return the header of an endless WAV stream."""
        tag = _FLOAT_TAG if self.format.floating else _INTEGER_TAG
        form = (tag, self.channels, self.rate, self.rate * self.frame_bytes, self.frame_bytes, 8 * self.format.size)
        return struct.pack("<4sI8sIHHIIHH4sI", b"RIFF", _UNKNOWN_SIZE, b"WAVEfmt ", 16, *form, b"data", _UNKNOWN_SIZE)


def is_wav(start: bytes) -> bool:
    """Tell from a stream's first 12 bytes whether it is WAV, and refuse the containers that would pass for noise."""
    if start[:4] in (b"fLaC", b"OggS", b"FORM", b"RIFX", b"riff", b"caff", b".snd") or start[4:8] == b"ftyp":
        raise Error(f"standard input is neither WAV nor raw PCM: {_CONVERT}")
    return start[:4] in (b"RIFF", b"RF64", b"BW64") and start[8:12] == b"WAVE"


def read_wav_header(read: Callable[[int], bytes]) -> Layout:
    """Read on from a WAV stream's first 12 bytes to its first sample."""
    chunks, consumed = {}, 0
    try:
        while True:
            name, size = struct.unpack("<4sI", read(8))
            if name == b"data":
                break
            if (consumed := consumed + 8 + size) > _MAX_HEADER_BYTES:
                raise struct.error
            chunks[name] = read(size + size % 2)
        tag, channels, rate, _, frame_bytes, bits = struct.unpack_from("<HHIIHH", chunks[b"fmt "])
        if tag == _EXTENSIBLE_TAG:
            (tag,) = struct.unpack_from("<H", chunks[b"fmt "], 24)
        if b"ds64" in chunks:
            size = max(0, struct.unpack_from("<q", chunks[b"ds64"], 8)[0])
        elif size >= _PLACEHOLDER_SIZE:
            size = 0
    except (struct.error, KeyError) as error:
        raise Error("the WAV header on standard input is damaged or cut short: check what writes it") from error
    for candidate in _FORMATS:
        right_tag = tag == (_FLOAT_TAG if candidate.floating else _INTEGER_TAG)
        if right_tag and frame_bytes == channels * candidate.size and (bits + 7) // 8 == candidate.size:
            return Layout(rate, channels, candidate, size or None)
    raise Error(f"the WAV on standard input is not plain PCM (format {tag:#x}, {bits} bits): {_CONVERT}")


class Encoder:
    """Turns blocks at `rate` into the bytes of `layout`, keeping their length and alignment."""

    def __init__(self, rate: int, layout: Layout) -> None:
        self._format = layout.format
        self._resampler = soxr.ResampleStream(rate, layout.rate, layout.channels) if layout.rate != rate else None

    def encode(self, audio: NDArray[np.float32], *, last: bool = False) -> bytes:
        if self._resampler is not None:
            audio = self._resampler.resample_chunk(np.ascontiguousarray(audio), last)
        return self._format.encode(audio)
