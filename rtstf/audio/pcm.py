"""Samples as bytes, in a file, on a pipe or on a socket."""

import struct
from dataclasses import dataclass
from typing import Any

import numpy as np
import soxr
from numpy.typing import NDArray

from rtstf.errors import UsageError

Samples = NDArray[np.float32]  # (frames, channels), with full scale at 1

INTEGER_TAG, FLOAT_TAG, EXTENSIBLE_TAG = 1, 3, 0xFFFE  # WAV's
_UNKNOWN_SIZE = 0xFFFFFFFF


@dataclass(frozen=True)
class Format:
    """A little-endian sample format."""

    size: int  # bytes a sample
    floating: bool = False

    @property
    def name(self) -> str:
        """ffmpeg's name for it."""
        return "u8" if self.size == 1 else f"{'f' if self.floating else 's'}{8 * self.size}le"

    def decode(self, data: bytes, channels: int) -> NDArray[Any]:
        """Return `(frames, channels)` as int16, int32 or float32, so that integers keep up to 32 bits."""
        samples: NDArray[Any]
        if self.floating:
            with np.errstate(over="ignore", invalid="ignore"):
                samples = np.frombuffer(data, f"<f{self.size}").astype(np.float32, copy=False)
        elif self.size == 1:
            samples = (np.frombuffer(data, np.uint8).astype(np.int16) - 128) << 8
        elif self.size == 3:  # read each sample with the byte before it, then clear that byte
            samples = np.ndarray(len(data) // 3, "<i4", b"\0" + data, strides=3) & ~0xFF
        elif self.size > 4:
            samples = np.frombuffer(data, np.uint8).reshape(-1, self.size)[:, -4:].copy().view("<i4")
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


def as_float(samples: NDArray[Any]) -> Samples:
    """Return samples that may be written to, with integers scaled as soundfile scales them."""
    if samples.dtype.kind == "f":
        return samples.astype(np.float32, copy=not samples.flags.writeable)
    scaled: Samples = np.multiply(samples, 2.0 ** (1 - 8 * samples.itemsize), dtype=np.float32)
    return scaled - 1 if samples.dtype.kind == "u" else scaled


# Each under ffmpeg's name, and then arecord's, sox's and numpy's. arecord's S24_LE is padded, and is none of these.
_FORMATS = {
    Format(1): ("uint8",),
    Format(2): ("s16_le", "s16", "int16"),
    Format(3): ("s24_3le", "s24"),
    Format(4): ("s32_le", "s32", "int32"),
    Format(4, floating=True): ("float_le", "f32", "float32"),
    Format(8, floating=True): ("float64_le", "f64", "float64"),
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

    @property
    def frame_bytes(self) -> int:
        return self.channels * self.format.size

    def wav_header(self) -> bytes:
        """Return the header of an endless WAV stream."""
        tag = FLOAT_TAG if self.format.floating else INTEGER_TAG
        form = (tag, self.channels, self.rate, self.rate * self.frame_bytes, self.frame_bytes, 8 * self.format.size)
        return struct.pack("<4sI8sIHHIIHH4sI", b"RIFF", _UNKNOWN_SIZE, b"WAVEfmt ", 16, *form, b"data", _UNKNOWN_SIZE)


class Encoder:
    """Turns blocks at `rate` into the bytes of `layout`, keeping their length and alignment."""

    def __init__(self, rate: int, layout: Layout) -> None:
        self._format = layout.format
        self._resampler = soxr.ResampleStream(rate, layout.rate, layout.channels) if layout.rate != rate else None

    def encode(self, audio: NDArray[np.float32], *, last: bool = False) -> bytes:
        if self._resampler is not None:
            audio = self._resampler.resample_chunk(np.ascontiguousarray(audio), last)
        return self._format.encode(audio)
