"""When each output speaks."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from rtstf.engine import tuning
from rtstf.engine.cast import NO_COLUMN
from rtstf.engine.transform import Framing


class Change(NamedTuple):
    column: int
    speaking: bool
    time: float


@dataclass
class Voice:
    peak: float = 0.0
    speaking: bool = False
    began: float = math.inf  # of the sound that is going on
    heard: float = -math.inf
    led_s: float = 0.0  # how much of that sound was clearly this source's


class Activity:
    """`levels` are a frame's energies, the mixture's and then each source's, and `columns` the sources' columns."""

    def __init__(self, columns: int, framing: Framing) -> None:
        self.voices = [Voice() for _ in range(columns)]
        self._hop_s, self._window = framing.hop_s, framing.size // framing.hop
        self._peak_fall = math.exp(-self._hop_s / tuning.PEAK_S)
        self._noise_rise = 10 ** (tuning.NOISE_RISE_DB * self._hop_s / 10)
        self._noise, self._sounding = math.inf, 0

    def expect(self, levels: list[float], columns: list[int]) -> None:
        """Learn how loud the sources are from a frame that is yet to come."""
        for level, column in zip(levels[1:], columns, strict=False):
            if column != NO_COLUMN:
                self.voices[column].peak = max(self.voices[column].peak, level)

    def hear(self, levels: list[float], columns: list[int], now: float) -> list[Change]:
        self._sounding = self._sounding + 1 if levels[0] else 0
        if self._sounding >= self._window:  # a window that is partly digital silence says nothing of the noise
            self._noise = min(self._noise * self._noise_rise, levels[0])
        changes, everyone = [], sum(levels[1 : len(columns) + 1])
        for level, column in zip(levels[1:], columns, strict=False):
            if column == NO_COLUMN:
                continue
            voice = self.voices[column]
            noise = tuning.NOISE_MARGIN * min(self._noise, tuning.MOST_NOISE * voice.peak)
            if level > max(tuning.SPEECH_RANGE * voice.peak, tuning.SPEECH_HOLD * everyone, noise):
                voice.began, voice.heard = min(voice.began, now), now
                if level > tuning.SPEECH_START * everyone:
                    voice.led_s += self._hop_s
                    voice.peak = max(voice.peak * self._peak_fall, level)
                if not voice.speaking and voice.led_s >= tuning.SPEECH_START_S:
                    voice.speaking = True
                    start = max(voice.began, now - tuning.SPEECH_BACK_S) - tuning.SPEECH_PAD_S
                    changes.append(Change(column, True, start))
            elif now > voice.heard + (tuning.SPEECH_GAP_S if voice.speaking else tuning.BLIP_GAP_S):
                changes += self.close(column)
        return changes

    def close(self, column: int) -> list[Change]:
        voice = self.voices[column]
        changes = [Change(column, False, voice.heard + tuning.SPEECH_PAD_S)] if voice.speaking else []
        voice.speaking, voice.began, voice.led_s = False, math.inf, 0.0
        return changes
