"""What a saved profile gains in the first seconds, and what a stale one costs."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from tools.markdown import print_table
from tools.quality.arrival import unheard
from tools.quality.bench import Bench
from tools.quality.systems import Run
from tools.scenes.families import SECONDS
from tools.scenes.scene import WARM_UP_S, Scene, at_table

SYSTEMS = ["live"]
SETTLED_S = 10


def measure(bench: Bench) -> None:
    """A profile is learned on the first half of a scene, and used on the second."""
    whole = list(bench.scenes("warm start", partial(at_table, talkers=3, seconds=2 * SECONDS)))
    elsewhere = list(bench.scenes("another room", partial(at_table, talkers=3)))
    lessons = {
        "None": [None] * len(whole),
        "Of these seats": [scene.cut(0, SECONDS) for scene in whole],
        "Of another room": elsewhere,
    }
    scenes = [scene.cut(SECONDS, 2 * SECONDS) for scene in whole]

    def rows() -> Iterator[list]:
        for system in bench.systems:
            for name, earlier in lessons.items():
                profiles = [lesson and system.run(lesson).findings.profile() for lesson in earlier]
                runs = [system.run(scene, profile=profile) for scene, profile in zip(scenes, profiles, strict=True)]
                first, settled = np.mean(list(map(_gains, scenes, runs)), axis=0)
                wait = np.median(np.concatenate(list(map(unheard, scenes, runs))))
                yield [system.name, name, first, settled, f"{wait:.2f}"]

    header = ["System", "Profile", f"Gain in the first {WARM_UP_S} s, dB", f"From {SETTLED_S} s on, dB"]
    print_table("Three talkers at once", [*header, "Median speech before an output, s"], rows())


def _gains(scene: Scene, run: Run) -> tuple[float, float]:
    return scene.gain(run.audio, 0, WARM_UP_S), scene.gain(run.audio, SETTLED_S)
