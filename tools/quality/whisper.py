"""Whisper base's transcripts, kept on disk by the hash of the audio. Needs the `recognition` extra."""

from functools import cache

import numpy as np
import soxr

from tools.cache import remembered

MODEL = "openai/whisper-base"
RATE = 16_000
WINDOW_S = 30
# Greedy, so that the same audio always gives the same words. The limit on a window's tokens and the test for a window
# without speech are those of Whisper's makers.
DECODING = {
    "language": "en",
    "task": "transcribe",
    "return_timestamps": True,
    "condition_on_prev_tokens": False,
    "temperature": 0.0,
    "max_new_tokens": 224,
    "logprob_threshold": -1.0,
    "no_speech_threshold": 0.6,
}


def words(audio: np.ndarray, rate: int) -> list[str]:
    """Transcribe one whole stream, and normalise the text as Whisper's English evaluation does."""
    speech = np.ascontiguousarray(audio if rate == RATE else soxr.resample(audio, rate, RATE), np.float32)
    return str(remembered("transcripts", (MODEL, repr(DECODING), speech), lambda: _transcribe(speech))).split()


def _transcribe(speech: np.ndarray) -> str:
    import torch

    processor, model = _load()
    padding = "longest" if len(speech) > WINDOW_S * RATE else "max_length"
    features = processor(
        speech, sampling_rate=RATE, return_tensors="pt", truncation=False, padding=padding, return_attention_mask=True
    )
    with torch.inference_mode():
        tokens = model.generate(**features, **DECODING)
    return processor.tokenizer.normalize(processor.tokenizer.decode(tokens[0], skip_special_tokens=True))


@cache
def _load():
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return (
        transformers.WhisperProcessor.from_pretrained(MODEL),
        transformers.WhisperForConditionalGeneration.from_pretrained(MODEL),
    )
