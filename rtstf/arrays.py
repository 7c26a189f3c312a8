"""Callers' arrays, checked and made into blocks."""

from collections import deque
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rtstf.engine.blocks import Block
from rtstf.errors import Error


def as_array(audio: ArrayLike) -> NDArray[Any]:
    """Return `(frames, channels)` real numbers, without copying an array."""
    try:
        samples = np.asarray(audio)
    except (ValueError, TypeError) as error:
        raise Error("audio is not an array: give (frames, channels), with channels of one length") from error
    if samples.dtype.kind not in "fiu":
        raise Error(f"audio holds {samples.dtype.name}, not real numbers: give an array, as soundfile.read returns it")
    if samples.ndim == 1:
        raise Error("two different microphones are needed, and this is mono: give (frames, channels)")
    if samples.ndim != 2 or not samples.shape[1]:
        raise Error(f"audio has the shape {samples.shape}: give (frames, channels)")
    return samples


def as_block(samples: NDArray[Any]) -> Block:
    """Convert to float32, scaling integers as soundfile does.

    No audio has 64 bits: that is the type that lists and sums of smaller samples get, so those keep their values.
    """
    if samples.dtype == np.float32 and samples.flags.c_contiguous and samples.flags.aligned:
        return samples
    if samples.dtype.kind != "f" and samples.itemsize == 8:
        if samples.size and max(-int(samples.min()), int(samples.max())) > 2**32:
            raise Error("audio holds 64-bit integers beyond 32 bits: convert it to floats, with full scale at 1")
    elif samples.dtype.kind != "f":
        half = 2.0 ** (8 * samples.itemsize - 1)
        samples = (samples - (half if samples.dtype.kind == "u" else 0.0)) / half
    with np.errstate(over="ignore"):
        return np.array(samples, np.float32, order="C")


def joined(blocks: Iterable[Block], width: int = 0) -> Block:
    """Put blocks end to end, at least `width` wide, with silence in the columns that the narrower ones lack."""
    left, done = deque(blocks), 0
    audio = np.zeros((sum(map(len, left)), max([width, *(block.shape[1] for block in left)])), np.float32)
    while left:
        block = left.popleft()  # so that a long recording is never in memory twice
        audio[done : done + len(block), : block.shape[1]], done = block, done + len(block)
    return audio


def whole(name: str, number: Any) -> int:
    if isinstance(number, int | float | np.integer | np.floating) and float(number).is_integer():
        return int(number)
    raise Error(f"the {name} is {number!r}: give a whole number")
