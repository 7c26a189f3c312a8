"""What the causal engine found in a whole recording, kept small: about 3 MB an hour for each track that is awake."""

from array import array
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from rtstf.engine.frontend.selection import MOST_MICROPHONES, Selection
from rtstf.engine.snapshot import Snapshot
from rtstf.engine.tuning import Tuning
from rtstf.engine.voices import Voice

_SLOTS = ("f4", MOST_MICROPHONES)
STOP = np.dtype(
    [(name, "f4") for name in ("time", "steps", "presence", "reference", "selection", "voice")]
    + [("delay", *_SLOTS), ("gain", *_SLOTS)]
)


@dataclass(eq=False)
class Path:
    """One track, at each review at which it was awake."""

    key: int
    values: "array[float]" = field(default_factory=lambda: array("f"))
    voices: list[Voice | None] = field(default_factory=lambda: [None])  # that it fed, in turn; a stop has an index

    @property
    def stops(self) -> NDArray[np.void]:
        return np.frombuffer(self.values, STOP)

    @property
    def seconds(self) -> float:
        return self.values[-STOP.itemsize // 4] - self.values[0]

    def overlaps(self, start: float, end: float) -> bool:
        return self.values[0] < end and self.values[-STOP.itemsize // 4] >= start


class History:
    def __init__(self, tuning: Tuning) -> None:
        self.paths: dict[int, Path] = {}
        self.selections: list[tuple[float, Selection]] = []  # each from its time on
        self.leaders: list[tuple[float, Voice | None]] = []
        self.sounds: defaultdict[Voice, float] = defaultdict(float)  # how long and loud each that is not speech was
        self._tuning, self._alive = tuning, set[int]()

    def note(self, tracks: Snapshot, leader: Voice | None, now: float) -> None:
        if not self.selections or tracks.selection != self.selections[-1][1]:
            self.selections.append((now, tracks.selection))
        if not self.leaders or leader is not self.leaders[-1][1]:
            self.leaders.append((now, leader))
        padding = [0.0] * (MOST_MICROPHONES - len(tracks.selection))
        for label, steps, delay, gain in zip(tracks.labels, tracks.steps, tracks.delay, tracks.gain, strict=True):
            if label.key not in self.paths:
                self.paths[label.key] = Path(label.key)
            path = self.paths[label.key]
            if label.presence or not path.values:
                if label.voice is not path.voices[-1]:
                    path.voices.append(label.voice)
                path.values.extend([now, steps, label.presence, label.reference, len(self.selections) - 1])
                path.values.extend([len(path.voices) - 1, *delay.tolist(), *padding, *gain.tolist(), *padding])
                if label.voice and label.voice.kind == "sound":
                    self.sounds[label.voice] += label.voice.loudness
        before, self._alive = self._alive, {label.key for label in tracks.labels}
        for key in before - self._alive:
            if not any(self.paths[key].voices) and self.paths[key].seconds < self._tuning.spare_s:
                del self.paths[key]
