"""How well some weights do on examples, through the engine's own kernel."""

from collections.abc import Iterator

import numpy as np
from scipy.special import xlogy

from rtstf.engine.speech.features import INPUTS, STEP_S
from rtstf.engine.speech.network import OUTPUTS, Layers, Network, Weights, infer
from tools.markdown import print_table
from tools.train.examples import INPUT_SCALE, Examples

SURE = 0.9  # a target counts as true over this, and as false under 1 less this
PAUSE, WORD = 10, 6  # steps of silence before an onset, and of speech after it
PATIENCE = 22  # steps, after which a word has been missed
SPEECH_LEVELS, PERSON_LEVELS = (0.3, 0.5, 0.7), (0.5, 0.8, 0.9, 0.95, 0.98)
LANES = 32


def predict(weights: Weights, examples: Examples) -> np.ndarray:
    """Return `(steps, OUTPUTS)`."""
    network, found = Network(Layers(weights), LANES), np.zeros(examples.targets.shape, np.float32)
    inputs, starts = np.zeros((LANES, INPUTS), np.float32), np.cumsum(examples.lengths) - examples.lengths
    for lives in np.array_split(np.argsort(-examples.lengths), len(starts) // LANES + 1):
        network.state[:] = 0
        for step in range(examples.lengths[lives[0]]):
            rows = starts[lives[examples.lengths[lives] > step]] + step
            inputs[: len(rows)] = examples.inputs[rows] / INPUT_SCALE
            infer(network, inputs, len(rows))
            found[rows] = network.outputs[: len(rows)]
    return found


def report(title: str, weights: Weights, examples: Examples) -> None:
    found, truth = predict(weights, examples), examples.targets.astype(np.float32)
    life = examples.life
    nobody = (np.bincount(life, (truth > 0.05).any(1)) == 0)[life]  # classes that never hold anyone's sound
    likely = found.clip(1e-6, 1 - 1e-6)
    loss = -(xlogy(truth, likely) + xlogy(1 - truth, 1 - likely)).mean(0)
    print(
        f"{title}: cross-entropy "
        + ", ".join(f"{each:.4f} ({name})" for name, each in zip(OUTPUTS, loss, strict=True)),
        end="; ",
    )
    print(f"{len(life) * STEP_S / 3600:.1f} hours of classes, {nobody.sum() * STEP_S / 3600:.1f} with nobody's sound")
    header = ["Over", "Steps missed, %", "False steps, %", "Runs an hour on nobody", "Words missed, %"]
    header += ["Median delay, ms", "Delay of 9 in 10, ms"]
    for n, (name, levels) in enumerate((("speech", SPEECH_LEVELS), ("person", PERSON_LEVELS))):
        print_table(f"`{name}`", header, _rows(found[:, n], truth[:, n], life, nobody, levels))
    edges = np.array([0, 0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98, 1.001])
    means = [
        np.histogram(p, edges, weights=t)[0] / np.histogram(p, edges)[0].clip(1)
        for p, t in zip(found.T, truth.T, strict=False)
    ]
    rows = [[name, *(f"{mean:.3f}" for mean in each)] for name, each in zip(OUTPUTS, means, strict=True)]
    print_table("How often it is true, by the probability given", ["From", *map(str, edges[:-1])], rows)


def _rows(found: np.ndarray, truth: np.ndarray, life: np.ndarray, nobody: np.ndarray, levels: tuple) -> Iterator[list]:
    onsets, last = onsets_of(truth, life), len(life) - 1
    after = np.minimum(onsets[:, None] + np.arange(PATIENCE), last)
    for level in levels:
        over = found > level
        runs = (np.diff(over.astype(int), prepend=0) > 0) & nobody
        heard = over[after] & (life[after] == life[onsets, None])
        delays = heard.argmax(1)[heard.any(1)] * STEP_S * 1000
        rates = 1 - over[truth > SURE].mean(), over[truth < 1 - SURE].mean()
        yield [
            str(level),
            *(100 * rate for rate in rates),
            runs.sum() / (max(1, nobody.sum()) * STEP_S / 3600),
            100 * (1 - heard.any(1).mean()),
            *(np.percentile(delays, (50, 90)) if len(delays) else (np.inf, np.inf)),
        ]


def onsets_of(truth: np.ndarray, life: np.ndarray) -> np.ndarray:
    """The steps at which the truth rises, after a pause or at a birth, and stays."""
    true, steps = truth > 0.5, np.arange(PAUSE, len(truth) - WORD)
    steps = steps[true[steps] & (life[steps + WORD] == life[steps])]
    before, after = steps[:, None] - 1 - np.arange(PAUSE), steps[:, None] + np.arange(WORD)
    return steps[true[after].all(1) & ~(true[before] & (life[before] == life[steps, None])).any(1)]
