"""Whole recordings through either engine."""

from collections.abc import Iterable, Iterator

from rtstf.engine.blocks import Block, as_block
from rtstf.engine.findings import Findings
from rtstf.engine.refiner import Refiner
from rtstf.engine.separator import ProfileSource, Separator, load_profile
from rtstf.settings.schema import Settings


class RecordingSeparator:
    """`causal` gives what a `Separator` gives. Otherwise each stretch is heard several times."""

    def __init__(
        self, rate: int, channels: int, settings: Settings, *, causal: bool = False, profile: ProfileSource = None
    ) -> None:
        self._engine: Separator | Refiner
        if causal:
            self._engine = Separator(rate, channels, preset=settings, profile=profile)
        else:
            self._engine = Refiner(rate, settings.microphones(channels), settings, load_profile(profile, settings))

    @property
    def findings(self) -> Findings:
        return self._engine

    def run(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """Yield `(frames, columns)`, aligned with the blocks, and exactly as long."""
        return self._engine.voices(map(as_block, blocks))
