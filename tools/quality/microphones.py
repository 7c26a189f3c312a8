"""SI-SDR gained with 4, 8, 16 and 32 microphones, in the same rooms."""

from functools import partial

import numpy as np

from tools.markdown import print_table
from tools.quality.bench import Bench
from tools.scenes.room import circle
from tools.scenes.scene import at_table

SYSTEMS = ["live,told", "file,told", "live", "file"]
COUNTS = (4, 8, 16, 32)
DIAMETER = 0.1  # m


def measure(bench: Bench) -> None:
    most = max(COUNTS)
    scenes = list(bench.scenes("microphones", partial(at_table, talkers=3, microphones=circle(most, DIAMETER))))

    def row(count: int) -> list:
        arrays = [scene.pick(range(0, most, most // count)) for scene in scenes]
        return [count, *(np.mean([system.gain(scene) for scene in arrays]) for system in bench.systems)]

    title = f"SI-SDR gained by three talkers round a circle {DIAMETER * 100:g} cm across, in dB"
    print_table(title, ["Microphones", *bench.names], map(row, COUNTS))
