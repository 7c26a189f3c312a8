"""Who is in a recording, decided once all of it has been heard."""

from itertools import combinations

import numpy as np

from rtstf.engine.config import Config
from rtstf.engine.offline.history import History, Path
from rtstf.engine.track.clusters import Clusters, distance
from rtstf.engine.tuning import Tuning
from rtstf.engine.voices import Voice


class Cast:
    """The recording's own voices, each with one column throughout, and which of the causal engine's each stands for."""

    def __init__(self, history: History, talkers: list[Voice], config: Config, tuning: Tuning) -> None:
        self.voices: list[Voice] = []
        self.of_path: dict[Path, Voice] = {}  # for the tracks that are a voice's own
        self._history, self._tuning = history, tuning
        self._of_voice: dict[Voice | None, Voice] = {}
        own = {path: last for path in history.paths.values() if (last := path.voices[-1]) and last.talker}
        first = {voice: voice.heir for voice in talkers if voice.heir}  # of the numbers that one person was given
        for one, other in combinations(own, 2):
            earlier, later = sorted((own[one], own[other]), key=talkers.index)
            if earlier is not later and self._apart(one, other) < tuning.same_seat:
                first.setdefault(later, earlier)
        for found in talkers:
            self._of_voice[found] = self._of_voice.get(first.get(found)) or self._add(found.reference, talks=True)
        self.of_path = {path: self._of_voice[voice] for path, voice in own.items()}
        for sound in sorted(history.sounds, key=history.sounds.__getitem__, reverse=True):
            paths = [path for path in history.paths.values() if sound in path.voices and path not in self.of_path]
            if paths and len(self.voices) < config.columns:
                self.of_path |= dict.fromkeys(paths, self._add(sound.reference, talks=False))
        self._allocate(config.columns)

    def resolve(self, voice: Voice | None) -> Voice | None:
        return self._of_voice.get(voice and voice.owner())

    def seated_at(self, path: Path) -> Voice | None:
        """The talker in whose place a spare track was, before or after they were found."""
        distances = {voice: self._apart(path, own) for own, voice in self.of_path.items() if voice.talker}
        return min((v for v in distances if distances[v] < self._tuning.near), key=distances.__getitem__, default=None)

    def _add(self, reference: int, *, talks: bool) -> Voice:
        row = len(self.voices)
        self.voices.append(Voice(row, reference, "talker" if talks else "sound", row + 1 if talks else None))
        return self.voices[-1]

    def _apart(self, *paths: Path) -> float:
        """Between the usual positions of two tracks, on the microphones that the first one ended with."""
        number = paths[0].stops["selection"][-1]
        slots = len(self._history.selections[int(number)][1])
        clusters = Clusters(slots, self._tuning)
        for n, path in enumerate(paths):
            stops = path.stops[path.stops["selection"] == number]
            if not len(stops):
                return np.inf
            delay, gain = stops["delay"][:, :slots], stops["gain"][:, :slots]
            clusters.keep(n, *np.median([delay - delay[:, :1], gain * np.sign(gain[:, :1])], 1).tolist())
        return distance(clusters, 0, 1)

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
