"""When each output speaks."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from rtstf.engine.frontend.stft import Framing
from rtstf.engine.snapshot import NO_COLUMN
from rtstf.engine.tuning import Tuning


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


class VoiceActivity:
    """`levels` are a frame's energies, the mixture's and then each source's, and `columns` the sources' columns."""

    def __init__(self, columns: int, framing: Framing, tuning: Tuning) -> None:
        self._tuning = tuning
        self.voices = [Voice() for _ in range(columns)]
        self._hop_s, self._window = framing.hop_s, framing.size // framing.hop
        self._peak_fall = math.exp(-self._hop_s / tuning.peak_s)
        self._noise_rise = 10 ** (tuning.noise_rise_db * self._hop_s / 10)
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
        tuning, changes, everyone = self._tuning, [], sum(levels[1 : len(columns) + 1])
        for level, column in zip(levels[1:], columns, strict=False):
            if column == NO_COLUMN:
                continue
            voice = self.voices[column]
            noise = tuning.noise_margin * min(self._noise, tuning.most_noise * voice.peak)
            if level > max(tuning.speech_range * voice.peak, tuning.speech_hold * everyone, noise):
                voice.began, voice.heard = min(voice.began, now), now
                if level > tuning.speech_start * everyone:
                    voice.led_s += self._hop_s
                    voice.peak = max(voice.peak * self._peak_fall, level)
                if not voice.speaking and voice.led_s >= tuning.speech_start_s:
                    voice.speaking = True
                    start = max(voice.began, now - tuning.speech_back_s) - tuning.speech_pad_s
                    changes.append(Change(column, True, start))
            elif now > voice.heard + (tuning.speech_gap_s if voice.speaking else tuning.blip_gap_s):
                changes += self.close(column)
        return changes

    def close(self, column: int) -> list[Change]:
        voice = self.voices[column]
        changes = [Change(column, False, voice.heard + self._tuning.speech_pad_s)] if voice.speaking else []
        voice.speaking, voice.began, voice.led_s = False, math.inf, 0.0
        return changes
