"""Make the demo's scene and the tests' voices with the Piper speech synthesiser.

Needs the `voices` extra, and downloads three voices from Hugging Face. Piper draws its own random numbers, so each run
gives slightly different speech.
"""

import argparse
from pathlib import Path

import numpy as np
import soundfile
import soxr

from tools.scenes.room import Room, circle, seats

ROOT = Path(__file__).resolve().parent.parent
RATE = 16_000
PEAK = 0.5
SENTENCE_GAP_S = 0.15

MODELS = {
    "ljspeech": "en/en_US/ljspeech/medium/en_US-ljspeech-medium",
    "john": "en/en_US/john/medium/en_US-john-medium",
    "cori": "en/en_GB/cori/high/en_GB-cori-high",
}

DEMO_AZIMUTHS = (20, 135, 255)
DEMO_STARTS_S = (0.2, 0.8, 1.4)
DEMO_LINES = {
    "ljspeech": "The morning train to the coast leaves from platform four, and it stops at every village on the way. "
    "Please keep your ticket until you have left the station.",
    "john": "To make a good loaf, mix the flour with warm water and a little salt, then leave the dough to rise "
    "overnight. Bake it in a very hot oven until the crust is brown.",
    "cori": "Tomorrow will begin with fog in the valleys, clearing by noon to a bright and windy afternoon. "
    "Showers may reach the northern hills after dark.",
}

# Name: the model, the factor on its pitch and formants, and what it says. Shifting makes five voices of three.
TEST_VOICES = {
    "ljspeech": (
        "ljspeech",
        1,
        "The library opens at nine on weekdays, but the reading room upstairs stays closed until the roof is mended. "
        "Books may be returned through the slot beside the garden door, at any hour of the day or night.",
    ),
    "john": (
        "john",
        1,
        "We followed the river for six miles before the path turned up into the forest. By then the rain had stopped, "
        "and we could see smoke from the cabin where our friends were cooking supper for everyone who had come.",
    ),
    "cori": (
        "cori",
        1,
        "Honey bees find their way home by the angle of the sun, even when clouds are hiding it. A worker who has "
        "found flowers will dance in the dark hive, to show her sisters which way to fly and how far to go.",
    ),
    "john-high": (
        "john",
        1.18,
        "First switch off the engine and let it cool for half an hour. Then loosen the three bolts under the cover, "
        "lift out the old filter, and check that the rubber seal has not cracked or shifted since last winter.",
    ),
    "cori-low": (
        "cori",
        0.8,
        "Our choir meets every Thursday in the hall behind the market. Nobody has to read music, and new voices are "
        "always welcome, especially those who can manage the lowest notes without losing their place.",
    ),
}


def say(model: str, text: str, shift: float = 1) -> np.ndarray:
    """Return mono speech at RATE."""
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice, SynthesisConfig

    voice = PiperVoice.load(
        *(hf_hub_download("rhasspy/piper-voices", MODELS[model] + end) for end in (".onnx", ".onnx.json"))
    )
    rate = voice.config.sample_rate
    gap = np.zeros(round(SENTENCE_GAP_S * rate), np.float32)
    sentences = voice.synthesize(text, SynthesisConfig(length_scale=shift))  # resampling then restores the pace
    speech = np.concatenate([part for sentence in sentences for part in (sentence.audio_float_array, gap)])
    return soxr.resample(speech, rate * shift, RATE)


def write(file: Path, audio: np.ndarray, subtype: str = "PCM_16") -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(file, audio, RATE, subtype, compression_level=1)
    print(f"{file.relative_to(ROOT)}: {len(audio) / RATE:.1f} s, {file.stat().st_size / 1000:.0f} kB")


def make_demo() -> None:
    """Store dry voices and room responses, which take a third of the space of every voice at every microphone."""
    rng = np.random.default_rng(0)
    room = Room.draw(rng, circle(4), RATE)
    responses = [room.response(seat) for seat in seats(rng, np.array(DEMO_AZIMUTHS))]
    voices = [say(model, text) for model, text in DEMO_LINES.items()]
    voices = [
        np.pad(voice / voice.std(), (round(start * RATE), 0))
        for voice, start in zip(voices, DEMO_STARTS_S, strict=True)
    ]
    for name, parts, subtype in (("voice", voices, "PCM_16"), ("room", responses, "PCM_24")):
        scale = PEAK / max(np.abs(part).max() for part in parts)
        for number, part in enumerate(parts, 1):
            write(ROOT / "rtstf" / "demo" / f"{name}_{number}.flac", part * scale, subtype)


def make_test_voices() -> None:
    for name, (model, shift, text) in TEST_VOICES.items():
        speech = say(model, text, shift)
        write(ROOT / "tests" / "data" / "speech" / name / "1.flac", speech * (PEAK / np.abs(speech).max()))


if __name__ == "__main__":
    makers = {"demo": make_demo, "tests": make_test_voices}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=makers)
    makers[parser.parse_args().what]()
