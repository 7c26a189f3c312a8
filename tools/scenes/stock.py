"""A corpus in memory, as an endless supply of dry voices, noises and music.

Beside the folders that `corpus` lists, it reads music/* and vocal/* (song, laughter, crying). Only speech is needed:
what a corpus lacks is synthesised.
"""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from zlib import crc32

import numpy as np

from tools.scenes import noises
from tools.scenes.corpus import Corpus, read, sounds, utterance
from tools.scenes.effects import RATE, Rng, add, band, faded, levelled, log_uniform, sped, worn
from tools.scenes.music import music
from tools.scenes.voices import disguised

HELD_OUT = 8  # one reader or recording in this many
NEITHER = ("cheer", "sneeze", "snore", "whistle")  # in vocal/: a person's, but no voice, so they are left out
LOWEST_HZ = 60  # some recordings rumble, which no mouth does
VOCAL_SHARE = 0.06  # of varied voices


@dataclass(frozen=True)
class Stock:
    readers: dict[str, np.ndarray]
    vocals: dict[str, np.ndarray]
    noises: dict[str, np.ndarray]
    pieces: dict[str, np.ndarray]
    varied: bool = False  # whether sounds are disguised, recoloured and worn, and half of the noises synthetic

    def part(self, held_out: bool) -> "Stock":
        """What is kept for validation, or all the rest. Names decide, so a larger corpus keeps the split."""
        kinds = (self.readers, self.vocals, self.noises, self.pieces)
        return Stock(
            *({n: s for n, s in kind.items() if (crc32(n.encode()) % HELD_OUT == 0) == held_out} for kind in kinds),
            self.varied,
        )

    def vary(self) -> "Stock":
        return replace(self, varied=True)

    def voices(self, rng: Rng, count: int, seconds: float = 16) -> list[np.ndarray]:
        """A reading for each talker. When the readers run out they return at another speed, as someone else.

        A varied reading is made of no more than `seconds` of speech.
        """
        readers, readings = list(self.readers.values()), []
        for n, reader in enumerate(np.resize(rng.permutation(len(readers)), count)):
            reading = np.roll(readers[reader], -rng.integers(len(readers[reader])))
            if not self.varied:
                readings.append(sped(reading, (1, 1.15, 0.87, 1.3)[n // len(readers) % 4]))
            elif self.vocals and rng.random() < VOCAL_SHARE:
                readings.append(worn(rng, sped(_draw(rng, self.vocals), log_uniform(rng, 0.75, 1.25))))
            else:
                readings.append(worn(rng, disguised(rng, reading[: round(seconds * RATE)])))
        return readings

    def noise(self, rng: Rng, frames: int) -> np.ndarray:
        if self.noises and (not self.varied or rng.random() < 0.6):
            return self._play(rng, self.noises, frames)
        return self._finish(rng, noises.MAKERS[rng.integers(len(noises.MAKERS))](rng, frames))

    def music(self, rng: Rng, frames: int) -> np.ndarray:
        if self.pieces and (not self.varied or rng.random() < 0.4):
            return self._play(rng, self.pieces, frames)
        return self._finish(rng, music(rng, frames))

    def _play(self, rng: Rng, recordings: dict[str, np.ndarray], frames: int) -> np.ndarray:
        """One recording over and over, from anywhere in it. Varied, it changes speed, and often gives way to others."""
        track, now, recording = np.zeros(frames, np.float32), 0, _draw(rng, recordings)
        changing = self.varied and rng.random() < 0.5
        while now < frames:
            sound = recording[0 if now and not changing else rng.integers(len(recording) // 2) :][: 2 * frames]
            if self.varied:
                sound = sped(sound[:: rng.choice([1, 1, 1, -1])], log_uniform(rng, 0.65, 1.5))
            add(track, now, faded(sound))
            now += len(sound) + changing * rng.integers(RATE)
            recording = _draw(rng, recordings) if changing else recording
        return self._finish(rng, track)

    def _finish(self, rng: Rng, sound: np.ndarray) -> np.ndarray:
        return worn(rng, sound) if self.varied else levelled(sound)


@cache
def stock_of(corpus: Corpus) -> Stock:
    def clean(sound: np.ndarray) -> np.ndarray:
        return levelled(band(sound, LOWEST_HZ, RATE / 2))

    def recordings(files: list[Path]) -> dict[str, np.ndarray]:
        return {file.stem: clean(read(file, RATE)[:, 0]) for file in files}

    readers = {
        files[0].parent.name: clean(np.concatenate([faded(utterance(file, RATE)) for file in files]))
        for files in corpus.groups("speech")
    }
    vocals = [file for file in sounds(corpus.folder / "vocal") if not file.name.startswith(NEITHER)]
    return Stock(readers, recordings(vocals), *(recordings(sounds(corpus.folder / k)) for k in ("noise", "music")))


def _draw(rng: Rng, recordings: dict[str, np.ndarray]) -> np.ndarray:
    """Longer recordings come up more often, but not in proportion."""
    choices = list(recordings.values())
    odds = np.sqrt([len(sound) for sound in choices])
    return choices[rng.choice(len(choices), p=odds / odds.sum())]
