"""One whole recording through the engine, whether it comes from files or from an array."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from rtstf.audio.distinct import DistinctChannels
from rtstf.audio.rotation import board_order
from rtstf.engine.blocks import Block
from rtstf.limits import check_stream
from rtstf.results.profile import Profile
from rtstf.results.report import Report, build_report, source_count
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
        self._timeline = Timeline(by_talker=not settings.cap)
        self._rate, self._channels, self._settings, self._read = rate, channels, settings.of_results(), read
        self._sounded = 0  # the last output that held any sound
        self.frames = 0  # separated so far

    @property
    def findings(self) -> "RecordingSeparator":
        return self._engine

    def input(self) -> Iterator[Block]:
        """Read the recording again, with its channels as the report numbers them."""
        return map(board_order(self._settings, self._rate, self._channels), self._read())

    def blocks(self, progress: Callable[[float], None] | None = None) -> Iterator[Block]:
        """Yield `(frames, outputs)`, aligned with the input, and of any width. `progress` is given their frames."""
        for block in self._engine.run(self._read):
            if progress:
                progress(len(block))
            self._timeline.add(self.findings.events())
            self.frames += len(block)
            self._sounded += int(np.flatnonzero(block[:, self._sounded :].any(axis=0)).max(initial=-1)) + 1
            yield block
        self._timeline.add(self.findings.events())

    def report(self) -> Report:
        """With a cap, a column that nobody holds may still have had words, and then it counts too."""
        settings, findings = self._settings, self.findings
        sources = max(source_count(findings, settings), self._sounded)
        report = build_report(findings, self._timeline, settings, rate=self._rate, frames=self.frames, sources=sources)
        return (
            report.with_residual(settings.microphones(self._channels)[0] + 1) if settings.separate.residual else report
        )


def _refuse_mono(read: Read, microphones: tuple[int, ...]) -> None:
    channels = DistinctChannels(len(microphones))
    for block in read():
        channels.feed(np.take(block, microphones, axis=1))
        if channels.certain:
            return
    channels.check()
