"""When each output speaks."""

import math
from dataclasses import dataclass

A = dict(range=1e-3, peak_s=10.0, start=0.3, hold=0.05, noise=2.0, rise=6.0, gap=0.3, least=0.04, pad=0.03)


@dataclass
class Voice:
    peak: float = 0.0
    speaking: bool = False
    began: float = math.inf  # of the sound that is going on
    heard: float = -math.inf
    proof: float = 0.0  # seconds of it that were clearly this source's


class Activity:
    def __init__(self, columns: int, hop_s: float) -> None:
        self.voices = [Voice() for _ in range(columns)]
        self._hop_s, self._fall, self._rise = hop_s, math.exp(-hop_s / A["peak_s"]), 10 ** (A["rise"] * hop_s / 10)
        self._noise = math.inf

    def hear(self, levels: list[float], columns: list[int], now: float) -> list[tuple[int, bool, float]]:
        """Take in a frame's energies, the mixture's first. Return the column, new state and time of each change."""
        changes, mixture, everyone = [], levels[0], sum(levels[1 : len(columns) + 1])
        if mixture and now > 0.05:
            self._noise = min(self._noise * self._rise, mixture)
        for level, column in zip(levels[1:], columns, strict=False):
            if column < 0:
                continue
            voice = self.voices[column]
            if level > max(A["range"] * voice.peak, A["hold"] * everyone, A["noise"] * min(self._noise, 0.03 * voice.peak)):
                voice.began, voice.heard = min(voice.began, now), now
                if level > A["start"] * everyone:
                    voice.proof += self._hop_s
                    voice.peak = max(voice.peak * self._fall, level)
                if not voice.speaking and voice.proof >= A["least"]:
                    voice.speaking = True
                    changes.append((column, True, max(voice.began, now - 0.4) - A["pad"]))
            elif now > voice.heard + (A["gap"] if voice.speaking else 0.1):
                changes += self.close(column)
        return changes

    def close(self, column: int) -> list[tuple[int, bool, float]]:
        voice = self.voices[column]
        changes = [(column, False, voice.heard + A["pad"])] if voice.speaking else []
        voice.speaking, voice.began, voice.proof = False, math.inf, 0.0
        return changes
