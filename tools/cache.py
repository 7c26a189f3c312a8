"""Keeps slow results (room responses, transcripts, peers' scores) in the checkout's .cache folder."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).resolve().parent.parent / ".cache"


def remembered(kind: str, inputs: tuple[object, ...], compute: Callable[[], object]) -> np.ndarray:
    """Return `compute()` as an array, from disk if it was ever called for the same `inputs`."""
    digest = hashlib.sha256()
    for item in map(np.asarray, inputs):
        digest.update(f"{item.dtype}{item.shape}".encode() + item.tobytes())
    file = FOLDER / kind / f"{digest.hexdigest()[:32]}.npy"
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        partial = file.with_suffix(f".{os.getpid()}.npy")
        np.save(partial, np.asarray(compute()))
        partial.replace(file)
    return np.load(file)
