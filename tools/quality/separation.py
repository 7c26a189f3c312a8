"""SI-SDR gained in each family of scenes, told the number of talkers and counting them."""

from collections.abc import Iterable, Iterator

import numpy as np

from tools.markdown import print_table
from tools.quality.bench import Bench
from tools.quality.systems import System
from tools.scenes.families import FAMILIES
from tools.scenes.scene import Scene

TITLE = "SI-SDR gained over each talker's best microphone, in dB"
SYSTEMS = [name + told for told in (",told", "") for name in ("live", "file", "live,low-latency", "live,light")]


def measure(bench: Bench) -> None:
    counted: dict[str, list[bool]] = {system.name: [] for system in bench.systems if not system.told}

    def gain(system: System, scene: Scene) -> float:
        run = system.run(scene)
        if not system.told:
            counted[system.name].append(len(run.findings.found) == scene.talkers)
        return scene.gain(run.audio)

    rows = (
        [name, *(np.mean([gain(system, scene) for scene in scenes]) for system in bench.systems)]
        for name, scenes in bench.chosen(*FAMILIES)
    )
    print_table(TITLE, ["Scenes", *bench.names], with_mean(rows))
    if counted:
        counts = ([name, f"{sum(right)} of {len(right)}"] for name, right in counted.items())
        print_table("Those scenes' talkers, counted", ["System", "Right"], counts)


def with_mean(rows: Iterable[list]) -> Iterator[list]:
    """Pass on rows of a name and numbers, then add each column's mean. A column with a gap has none."""
    numbers = []
    for row in rows:
        numbers.append(row[1:])
        yield row
    if numbers:
        yield ["**Mean**", *np.mean(numbers, axis=0)]
