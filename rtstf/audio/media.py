"""The audio of whatever FFmpeg's libraries read, through PyAV: MP4, Matroska, MP3, and damaged FLAC and Ogg.

Decoders drop the encoder's delay, where a container states it. Each frame's timestamp says where it belongs, so
what cannot be decoded becomes silence of the same length.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer

from rtstf.audio.pcm import Samples, as_float
from rtstf.errors import Error

# Only containers that hold their own audio, and no network: a playlist must not make rtstf open what it names.
_OPTIONS = {
    "format_whitelist": "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dsf,dts,dv,eac3,flac,flv,iff,loas,matroska,mlp,mov,mp3,"
    "mpc,mpc8,mpeg,mpegts,mxf,nistsphere,nut,ogg,oma,rm,shn,sox,tak,truehd,tta,voc,w64,wav,wv",
    "protocol_whitelist": "file",
}
_STATE_THEIR_LENGTH = ("mov", "matroska", "flac", "caf", "aiff", "wv")  # of the others, FFmpeg may only guess it
_START_AT_ZERO = ("flac", "ogg", "wv")
# FFmpeg moves Ogg's surround channels to WAV's order, and libsndfile leaves them as they are stored.
_OGG_ORDER = {len(order): list(map(int, order)) for order in ("021", "02134", "021453", "0215643", "02167453")}

JITTER_S = 0.05  # of timestamps in an unbroken stream; browsers stamp packets by the wall clock
LONGEST_GAP_S = 60  # past the stated length, a longer jump is a new clock and not lost audio
SHORTFALL_S = 0.25  # by which a whole stream may end before its stated length


class _Stretch(NamedTuple):
    silence: int  # frames that were lost before it
    frame: av.AudioFrame
    length: int


class _Survey(NamedTuple):
    frames: int
    lost: int
    first_loss: int | None


class MediaReader:
    """One audio stream. Asking for its length decodes it once, since no header says exactly."""

    def __init__(self, path: Path, container: InputContainer, stream: av.AudioStream, first: av.AudioFrame) -> None:
        self.rate, self.channels = first.sample_rate, first.layout.nb_channels
        self.origin_s = first.time or 0.0  # the timestamp of the file's frame 0
        self.remarks: list[str] = []
        self._path, self._index, self._layout = path, stream.index, first.layout
        self._breaks_off = False
        self._kind = container.format.name.partition(",")[0]
        self._stated_s = _stated_length(container, stream, self._kind)
        if self._kind in _START_AT_ZERO and 0 < self.origin_s < LONGEST_GAP_S:
            self.origin_s = 0.0
        surround = self._kind == "ogg" and first.layout.channels[0].name == "FL"
        self._order = _OGG_ORDER.get(self.channels) if surround else None

    @property
    def frames(self) -> int:
        return self._survey.frames

    @property
    def truncated(self) -> bool:
        shortfall_s = 0.001 if self._kind == "flac" else SHORTFALL_S
        return self.frames / self.rate < self._stated_s - shortfall_s or self._breaks_off

    @property
    def notes(self) -> list[str]:
        _, lost, first = self._survey
        if first is None:
            return self.remarks
        loss = f"{lost / self.rate:.2f} s of its audio are damaged or missing, first at {first / self.rate:.2f} s"
        return [*self.remarks, f"{loss}: silence stands in for them"]

    def pieces(self, size: int, start: int) -> Iterator[Samples]:
        position = 0
        for silence, frame, length in self._stretches():
            for at in range(max(position, start), position + silence, size):
                yield np.zeros((min(size, position + silence - at), self.channels), np.float32)
            position += silence
            if position + length > start:
                yield self._samples(frame)[max(start - position, 0) : length]
            position += length

    @cached_property
    def _survey(self) -> _Survey:
        frames, lost, first_loss = 0, 0, None
        for silence, _, length in self._stretches():
            if silence and (frames or self._kind in _START_AT_ZERO):  # elsewhere, one stream may begin after another
                lost, first_loss = lost + silence, frames if first_loss is None else first_loss
            frames += silence + length
        return _Survey(frames, lost, first_loss)

    def _stretches(self) -> Iterator[_Stretch]:
        rate, position, origin_s, last_lag = self.rate, 0, self.origin_s, 0
        jitter = 0 if self._kind == "flac" else JITTER_S * rate
        with _opened(self._path) as container:
            for frame, after_fault in self._conformed(container):
                time, silence, length = frame.time, 0, frame.samples
                lag = last_lag if time is None else round((time - origin_s) * rate) - position
                if abs(lag - last_lag) > LONGEST_GAP_S * rate and not 0 < lag < self._stated_s * rate - position:
                    origin_s, lag = origin_s + lag / rate, 0
                elif lag > 0 and (after_fault or not position or min(lag, lag - last_lag) > jitter):
                    silence, lag = lag, 0
                if self._kind == "mov" and frame.time_base and (time or 0) + length / rate > self._stated_s > 0:
                    length = min(length, round(frame.duration * frame.time_base * rate) or length)  # AAC's padding
                yield _Stretch(silence, frame, length)
                position, last_lag = position + silence + length, lag

    def _conformed(self, container: InputContainer) -> Iterator[tuple[av.AudioFrame, bool]]:
        """Broadcasts and joined files may change their rate or channels on the way: keep to those of the start."""
        resamplers: dict[object, av.AudioResampler] = {}
        try:
            for frame, after_fault in _decoded(container, self._index):
                if (frame.sample_rate, frame.layout.nb_channels) == (self.rate, self.channels):
                    yield frame, after_fault
                    continue
                form = frame.sample_rate, frame.layout.name, frame.format.name
                if form not in resamplers:
                    resamplers[form] = av.AudioResampler("flt", self._layout, self.rate)
                try:
                    yield from ((converted, after_fault) for converted in resamplers[form].resample(frame))
                except av.FFmpegError:  # a damaged frame, which claims a form that no audio has
                    del resamplers[form]
        except av.FFmpegError:
            self._breaks_off = True

    def _samples(self, frame: av.AudioFrame) -> Samples:
        array = frame.to_ndarray()
        samples = as_float(array.T if frame.format.is_planar else array.reshape(-1, self.channels))
        return samples[:, self._order] if self._order else samples


def media_readers(path: Path) -> list[MediaReader]:
    """Return a reader for each audio stream that has the first one's rate, all on one clock."""
    with _opened(path) as container:
        indices = [stream.index for stream in container.streams.audio]
    found = [reader for index in indices if (reader := _reader(path, index))]
    if not found:
        cause = "no audio that can be decoded" if indices else "no audio stream"
        raise Error(f"{path} holds {cause}: check that it was recorded with sound, and copied whole")
    readers = [reader for reader in found if reader.rate == found[0].rate]
    origin_s = min(reader.origin_s for reader in readers)
    for reader in readers:
        reader.origin_s = origin_s
    if len(readers) < len(indices):
        readers[0].remarks.append(
            f"of its {len(indices)} audio streams, only the {len(readers)} that can be decoded at {found[0].rate} Hz "
            "are used"
        )
    if len(readers) > 1 and any(reader.channels > 1 for reader in readers):  # mono streams are a camera's microphones
        widths = " + ".join(str(reader.channels) for reader in readers)
        readers[0].remarks.append(
            f"its audio streams stand side by side, as {widths} channels: "
            "unless all are microphones in one room, pick some with --channels"
        )
    return readers


def _reader(path: Path, index: int) -> MediaReader | None:
    with _opened(path) as container, suppress(av.FFmpegError):
        stream = next(stream for stream in container.streams.audio if stream.index == index)
        for frame, _ in _decoded(container, index):
            return MediaReader(path, container, stream, frame)
    return None


@contextmanager
def _opened(path: Path) -> Iterator[InputContainer]:
    with path.open("rb") as file:
        start = file.read(8)
    # Where damage hides the timestamps of a FLAC's first frames, FFmpeg would fill in wrong ones.
    options = _OPTIONS | ({"fflags": "nofillin"} if start[:4] == b"fLaC" else {})
    try:  # with its protocol spelled out, no name is taken for a URL
        container = av.open(f"file:{path.absolute()}", "r", container_options=options, metadata_errors="ignore")
    except av.FFmpegError as error:
        if start[4:] == b"ftyp":
            raise Error(f"{path} lacks its index, as an MP4 does until it is finished: copy it again") from error
        raise Error(f"{path} is not in an audio format that rtstf reads, or is damaged: save it as WAV") from error
    with container:
        yield container


def _decoded(container: InputContainer, index: int) -> Iterator[tuple[av.AudioFrame, bool]]:
    """Yield each frame of a stream, and whether a packet before it could not be decoded."""
    stream = next(stream for stream in container.streams.audio if stream.index == index)
    if stream.codec_context is None:  # FFmpeg has no decoder for it
        return
    for other in container.streams:
        if other.index != index:
            other.discard = av.stream.Discard.all
    decoder = _decoder(stream)
    after_fault = False
    for packet in container.demux(stream):
        try:
            for frame in decoder.decode(packet):
                yield frame, after_fault
                after_fault = False
        except av.FFmpegError:
            after_fault = True


def _decoder(stream: av.AudioStream) -> av.AudioCodecContext:
    default = stream.codec_context
    if default.name != "opus":
        default.options = {"err_detect": "crccheck+explode"}  # silence is better than a burst of noise
        return default
    # FFmpeg's own Opus decoder can shift one channel against another, by more than a small array is wide.
    decoder = av.CodecContext.create("libopus", "r")
    decoder.extradata, decoder.layout = default.extradata, default.layout
    decoder.options = {"request_sample_fmt": "flt", "pkt_timebase": str(stream.time_base)}
    return decoder


def _stated_length(container: InputContainer, stream: av.AudioStream, kind: str) -> float:
    """Return the seconds that a header claims for the stream, or 0."""
    if kind not in _STATE_THEIR_LENGTH and not (kind == "mp3" and stream.start_time):  # from its Xing tag
        return 0
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    if tag := re.fullmatch(r"(\d{1,4}):(\d\d):(\d\d\.\d+)", stream.metadata.get("DURATION", "")):  # Matroska's
        end_s = 3600 * int(tag[1]) + 60 * int(tag[2]) + float(tag[3])
    else:
        end_s = (container.duration or 0) / av.time_base if len(container.streams) == 1 else 0
    return end_s - (container.start_time or 0) / av.time_base
