"""Who is in a recording, decided once all of it has been heard."""

import numpy as np

from rtstf.engine.config import Config
from rtstf.engine.offline.history import History, Path
from rtstf.engine.tuning import Tuning
from rtstf.engine.voices import Voice


class Cast:
    """The recording's own voices, each with one column throughout, and which of the causal engine's each stands for."""

    def __init__(self, history: History, talkers: list[Voice], config: Config, tuning: Tuning) -> None:
        self.voices: list[Voice] = []
        self.of_path: dict[Path, Voice] = {}  # for the tracks that are a voice's own
        self._of_voice: dict[Voice | None, Voice] = {}
        for found in talkers:
            self._of_voice[found] = self._add(found.reference, len(self.voices) + 1)
        for path in history.paths.values():
            if (last := path.voices[-1]) in self._of_voice:
                self.of_path[path] = self._of_voice[last]
        sounds = [path for path in history.paths.values() if path.sound and path not in self.of_path]
        sounds = sorted(sounds, key=lambda path: -path.sound)[: max(0, config.columns - len(self.voices))]
        for path in sounds:
            self.of_path[path] = self._add(int(path.stops["reference"][-1]), None)
        self._allocate(config.columns)

    def resolve(self, voice: Voice | None) -> Voice | None:
        return self._of_voice.get(voice and voice.owner())

    def _add(self, reference: int, talker: int | None) -> Voice:
        self.voices.append(Voice(len(self.voices), reference, "talker" if talker else "sound", talker))
        return self.voices[-1]

    def _allocate(self, columns: int) -> None:
        """With too few columns, those who speak most get one each, and the others join whom they interrupt least."""
        awake: dict[Voice, set[int]] = {voice: set() for voice in self.voices}
        for path, voice in self.of_path.items():
            awake[voice].update(np.rint(path.stops["time"] * 2).astype(int).tolist())
        ranked = sorted(self.voices, key=lambda voice: -len(awake[voice]))
        self.holders = sorted(ranked[:columns], key=self.voices.index)
        for column, voice in enumerate(self.holders):
            voice.column = column
        for voice in ranked[columns:]:
            host = min(self.holders, key=lambda holder: len(awake[holder] & awake[voice]))
            voice.column = host.column
            awake[host] |= awake[voice]
