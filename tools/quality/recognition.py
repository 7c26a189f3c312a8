"""Word errors of Whisper base under the best matching of talkers (cpWER), and STOI.

The reference is Whisper's own transcript of each talker alone at the first microphone. Whole outputs are transcribed,
silences and all. The raw microphone counts as one stream.
"""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
from scipy.optimize import linear_sum_assignment

from tools.markdown import print_table
from tools.quality.bench import Bench
from tools.quality.systems import System
from tools.quality.whisper import words
from tools.scenes.scene import Scene

SYSTEMS = [
    *("live", "live,filter=linear", "live,max_reduction=12", "live,max_reduction=24", "live,asr"),
    *("file", "file,asr"),
]


def measure(bench: Bench) -> None:
    families = dict(bench.chosen("array2", "array3", "meeting"))

    def rows() -> Iterator[list]:
        for system in [None, *bench.systems]:
            results = [np.array([_judge(scene, system) for scene in scenes]) for scenes in families.values()]
            results.append(np.concatenate(results))
            rates = [100 * result[:, 0].sum() / result[:, 1].sum() for result in results]
            yield [system.name if system else "Raw microphone", *rates, f"{results[-1][:, 2].mean():.3f}"]

    print_table("cpWER in %, and mean STOI", ["System", *families, "All words", "STOI"], rows())


def word_errors(references: Sequence[list[str]], streams: Sequence[list[str]]) -> int:
    """Count edits under the best matching. Words of a talker or a stream that is left over are all errors."""
    from rapidfuzz.distance import Levenshtein

    size = max(len(references), len(streams))
    padded = [[*side, *[[]] * (size - len(side))] for side in (references, streams)]
    edits = np.reshape([Levenshtein.distance(*pair) for pair in product(*padded)], (size, size))
    return int(edits[linear_sum_assignment(edits)].sum())


def _judge(scene: Scene, system: System | None) -> tuple[int, int, float]:
    """Return the word errors, the reference's words, and the talkers' mean STOI."""
    from pystoi import stoi

    pairs = [(image[:, 0], scene.mix[:, 0]) for image in scene.images]
    streams = [scene.mix[:, 0]]
    if system:
        run = system.run(scene)
        streams = [stream for stream in run.audio.T if stream.any()]
        for talker, outcome in enumerate(scene.outcomes(run.audio)):
            if outcome.column is not None:
                channel = run.findings.talkers[outcome.column].channel - 1
                pairs[talker] = scene.images[talker, :, channel], run.audio[:, outcome.column]
    references = [words(image[:, 0], scene.rate) for image in scene.images]
    errors = word_errors(references, [words(stream, scene.rate) for stream in streams])
    return errors, sum(map(len, references)), np.mean([stoi(*pair, scene.rate) for pair in pairs])
