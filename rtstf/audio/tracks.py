"""One recording, from one multichannel file or from one file a microphone."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, zip_longest
from pathlib import Path

import numpy as np

from rtstf.audio.reading import AudioFile, block_frames
from rtstf.engine.blocks import Block
from rtstf.errors import Error


class Tracks:
    """Files side by side: their channels in the order given, and the shorter ones padded with silence."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.files = [AudioFile(path) for path in paths]
        first = self.files[0]
        for file in self.files:
            if file.rate != first.rate:
                raise Error(
                    f"the rates differ, {first.rate} Hz in {first.path} and {file.rate} Hz in {file.path}: "
                    "resample the tracks to one rate"
                )
        self.rate = first.rate
        self.channels = sum(file.channels for file in self.files)

    @property
    def frames(self) -> int:
        return max(file.frames for file in self.files)

    def blocks(self) -> Iterator[Block]:
        size = block_frames(self.channels)
        if len(self.files) == 1:
            yield from self.files[0].blocks(size)
            return
        starts = list(accumulate((file.channels for file in self.files[:-1]), initial=0))
        for parts in zip_longest(*(file.blocks(size) for file in self.files)):
            present = [(start, part) for start, part in zip(starts, parts, strict=True) if part is not None]
            block = np.zeros((max(len(part) for _, part in present), self.channels), np.float32)
            for start, part in present:
                block[: len(part), start : start + part.shape[1]] = part
            yield block

    def faults(self) -> Iterator[str]:
        """Say what was cut short or padded. This is complete once `blocks` has run to its end."""
        for file in self.files:
            if file.truncated:
                yield f"{file.path} is truncated: it was separated as far as it goes, {file.frames / self.rate:.2f} s"
            if missing := self.frames - file.frames:
                yield (
                    f"{file.path} is {missing} frames ({missing / self.rate:.2f} s) shorter than the longest track: "
                    "its end was padded with silence"
                )
