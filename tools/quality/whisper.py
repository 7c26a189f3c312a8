"""Whisper base's transcripts, kept on disk by the hash of the audio. Needs the `recognition` extra."""

from functools import cache

import numpy as np
import soxr

from tools.cache import remembered

MODEL = "openai/whisper-base"
RATE = 16_000
WINDOW_S = 30
# Greedy, and warmer where that loops or is unsure, as Whisper's makers decode.
DECODING = {
    "language": "en",
    "task": "transcribe",
    "return_timestamps": True,
    "condition_on_prev_tokens": False,
    "temperature": (0.0, 0.2, 0.4, 0.6, 0.8, 1.0),
    "compression_ratio_threshold": 1.35,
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
    torch.manual_seed(0)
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
