"""Writes the demo's mixture, separates it as `rtstf separate` does, and scores the files that result."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from rtstf.audio.files import AudioWriter, writing
from rtstf.batch.job import Job, attempt
from rtstf.demo import scene
from rtstf.demo.gain import Audio, Outcome, outcomes
from rtstf.errors import Error
from rtstf.results.names import results_in
from rtstf.results.publishing import replacing
from rtstf.settings import resolve

SAME_WITHIN = 1e-3  # of full scale: rounding differs between machines


@dataclass(frozen=True)
class DemoResult:
    mixture: Path
    sources: list[Path]
    outcomes: list[Outcome]


def separate_into(folder: Path) -> DemoResult:
    """An earlier demo in `folder` is replaced. Anything else of the same name is left alone, with an `Error`."""
    images, mix = scene.load()
    mixture, results = folder / "mixture.wav", folder / "mixture"
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        if not _holds(mixture, mix):
            if mixture.exists() or results_in(results):
                raise Error(f"{folder} holds a mixture that is not the demo's: choose another folder with -o")
            _write(mixture, mix)

    done = attempt(Job((mixture,), results, resolve(separate={"overwrite": True})))
    if done.state == "failed":
        raise Error(done.message)
    sources = sorted(results.glob("source_*.wav"))
    outputs = np.hstack([mix[:, :0], *map(_read, sources)])
    return DemoResult(mixture, sources, outcomes(images, mix, outputs))


def _holds(path: Path, mix: Audio) -> bool:
    try:
        return bool(soundfile.info(path).frames == len(mix) and np.allclose(_read(path), mix, atol=SAME_WITHIN))
    except (soundfile.LibsndfileError, ValueError):
        return False


def _read(path: Path) -> Audio:
    return np.asarray(soundfile.read(path, dtype="float32", always_2d=True)[0])


def _write(path: Path, mix: Audio) -> None:
    with replacing(path) as draft, AudioWriter(draft, scene.RATE, mix.shape[1], "PCM_16", frames=len(mix)) as writer:
        writer.write(mix)
