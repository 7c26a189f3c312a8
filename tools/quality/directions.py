"""The error of the azimuths in the events, for talkers who sit and who walk.

The last azimuth given for a talker's output is held against the truth ten times a second, while that talker speaks.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from tools.markdown import print_table
from tools.quality.bench import Bench
from tools.quality.systems import Run
from tools.scenes.scene import Scene

SYSTEMS = ["live", "file"]
STEP_S = 0.1


def measure(bench: Bench) -> None:
    def rows() -> Iterator[list]:
        for name, scenes in bench.chosen("array2", "array3", "hall", "meeting", "noisy", "moving"):
            if scenes[0].room is None:
                continue
            for system in bench.systems:
                errors = defaultdict(list)
                for scene in scenes:
                    run = system.given(positions=scene.positions).run(scene)
                    for talker, outcome in enumerate(scene.outcomes(run.audio)):
                        kind = "walking" if scene.paths[talker].ndim > 1 else "still"
                        errors[kind].append(_errors(scene, talker, run, outcome.column))
                for kind, talkers in errors.items():
                    pooled = np.concatenate(talkers)
                    spread = np.percentile(pooled, [50, 90]) if len(pooled) else [None, None]
                    placed = f"{sum(len(each) > 0 for each in talkers)} of {len(talkers)}"
                    yield [f"{name}, {kind}", system.name, *spread, placed]

    header = ["Talkers", "System", "Median", "90th percentile", "Talkers placed"]
    print_table("Azimuth error, in degrees", header, rows())


def _errors(scene: Scene, talker: int, run: Run, column: int | None) -> list[float]:
    said = sorted((e.time, e.azimuth) for e in run.events if e.azimuth is not None and e.source - 1 == column)
    times = np.concatenate([np.arange(start, end, STEP_S) for start, end in scene.speech(talker)])
    latest = np.searchsorted([time for time, _ in said], times, side="right") - 1
    return [
        abs((said[index][1] - scene.azimuth(talker, time) + 180) % 360 - 180)
        for time, index in zip(times, latest, strict=True)
        if index >= 0
    ]
