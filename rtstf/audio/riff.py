"""What a WAV header really says, for the cases in which libsndfile loses audio without a word."""

import struct
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
_SUBTYPES = {
    (_PCM, 1): "PCM_U8",
    (_PCM, 2): "PCM_16",
    (_PCM, 3): "PCM_24",
    (_PCM, 4): "PCM_32",
    (_FLOAT, 4): "FLOAT",
    (_FLOAT, 8): "DOUBLE",
}
_MAX_CHUNKS = 1000  # before the audio; real files have a dozen at most
_PLACEHOLDER_MARGIN = 2**16  # bytes; programs that cannot know the length write about 2 or 4 GiB


@dataclass(frozen=True)
class WavLayout:
    rate: int
    channels: int
    bits: int  # that carry the signal
    sample_bytes: int
    subtype: str | None  # soundfile's name, where the samples are uncompressed
    offset: int  # of the first sample
    available: int  # bytes from there to the end of the file
    declared: int | None  # bytes of audio; None where the header was never finished, or has wrapped around

    @property
    def truncated(self) -> bool:
        return self.declared is not None and self.declared > self.available

    @property
    def frames(self) -> int:
        size = self.available if self.declared is None else min(self.declared, self.available)
        return size // (self.channels * self.sample_bytes)


def wav_layout(path: Path) -> WavLayout | None:
    """Return where the samples of a little-endian WAV or RF64 file lie, or None for any other file."""
    with path.open("rb") as file:
        head = file.read(12)
        if head[:4] not in (b"RIFF", b"RF64") or head[8:] != b"WAVE":
            return None
        chunks: dict[bytes, bytes] = {}
        for _ in range(_MAX_CHUNKS):
            if len(header := file.read(8)) < 8:
                break
            name, size = struct.unpack("<4sI", header)
            start = file.tell()
            if name == b"data":
                return _layout(file, chunks, size) if len(chunks.get(b"fmt ", b"")) >= 16 else None
            chunks[name] = file.read(min(size, 40))
            file.seek(start + size + size % 2)
    return None


def _layout(file: BinaryIO, chunks: dict[bytes, bytes], size: int) -> WavLayout | None:
    tag, channels, rate, _, frame_bytes, bits = struct.unpack_from("<HHIIHH", chunks[b"fmt "])
    if not channels:
        return None
    if tag == _EXTENSIBLE and len(chunks[b"fmt "]) >= 26:
        valid_bits, _, tag = struct.unpack_from("<HIH", chunks[b"fmt "], 18)
        bits = valid_bits or bits
    sample_bytes = max(frame_bytes // channels, -(-bits // 8), 1)
    offset = file.tell()
    available = file.seek(0, 2) - offset
    if len(chunks.get(b"ds64", b"")) >= 16:
        size = struct.unpack_from("<Q", chunks[b"ds64"], 8)[0]
        unfinished = size == 0
    else:
        placeholder = any(abs(size - limit) <= _PLACEHOLDER_MARGIN for limit in (2**31, 2**32))
        unfinished = placeholder or size == 0 or available - size >= 2**32
    if size > available:
        declared = None if unfinished else size
    else:
        declared = None if unfinished and not _chunk_at(file, offset + size, available - size) else size
    return WavLayout(
        rate, channels, bits, sample_bytes, _SUBTYPES.get((tag, sample_bytes)), offset, available, declared
    )


def _chunk_at(file: BinaryIO, offset: int, room: int) -> bool:
    """Whether tags begin at `offset`, rather than more audio."""
    file.seek(offset)
    header = file.read(8)
    return header[:4].strip().isalnum() and int.from_bytes(header[4:], "little") <= room - 8
