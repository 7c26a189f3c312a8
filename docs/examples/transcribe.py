"""Print who says what, live: `python transcribe.py [DEVICE]`. Needs the packages torch and transformers."""

import sys

from transformers import pipeline

import rtstf

whisper = pipeline("automatic-speech-recognition", "openai/whisper-base")
for turn in rtstf.utterances(*sys.argv[1:2], rate=16_000):
    text = whisper(turn.audio)["text"].strip()
    print(f"{turn.start:6.1f} s  talker {turn.source}: {text}", flush=True)
