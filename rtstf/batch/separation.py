"""One whole recording through the engine, whether it comes from files or from an array."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from rtstf.audio.distinct import DistinctChannels
from rtstf.engine.blocks import Block
from rtstf.limits import check_stream
from rtstf.results.profile import Profile
from rtstf.results.report import Report, build_report
from rtstf.results.timeline import Timeline
from rtstf.settings.schema import Settings

if TYPE_CHECKING:
    from rtstf.separator import RecordingSeparator

Read = Callable[[], Iterable[Block]]  # starts again from the beginning each time


class Separation:
    """Checks a recording, and then separates it in `blocks`, which may be run once."""

    def __init__(self, read: Read, rate: int, channels: int, settings: Settings, profile: Profile | None = None):
        microphones = settings.microphones(channels)
        check_stream(rate, len(microphones))
        _refuse_mono(read, microphones)

        from rtstf.separator import RecordingSeparator  # only now: a refusal should not wait for numba

        self._engine = RecordingSeparator(rate, channels, settings, causal=settings.separate.causal, profile=profile)
        self._timeline = Timeline()
        self._rate = rate
        self._settings = settings
        self._read = read
        self.frames = 0  # separated so far

    @property
    def findings(self) -> "RecordingSeparator":
        return self._engine

    def blocks(self, progress: Callable[[float], None] | None = None) -> Iterator[Block]:
        """Yield `(frames, columns)`, aligned with the input. `progress` is given the frames of input dealt with."""
        for block in self._engine.run(self._read):
            if progress:
                progress(len(block))
            self._timeline.add(self.findings.events())
            self.frames += len(block)
            yield block
        self._timeline.add(self.findings.events())

    def report(self) -> Report:
        settings = self._settings.of_results()
        return build_report(self.findings, self._timeline, settings, rate=self._rate, frames=self.frames)


def _refuse_mono(read: Read, microphones: tuple[int, ...]) -> None:
    channels = DistinctChannels(len(microphones))
    for block in read():
        channels.feed(np.take(block, microphones, axis=1))
        if channels.certain:
            return
    channels.check()
