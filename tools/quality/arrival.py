"""How much a new talker says before an output is theirs."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from tools.markdown import print_table
from tools.quality.bench import Bench
from tools.quality.systems import Run
from tools.scenes.families import SECONDS
from tools.scenes.scene import Scene, at_table

SYSTEMS = ["live", "live,low-latency", "live,light"]
PROMPT_S = 1.5
SCRIPTS = {
    "Each after the last": [[(0.5, 6)], [(6.3, 13)], [(13.3, SECONDS)]],
    "Each over the others": [[(0.5, SECONDS)], [(6, SECONDS)], [(12, SECONDS)]],
}


def measure(bench: Bench) -> None:
    def rows() -> Iterator[list]:
        for name, scenes in bench.each({name: partial(at_table, talkers=script) for name, script in SCRIPTS.items()}):
            for system in bench.systems:
                waits = np.concatenate([unheard(scene, system.run(scene)) for scene in scenes])
                prompt = f"{np.sum(waits <= PROMPT_S)} of {len(waits)}"
                yield [name, system.name, f"{np.median(waits):.2f}", f"{waits.max():.2f}", prompt]

    header = ["Three talkers start", "System", "Median", "Longest", f"Within {PROMPT_S} s"]
    print_table("Seconds of a new talker's speech before they have an output", header, rows())


def unheard(scene: Scene, run: Run) -> list[float]:
    """Return the seconds that each talker spoke before their output first sounded, or infinity if they got none."""
    waits = []
    for talker, outcome in enumerate(scene.outcomes(run.audio, start=0)):
        if outcome.column is None or outcome.gain <= 0:
            waits.append(np.inf)
        else:
            claimed = np.argmax(run.audio[:, outcome.column] != 0) / scene.rate + run.latency
            waits.append(sum(max(0.0, min(end, claimed) - start) for start, end in scene.speech(talker)))
    return waits
