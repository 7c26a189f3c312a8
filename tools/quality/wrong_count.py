"""What happens when -n is too large or too small."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tools.markdown import print_table
from tools.quality.bench import Bench
from tools.quality.systems import System
from tools.scenes.scene import Scene, amplitude

SYSTEMS = ["live", "file"]
SPARE = 2  # outputs too many
QUIETER_DB = -6  # the talker who should be left out


def measure(bench: Bench) -> None:
    def too_large() -> Iterator[list]:
        for name, scenes in bench.chosen("array2", "array3", "meeting"):
            for system in bench.systems:
                right, wrong, spare = np.transpose([_with_spares(scene, system) for scene in scenes])
                loudest = 10 * np.log10(spare.max()) if spare.any() else None
                yield [name, system.name, right.mean(), wrong.mean(), f"{np.sum(spare == 0)} of {len(spare)}", loudest]

    def too_small() -> Iterator[list]:
        for name, scenes in bench.chosen("array2", "array3"):
            for system in bench.systems:
                yield [name, system.name, *np.mean([_one_short(scene, system) for scene in scenes], axis=0)]

    header = ["Scenes", "System", "Gain with the right -n"]
    spares = [f"With {SPARE} more", "Spares all silent", "Loudest spare against the mixture"]
    print_table("-n too large, in dB", header + spares, too_large())
    title = f"-n too small: the louder talkers beside one who is turned down {-QUIETER_DB} dB, in dB"
    print_table(title, [*header, "With 1 fewer"], too_small())


def _with_spares(scene: Scene, system: System) -> tuple[float, float, float]:
    """Return the gain with the right count and with spares, and the loudest spare's share of the mixture's power."""
    outputs = system.given(sources=scene.talkers + SPARE).run(scene).audio
    taken = [outcome.column for outcome in scene.outcomes(outputs) if outcome.column is not None]
    spare = np.delete(outputs, taken, axis=1).var(axis=0).max() / scene.mix.var()
    return system.given(sources=scene.talkers).gain(scene), scene.gain(outputs), spare


def _one_short(scene: Scene, system: System) -> list[float]:
    quietest, *louder = np.argsort(scene.images.std(axis=(1, 2)))
    rest = scene.noise + scene.images[quietest] * amplitude(QUIETER_DB)
    scored = replace(scene, images=scene.images[louder], noise=rest)
    return [system.given(sources=count).gain(scored) for count in (scene.talkers, scene.talkers - 1)]
