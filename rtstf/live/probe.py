"""`rtstf devices --test`: which of a device's channels work, and which preset fits it."""

import math
import shlex
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtstf.audio.pcm import as_float
from rtstf.errors import Error, UsageError
from rtstf.limits import MAX_CHANNELS, MIN_CHANNELS
from rtstf.live.inputs import LiveInput, open_input
from rtstf.live.status import Status
from rtstf.separator import Separator
from rtstf.settings import resolve
from rtstf.text import counted

DEFAULT_S, LONGEST_S = 4.0, 30.0
CLIPPING = 0.999  # of full scale


class Board(NamedTuple):
    preset: str
    channels: int
    names: tuple[str, ...]  # in lower case: what drivers put in the device's name


BOARDS = (
    Board("respeaker-xvf3800", 6, ("xvf3800",)),
    Board("respeaker-usb", 6, ("respeaker", "arrayuac10")),
    Board("respeaker-4mic", 4, ("seeed-4mic", "seeed4mic")),
    Board("respeaker-6mic", 8, ("seeed-8mic", "seeed8mic")),
    Board("uma-8", 8, ("micarray", "uma-8", "uma8")),
    Board("ps3-eye", 4, ("camera-b4.09.24", "camera-b3.04.06", "playstation eye")),
    Board("kinect-360", 4, ("kinect",)),
)


def probe(query: str, seconds: float | None, rate: int | None, channels: int | None) -> Iterator[str]:
    """Yield the lines of the verdict, the first before listening. A device that cannot be separated is an error."""
    seconds = DEFAULT_S if seconds is None else seconds
    if not 1 <= seconds <= LONGEST_S:
        raise UsageError(f"a test of {seconds:g} s is outside 1 to {LONGEST_S:g} s: change --duration")
    settings = resolve(live={"input": query, "rate": rate, "input_channels": channels})
    with closing(open_input(settings, Status())) as source:
        if not MIN_CHANNELS <= source.channels <= MAX_CHANNELS:
            raise Error(
                f"'{source.name}' has {counted(source.channels, 'channel')}, and {MIN_CHANNELS} to {MAX_CHANNELS} "
                "different microphones are needed: choose another device, or set --input-channels"
            )
        yield f"Listening to '{source.name}' at {source.rate} Hz for {seconds:g} s: speak now"
        audio = _record(source, round(seconds * source.rate))
    separator = Separator(source.rate, source.channels)
    separator.process(audio)
    ignored = separator.ignored_channels
    working = []
    for channel, samples in enumerate(audio.T, 1):
        reason = ignored.get(channel) if np.ptp(samples) else "silent"
        if reason is None:
            working.append(channel)
        yield f"channel {channel:2}  {_state(samples, reason)}"
    if len(working) < MIN_CHANNELS:
        raise Error(
            f"two different microphones are needed, and '{source.name}' has {len(working)} that work: "
            "check the mute switch, the mixer's levels and the firmware"
        )
    yield from advise(source.name, source.channels, working, query)


def advise(name: str, channels: int, working: list[int], query: str) -> Iterator[str]:
    command = ["rtstf", "live", "--input", query]
    board = next((board for board in BOARDS if any(part in name.lower() for part in board.names)), None)
    if board and board.channels == channels:
        yield f"The preset {board.preset} fits, by the device's name and its {channels} channels"
        command += ["--preset", board.preset]
    else:
        alike = [b.preset for b in BOARDS if b.channels == channels and _microphones(b) <= set(working)]
        yield "The default preset fits; an array's preset would add directions"
        if board:
            yield f"The name suggests {board.preset}, which needs {board.channels} channels: check the firmware"
        elif alike:
            yield f"These arrays have the same channels: {', '.join(alike)}"
        if len(working) < channels:
            command += ["--channels", ",".join(map(str, working))]
    yield f"Run: {shlex.join(command)}"


def _microphones(board: Board) -> set[int]:
    return set(resolve(board.preset).channels or ())


def _record(source: LiveInput, frames: int) -> NDArray[np.float32]:
    blocks, missing = [], frames
    for captured in source.blocks():
        blocks.append(as_float(captured.audio))
        if (missing := missing - len(captured.audio)) <= 0:
            break
    audio = np.nan_to_num(np.concatenate(blocks)[:frames], posinf=0, neginf=0)
    if not len(audio):
        raise Error(f"{source.name} holds no audio: check the program that writes it")
    return audio


def _state(samples: NDArray[np.float32], ignored: str | None) -> str:
    if ignored == "silent":
        return "dead"
    state = "noise, unrelated to the others" if ignored == "unrelated" else ignored or "live"
    clips = ", and clips: lower the gain" if np.abs(samples).max() >= CLIPPING else ""
    return f"{state}, {20 * math.log10(samples.std(dtype=np.float64)):.0f} dBFS{clips}"
