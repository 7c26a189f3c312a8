"""Whether a talker who was silent for five minutes returns on the same output."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from tools.markdown import print_table
from tools.quality.bench import Bench
from tools.scenes.corpus import Corpus
from tools.scenes.families import Rng, conversation
from tools.scenes.scene import Scene, at_table

SYSTEMS = ["live", "file"]
MINUTES = 5
TALK_S = 15  # all three speak for this long, before the pause and after it


def measure(bench: Bench) -> None:
    minutes = bench.minutes or MINUTES

    def rows() -> Iterator[list]:
        for name, others in (("The others talk on", True), ("All are silent", False)):
            results = []
            for scene in bench.scenes(name, partial(paused, pause=60 * minutes, others_talk=others)):
                results.append([_before_and_after(scene, system.run(scene).audio) for system in bench.systems])
            for system, (same, before, after) in zip(bench.names, np.transpose(results, (1, 2, 0)), strict=True):
                yield [name, system, f"{same.sum():.0f} of {len(same)}", before.mean(), after.mean()]

    header = ["Meanwhile", "System", "Same output", "Gain before, dB", "Gain after, dB"]
    print_table(f"One of three talkers is silent for {minutes:g} minutes", header, rows())


def paused(corpus: Corpus, rng: Rng, pause: float, others_talk: bool) -> Scene:
    meanwhile = [[], *(conversation(rng, 2, pause, {}) if others_talk else [[], []])]
    seconds = pause + 2 * TALK_S
    script = [
        [(0, TALK_S), *((TALK_S + start, TALK_S + end) for start, end in turns), (seconds - TALK_S, seconds)]
        for turns in meanwhile
    ]
    return at_table(corpus, rng, script, seconds=seconds)


def _before_and_after(scene: Scene, outputs: np.ndarray) -> tuple[bool, float, float]:
    before = scene.outcomes(outputs, end=TALK_S)[0]
    after = scene.outcomes(outputs, start=scene.seconds - TALK_S)[0]
    return before.column is not None and before.column == after.column, before.gain, after.gain
