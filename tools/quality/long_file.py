"""SI-SDR gained in the first and the last minute of a ten-minute scene."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from tools.markdown import print_table
from tools.quality.bench import Bench
from tools.scenes.corpus import Corpus
from tools.scenes.families import Rng, conversation
from tools.scenes.scene import Scene, at_table

SYSTEMS = ["live", "file"]
MINUTES = 10


def measure(bench: Bench) -> None:
    minutes = bench.minutes or MINUTES
    seconds = 60 * minutes

    def in_turns(corpus: Corpus, rng: Rng) -> Scene:
        return at_table(corpus, rng, conversation(rng, 3, seconds, {}), seconds=seconds)

    def rows() -> Iterator[list]:
        for name, family in (("At once", partial(at_table, talkers=3, seconds=seconds)), ("In turns", in_turns)):
            gains = [
                [_ends(scene, system.run(scene).audio) for system in bench.systems]
                for scene in bench.scenes(name, family)
            ]
            for system, ends in zip(bench.names, np.mean(gains, axis=0), strict=True):
                yield [name, system, *ends]

    header = ["Three talkers", "System", "First minute", "Last minute"]
    print_table(f"SI-SDR gained in a scene of {minutes:g} minutes, in dB", header, rows())


def _ends(scene: Scene, outputs: np.ndarray) -> tuple[float, float]:
    return scene.gain(outputs, end=60), scene.gain(outputs, start=max(0, scene.seconds - 60))
