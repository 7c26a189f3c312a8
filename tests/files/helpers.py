"""Small files to separate, and ways to look at the results."""

import json
import struct

import numpy as np
import soundfile

from rtstf.batch import corpus
from rtstf.settings import resolve
from rtstf.settings.separate import SeparateSettings

RATE = 16_000


def noise(frames=4000, channels=2, seed=0):
    return np.random.default_rng(seed).uniform(-0.5, 0.5, (frames, channels)).astype(np.float32)


def save(path, audio=None, rate=RATE, subtype="FLOAT", **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, noise() if audio is None else audio, rate, subtype, **options)
    return path


def load(path):
    return soundfile.read(path, dtype="float32", always_2d=True)[0]


def wav_header(size, *, channels=2, rate=RATE, bits=16, sample_bytes=2):
    """A classic integer WAV header that claims `size` bytes of audio."""
    frame = channels * sample_bytes
    form = struct.pack("<HHIIHH", 1, channels, rate, rate * frame % 2**32, frame, bits)
    riff = struct.pack("<4sI4s4sI", b"RIFF", min(size + 36, 2**32 - 1), b"WAVE", b"fmt ", len(form))
    return riff + form + struct.pack("<4sI", b"data", size)


def separate(inputs, output, preset=(), **options):
    """Do in this process what `rtstf separate` does, and return the outcomes."""
    table = {key: options.pop(key) for key in list(options) if key in SeparateSettings.__struct_fields__}
    settings = resolve(preset, separate={"output": output, "jobs": 1} | table, **options)
    return list(corpus.run(corpus.plan(inputs, settings), lambda share: None))


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def report_of(folder):
    return json.loads((folder / "report.json").read_text())


def sources_of(folder):
    return np.hstack([load(folder / source["file"]) for source in report_of(folder)["sources"]])


def snapshot(folder):
    """Every file under `folder`, with what would change if it were written again."""
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in folder.rglob("*") if path.is_file()}
