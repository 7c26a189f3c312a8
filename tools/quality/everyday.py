"""Lifelike scenes with default settings: the gain, the speech that is lost or misplaced, and the count.

A quarter second of a talker's speech is held by an output that has over half of its amplitude. It is lost if the
outputs together do not hold it, and misplaced if they do but the talker's own does not.
"""

from collections.abc import Iterator

import numpy as np

from tools.markdown import print_table
from tools.quality.bench import Bench
from tools.quality.systems import System
from tools.scenes import lifelike
from tools.scenes.families import draw
from tools.scenes.scene import Scene

SYSTEMS = ["live", "file"]
FRAME_S, SPEAKING_DB, HELD = 0.25, -15, 0.5
WORDS, ALONE_MINUTES = 20, 10


def whereabouts(scene: Scene, outputs: np.ndarray) -> tuple[float, float]:
    """The shares of the speech that are lost and misplaced."""
    size = round(FRAME_S * scene.rate)
    count = len(outputs) // size
    given, lost, misplaced = outputs[: count * size].reshape(count, size, -1), [], []
    for image, outcome in zip(scene.images, scene.outcomes(outputs, start=0), strict=True):
        said = image[: count * size].reshape(count, size, -1)
        energy = np.square(said).sum(1)
        speaking = energy.mean(1) > np.percentile(energy.mean(1), 99) * 10 ** (SPEAKING_DB / 10)
        held = (said[speaking].mT @ given[speaking] / energy[speaking, :, None]).max(1).clip(0)
        lost += list(held.sum(1) <= HELD)
        misplaced += list((held.sum(1) > HELD) & (outcome.column is None or held[:, outcome.column] <= HELD))
    return float(np.mean(lost)), float(np.mean(misplaced))


def word_is_kept(scene: Scene, system: System) -> bool:
    said = scene.images[0]
    return bool((system.run(scene).audio.sum(1) @ said / np.square(said).sum(0)).max() > HELD)


def measure(bench: Bench) -> None:
    def rows() -> Iterator[list]:
        for name, scenes in bench.chosen("twelve", "office", "kitchen"):
            for system in bench.systems:
                runs = [(scene, system.run(scene)) for scene in scenes]
                gain = np.mean([scene.gain(run.audio) for scene, run in runs])
                shares = 100 * np.mean([whereabouts(scene, run.audio) for scene, run in runs], axis=0)
                counts = ", ".join(str(len(run.findings.found)) for _, run in runs)
                yield [name, system.name, gain, *shares, f"{counts} of {scenes[0].talkers}"]

    print_table("Lifelike scenes", ["Scenes", "System", "Gain, dB", "Lost, %", "Misplaced, %", "Found"], rows())
    words = [draw(lifelike.word, bench.corpus, "word", WORDS * bench.seeds[0] + n) for n in range(WORDS)]
    kept = [f"{sum(word_is_kept(scene, system) for scene in words)} of {WORDS}" for system in bench.systems]
    minutes, found = round(bench.minutes or ALONE_MINUTES), np.zeros(len(bench.systems), int)
    for minute in range(minutes):
        scene = draw(lifelike.nobody, bench.corpus, "nobody", minutes * bench.seeds[0] + minute)
        found += [len(system.run(scene).findings.found) for system in bench.systems]
    cases = ["A 0.7 s word, 5 dB over a fan, is kept", *kept], [f"Talkers in {minutes} min of noise and music", *found]
    print_table("Words and noises", ["Case", *bench.names], cases)
