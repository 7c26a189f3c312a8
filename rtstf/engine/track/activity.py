"""When each voice speaks: the detector's probabilities, with hysteresis, and with short gaps closed."""

import math

from rtstf.engine.tuning import Tuning
from rtstf.engine.voices import Voice


def follow_activity(voice: Voice, now: float, tuning: Tuning) -> None:
    if voice.activity > (tuning.speech if voice.began == math.inf else tuning.speech_hold):
        voice.began, voice.heard = min(voice.began, now), now
        voice.speaking = now >= voice.began + tuning.speech_start_s
    elif now > voice.heard + (tuning.speech_gap_s if voice.speaking else tuning.blip_gap_s):
        voice.speaking, voice.began = False, math.inf
