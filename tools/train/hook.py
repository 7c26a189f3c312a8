"""The one place where training reaches into the engine."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rtstf import Separator
from rtstf.engine.frame import Frame
from rtstf.engine.frontend.stft import Framing
from rtstf.engine.speech.detector import SpeechDetector


class Demixed(NamedTuple):
    frame: Frame  # another one when the engine changes microphones
    framing: Framing
    keys: tuple[int, ...]  # of each class but the background: the same for as long as it is the same source
    microphones: tuple[int, ...]  # of each slot


def demixed(mix: np.ndarray, rate: int, **options: object) -> Iterator[Demixed]:
    """Run the causal engine over `(frames, channels)`, and stop after each whole hop."""
    engine = Separator(rate, mix.shape[1], **options)._engine
    framing = engine.front.transform.framing
    for end in range(framing.hop, len(mix) + 1, framing.hop):
        engine.process(mix[end - framing.hop : end])
        snapshot = engine.model.tracks
        keys = tuple(label.key for label in engine.model.awake)
        yield Demixed(engine.model.frame, framing, keys, snapshot.selection.microphones)


def regroup(arrays: list[np.ndarray], rows: dict, keys: tuple) -> None:
    """Move each class's row to where its key now is, as the engine does. A key without a row starts from zero."""
    for array in arrays:
        array[: len(keys)] = [array[rows[key]] if key in rows else np.zeros_like(array[0]) for key in keys]


def detected(mix: np.ndarray, rate: int, **options: object) -> Iterator[tuple[float, int, SpeechDetector]]:
    """Run a detector beside the engine. At each of its steps, give the time, the number of classes and the detector."""
    frame = None
    for hops, now in enumerate(demixed(mix, rate, **options), 1):
        if now.frame is not frame:
            frame, detector, rows = now.frame, SpeechDetector(now.frame, now.framing), {}
        if (keys := (None, *now.keys)) != tuple(rows):
            regroup(detector.by_class(), rows, keys)
            rows = {key: k for k, key in enumerate(keys)}
        if detector.step():
            yield hops * now.framing.hop_s, len(keys), detector
