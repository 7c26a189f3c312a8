"""Says of every class whether it holds speech now, and whether it is a person."""

import numpy as np
from numpy.typing import NDArray

from rtstf.engine.frame import Frame
from rtstf.engine.frontend.stft import Framing
from rtstf.engine.speech.features import Features, correlate_ripples, describe, frames_a_step
from rtstf.engine.speech.network import Layers, Network, infer, trained


class SpeechDetector:
    """`outputs` has four probabilities for each class, the background among them. docs/training.md defines them.

    speech: the class holds a good part of someone's voice right now.
    person: what it has held lately is a person, and no other class holds more of that person.
    human: the share of its sound right now that is anyone's speech.
    shared: another track's class has lately held much of the same person.
    """

    def __init__(self, frame: Frame, framing: Framing, layers: Layers | None = None) -> None:
        self._frame, self._features = frame, Features(frame, framing)
        self._network = Network(layers or trained(), len(frame.voices))
        self._every, self._frames = frames_a_step(framing), 0
        self.step_s = self._every * framing.hop_s  # between new values
        self.outputs = self._network.outputs

    def step(self) -> bool:
        """Hear the frame that was just demixed. Return whether the probabilities are new."""
        self._frames += 1
        if self._frames % self._every:
            return False
        if describe(self._features, self._frame):
            infer(self._network, self._features.inputs, self._frame.classes)
        else:
            self.outputs[:] = 0
        return True

    def likeness(self, one: int, other: int) -> float:
        """The correlation of two classes' harmonics under 2 kHz, at the last step."""
        return correlate_ripples(self._features, one, other)

    def by_class(self) -> list[NDArray[np.float32]]:
        """The arrays that have a row for each class. A class whose rows are zero starts afresh."""
        return [self.outputs, self._network.state, *self._features.by_class()]
