"""From a scene to examples: what the network hears of each class, for as long as it lives, and what it should say."""

from copy import deepcopy
from itertools import count
from typing import NamedTuple

import numpy as np

from rtstf.engine.simd.options import WIDTH
from rtstf.engine.speech.features import LIMIT, POINTS, STEP_S, Features, describe, frames_a_step
from tools.scenes.anything import pick
from tools.scenes.effects import Rng
from tools.scenes.scene import Scene
from tools.train.hook import Demixed, demixed, regroup
from tools.train.targets import Heard, targets

INPUT_SCALE = 127 / LIMIT  # inputs are kept as bytes
WAKE_S = 18  # a class is made to start afresh about this often, as when it wakes from a long silence
FORGETFUL = 0.7  # the share of scenes that are also heard by `Forgetful`
FRAMINGS = {  # a preset and the engine's keys, and how often
    ("default", ()): 55,
    ("light", ()): 15,
    ("instantaneous", ()): 3,
    ("low-latency", ()): 3,
    ("default", (("window_ms", 96), ("latency_ms", 32), ("hop_ms", 16), ("rounds", 1))): 4,
    ("default", (("window_ms", 64),)): 6,
    ("default", (("window_ms", 64), ("latency_ms", 40), ("hop_ms", 20), ("band_hz", 3000))): 2,
    ("default", (("window_ms", 192), ("latency_ms", 96), ("hop_ms", 48))): 2,
    ("default", (("window_ms", 256),)): 3,
    ("default", (("window_ms", 256), ("latency_ms", 128))): 2,
    ("default", (("rounds", 0), ("echo_ms", 0))): 5,
}


class Examples(NamedTuple):
    """The lives of classes, end to end."""

    inputs: np.ndarray  # (steps, INPUTS) int8
    targets: np.ndarray  # (steps, TARGETS) float16
    lengths: np.ndarray  # of each life

    @property
    def life(self) -> np.ndarray:
        """The life to which each step belongs."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    @classmethod
    def joined(cls, parts: list["Examples"]) -> "Examples":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def any_options(rng: Rng, scene: Scene) -> dict:
    """Settings for the engine. With few outputs, talkers fall into the background; with too many, noises get some."""
    preset, engine = pick(rng, FRAMINGS)
    counts = [{"max_sources": 8}, {"max_sources": int(rng.integers(1, 4))}, {"sources": min(8, scene.talkers + 2)}]
    linear = {"filter": "linear"} if rng.random() < 0.04 else {}
    return {"preset": preset, "engine": dict(engine), **counts[pick(rng, {0: 55, 1: 20, 2: 25})], **linear}


def examples_of(scene: Scene, rng: Rng, **options: object) -> Examples:
    listeners = [Listener(rng), *[Forgetful(rng, rng.choice([0, 0.5]))] * (rng.random() < FORGETFUL)]
    for hops, now in enumerate(demixed(scene.mix, scene.rate, **options), 1):
        if hops % frames_a_step(now.framing) == 0:
            for listener in listeners:
                listener.hear(now, hops * now.framing.hop)
    return Examples.joined([listener.examples(scene) for listener in listeners])


class Listener:
    """Describes the classes step by step, as the detector does. Given `rng`, it wakes them at random."""

    def __init__(self, rng: Rng | None = None) -> None:
        self._rng, self._frame, self._births = rng, None, count()
        self._rows: dict[int | None, tuple[int, int]] = {}  # each class's row and life, by its key
        self._ends: list[int] = []
        self._steps: list[tuple] = []

    def hear(self, now: Demixed, end: int) -> None:
        """Take in the frame that ends at sample `end`."""
        frame, keys = now.frame, (None, *now.keys)
        if frame is not self._frame:
            self._frame, self._framing, self._features, self._rows = (
                frame,
                now.framing,
                Features(frame, now.framing),
                {},
            )
        features, rows = self._features, self._rows
        if self._rng and self._rng.random() < len(rows) * STEP_S / WAKE_S:
            del rows[list(rows)[self._rng.integers(len(rows))]]
        before = {key: k for key, (k, _) in rows.items()}
        if before != {key: k for k, key in enumerate(keys)}:
            regroup(features.by_class(), before, keys)
            self._rows = {key: (k, rows[key][1] if key in rows else next(self._births)) for k, key in enumerate(keys)}
        if describe(features, frame):
            slots = frame.reference[: len(keys)]
            spectra = features.spectra[: len(keys)] * (2 ** (features.level / 2) / frame.trims[slots, None])
            places = [(len(self._ends), k, life, now.microphones[slots[k]]) for k, life in self._rows.values()]
            self._steps.append((features.inputs[: len(keys)].copy(), spectra, places))
            self._ends.append(end)

    def examples(self, scene: Scene) -> Examples:
        inputs, spectra, places = map(np.concatenate, zip(*self._steps, strict=True))
        tiles, features = spectra.reshape(-1, POINTS // WIDTH, 2, WIDTH), self._features
        spectra = (tiles[:, :, 0] + 1j * tiles[:, :, 1]).reshape(-1, POINTS)
        heard = Heard(self._framing, np.array(self._ends), features.bins, features.inside, spectra, *places.T)
        order, lengths = np.argsort(heard.life, kind="stable"), np.bincount(heard.life)
        stored = np.rint(inputs[order] * INPUT_SCALE).astype(np.int8)
        return Examples(stored, targets(scene, heard)[order].astype(np.float16), lengths[lengths > 0])


class Forgetful(Listener):
    """Hears the frames as if the tracker had missed some sources, or all, and left their sound in the background.

    A good tracker seldom does, and that is when the background's speech matters.
    """

    def __init__(self, rng: Rng, noticed: float, waking: bool = True) -> None:
        super().__init__(rng if waking else None)
        self._noticed, self._original = rng.random(64) < noticed, None

    def hear(self, now: Demixed, end: int) -> None:
        frame = now.frame
        if frame is not self._original:
            self._original, self._copy = frame, deepcopy(frame)
        kept = [k for k, key in enumerate(now.keys, 1) if self._noticed[key % len(self._noticed)]]
        slot = frame.reference[kept[0]] if kept else 0
        kept = [k for k in kept if frame.reference[k] == slot]
        copy, voices = self._copy, frame.voices[kept]
        copy.classes, copy.reference[:], copy.mixture[:] = len(kept) + 1, slot, frame.mixture
        copy.voices[0], copy.voices[1 : len(kept) + 1] = frame.mixture[:, slot].ravel() - voices.sum(0), voices
        super().hear(now._replace(frame=copy, keys=tuple(now.keys[k - 1] for k in kept)), end)
