"""One recording, from one multichannel file or from one file a microphone."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from rtstf.audio.pcm import Samples
from rtstf.audio.reading import AudioFile, block_frames, side_by_side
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

    def blocks(self) -> Iterator[Samples]:
        size = block_frames(self.channels)
        return side_by_side([file.blocks(size) for file in self.files], [file.channels for file in self.files])

    def faults(self) -> Iterator[str]:
        """Say what was cut short or padded. This is complete once `blocks` has run to its end."""
        for file in self.files:
            yield from file.faults()
            if missing := self.frames - file.frames:
                yield (
                    f"{file.path} is {missing} frames ({missing / self.rate:.2f} s) shorter than the longest track: "
                    "its end was padded with silence"
                )
