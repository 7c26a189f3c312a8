"""`Separator.process` against the Fourier transforms that any such separator must do."""

import time

import numpy as np
import scipy.fft

from tools.markdown import print_table
from tools.speed.bench import SCENE_S, Bench, Clip, Shape, timed
from tools.speed.interfaces import stream

WINDOW_S, HOP_S = 0.064, 0.016
BATCH = 16  # frames a call, so that Python's own time does not count

# The input, the block in ms, the preset, and the most times the bare FFTs that it should cost.
CASES = [
    (Shape(4, 16_000, 3), 1000, "default", 14),
    (Shape(4, 16_000, 3), 16, "default", 15),
    (Shape(4, 16_000, 3), 8, "low-latency", 22),
    (Shape(4, 16_000, 3), 16, "light", 5),
    (Shape(2, 48_000, 2), 10, "default", 7),
    (Shape(8, 16_000, 4), 16, "default", 30),
    (Shape(8, 48_000, 4), 10, "light", 6),
    (Shape(4, 96_000, 3), 10, "default", None),
    (Shape(16, 16_000, 4), 16, "default", None),
    (Shape(16, 48_000, 4), 10, "default", None),
    (Shape(32, 16_000, 4), 16, "default", None),
]


def measure(bench: Bench) -> None:
    def row(name: str, shape: Shape, block_ms: int, preset: str, limit: int | None) -> list:
        clip = bench.clip(SCENE_S, shape)
        runs = [
            (bare_ffts(clip, shape.talkers), stream(clip, preset, block_ms, shape.talkers))
            for _ in range(bench.repeats)
        ]
        floor, spent = np.min(runs, axis=0)
        return [name, f"{clip.seconds / spent:.0f}", spent / floor, limit]

    cases = bench.chosen({f"{case[0]}, {case[1]} ms blocks, `{case[2]}`": case for case in CASES})
    header = ["Case", "× real time", "× the bare FFTs", "Limit"]
    print_table("`Separator.process` on one core", header, (row(name, *case) for name, case in cases))


def bare_ffts(clip: Clip, sources: int) -> float:
    """Return the time that scipy takes to transform every microphone, and every source back."""
    size = round(WINDOW_S * clip.rate)
    frames = np.ascontiguousarray(clip.audio[: BATCH * size].T).reshape(-1, BATCH, size)

    def work() -> None:
        for _ in range(round(clip.seconds / HOP_S / BATCH)):
            scipy.fft.irfft(scipy.fft.rfft(frames)[:sources])

    return timed(work, time.process_time)
