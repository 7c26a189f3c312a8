"""One mono float WAV for each source, however late it is first heard."""

from contextlib import ExitStack
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from rtstf.audio.files import AudioWriter
from rtstf.results.names import source_name


class SourceFiles:
    """Writes `source_1.wav`, `source_2.wav`, … in `folder`, all of one length. Every failure is an `Error`.

    `frames` is the length to expect, where it is known. A `live` recording's files are private, open whenever the
    run is killed, and are named for their `part`.
    """

    def __init__(self, folder: Path, rate: int, *, frames: int | None = None, live: bool = False, part: int = 1):
        self.frames = 0
        self._folder, self._rate, self._expected, self._live, self._part = folder, rate, frames, live, part
        self._writers: list[AudioWriter] = []

    @property
    def paths(self) -> list[Path]:
        return [writer.path for writer in self._writers]

    def extend(self, count: int) -> None:
        """Give the first `count` sources a file, silent until now."""
        for source in range(len(self._writers) + 1, count + 1):
            path = self._folder / source_name(source, part=self._part)
            writer = AudioWriter(path, self._rate, frames=self._expected, keep_current=self._live, private=self._live)
            self._writers.append(writer)
            writer.pad_to(self.frames)

    def write(self, block: NDArray[np.float32]) -> None:
        """Append `(frames, columns)`, of any width. A source gets its file at its first sound, if it has none yet."""
        columns = list(block.T)
        for source in range(len(columns), len(self._writers), -1):
            if columns[source - 1].any():
                self.extend(source)
                break
        for index, writer in enumerate(self._writers):
            if index < len(columns):
                writer.write(columns[index])
            else:
                writer.pad_to(self.frames + len(block))
        self.frames += len(block)

    def truncate(self, frames: int) -> None:
        """Cut off what a failed write left, so that the files have one length."""
        self.frames = frames
        for writer in self._writers:
            writer.truncate(frames)

    def close(self) -> None:
        """Finish every file, even if one fails. Closing twice is harmless."""
        with ExitStack() as stack:
            for writer in self._writers:
                stack.enter_context(writer)
