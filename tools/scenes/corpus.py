"""The material that scenes are made of.

speech/<reader>/*        mono speech, a folder for each reader
noise/*                  mono background recordings (optional)
rirs/<room>/*            measured responses: a multichannel file for each position (optional)
recorded/<session>/*     talkers recorded one at a time by the same microphones (optional)
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import soxr

Turns = Sequence[tuple[float, float]]  # when one talker speaks, in seconds

SOUND_SUFFIXES = {".flac", ".ogg", ".opus", ".wav"}
EDGE_DB = -30  # an utterance starts and ends where it first and last comes this near its peak
EDGE_S = 0.1  # and this much is kept on either side
FADE_S = 0.02  # a turn may cut into a word, and must not click


class Missing(Exception):
    """The corpus lacks what a scene needs."""


def read(file: Path, rate: int) -> np.ndarray:
    """Return a file as `(frames, channels)` at the given rate."""
    audio, own_rate = soundfile.read(file, dtype="float32", always_2d=True)
    return audio if own_rate == rate else soxr.resample(audio, own_rate, rate)


def sounds(folder: Path) -> list[Path]:
    return sorted(file for file in folder.glob("*") if file.suffix.lower() in SOUND_SUFFIXES)


@dataclass(frozen=True)
class Corpus:
    folder: Path

    def groups(self, kind: str) -> list[list[Path]]:
        """Return the files of each reader, room or session."""
        found = [files for group in sorted((self.folder / kind).glob("*")) if (files := sounds(group))]
        if not found:
            raise Missing(f"{self.folder / kind} has no folders of sound files")
        return found

    def voices(self, rng: np.random.Generator, script: Sequence[Turns], seconds: float, rate: int) -> np.ndarray:
        """Return dry `(talkers, frames)`: a different reader for each talker, heard in that talker's turns."""
        readers = self.groups("speech")
        if len(readers) < len(script):
            raise Missing(f"{self.folder / 'speech'} has {len(readers)} readers, and this needs {len(script)}")
        dry = np.zeros((len(script), round(seconds * rate)), np.float32)
        for voice, turns, reader in zip(dry, script, rng.permutation(len(readers)), strict=False):
            reading = np.concatenate([utterance(file, rate) for file in rng.permutation(readers[reader])])
            for start, end in turns:
                turn = voice[round(start * rate) : round(end * rate)]
                from_edge = np.minimum(np.arange(len(turn)), np.arange(len(turn))[::-1])
                turn[:] = np.resize(reading, len(turn)) * np.minimum(1, from_edge / (FADE_S * rate))
                reading = np.roll(reading, -len(turn))
        return dry

    def noise(self, rng: np.random.Generator, count: int, seconds: float, rate: int) -> np.ndarray:
        """Return `(count, frames)`: different stretches of one background recording."""
        files = sounds(self.folder / "noise")
        if not files:
            raise Missing(f"{self.folder / 'noise'} has no sound files")
        noise = read(files[rng.integers(len(files))], rate)[:, 0]
        starts = rng.integers(len(noise)) + np.arange(count) * (len(noise) // count)
        return np.stack([np.resize(np.roll(noise, -start), round(seconds * rate)) for start in starts])


def utterance(file: Path, rate: int) -> np.ndarray:
    """Return a file without its silent ends, at unit power."""
    speech = read(file, rate)[:, 0]
    loud = np.flatnonzero(np.abs(speech) > np.abs(speech).max() * 10 ** (EDGE_DB / 20))
    edge = round(EDGE_S * rate)
    speech = speech[max(0, loud[0] - edge) : loud[-1] + edge]
    return speech / speech.std()
