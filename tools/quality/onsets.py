"""How much is kept of a single short word, and of the first syllable after a pause."""

from collections.abc import Iterator

import numpy as np
from scipy.signal.windows import tukey

from tools.markdown import print_table
from tools.quality.bench import Bench
from tools.quality.systems import System
from tools.scenes.corpus import Corpus
from tools.scenes.families import RATE, SECONDS, Rng
from tools.scenes.room import Room, around, circle, seats
from tools.scenes.scene import Scene, perform

SYSTEMS = ["live", "file"]
WORD_S = 0.3
SCRIPT = [[(0, 5), (17 + WORD_S, SECONDS)], [(4, 9), (11, 16)]]
# When the first talker says a word: alone, over the other, and as the start of their last turn.
WORDS = {"A word in silence": 10, "A word over another talker": 13, "The first syllable after a pause": 17}


def measure(bench: Bench) -> None:
    scenes = list(bench.scenes("onsets", interjections))
    results = np.array([[_kept(scene, system) for scene in scenes] for system in bench.systems])

    def rows() -> Iterator[list]:
        for word, name in enumerate(WORDS):
            for system, (levels, marked) in zip(bench.names, results[:, :, word].transpose(0, 2, 1), strict=True):
                yield [name, system, np.median(levels), levels.min(), f"{marked.sum():.0f} of {len(marked)}"]

    header = [f"{WORD_S} s of speech", "System", "Median", "Worst", "Marked as speech"]
    print_table("Level on the talker's output against that at the microphone, in dB", header, rows())


def interjections(corpus: Corpus, rng: Rng) -> Scene:
    """The word is the loudest stretch of the talker's first turn."""
    voices = corpus.voices(rng, SCRIPT, SECONDS, RATE)
    size = round(WORD_S * RATE)
    pieces = voices[0, : size * 16].reshape(-1, size)
    word = pieces[pieces.std(axis=1).argmax()] * tukey(size, 0.2)
    for time in WORDS.values():
        voices[0, time * RATE :][:size] = word
    return perform(rng, Room.draw(rng, circle(4), RATE), voices, seats(rng, around(rng, 2)))


def _kept(scene: Scene, system: System) -> list[tuple[float, bool]]:
    """Return each word's level in dB, and whether a segment holds its middle."""
    run = system.run(scene)
    column = scene.outcomes(run.audio)[0].column
    if column is None:
        return [(-np.inf, False)] * len(WORDS)
    segments = run.segments(column, scene.seconds)
    results = []
    for time in WORDS.values():
        span = slice(time * RATE, round((time + WORD_S) * RATE))
        said = scene.images[0, span, run.findings.talkers[column].channel - 1]
        with np.errstate(divide="ignore"):
            level = 20 * np.log10(abs(run.audio[span, column] @ said) / (said @ said))
        results.append((level, any(start < time + WORD_S / 2 < end for start, end in segments)))
    return results
