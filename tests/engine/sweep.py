"""Run the engine over many rates, arrays and settings, for test_checked.py, and save a few outputs to compare."""

import sys

import numpy as np
import pytest

import rtstf
from rtstf.engine.simd.kernels import kernel
from rtstf.engine.simd.lanes import complex_row, fill, pair, row
from rtstf.engine.simd.options import WIDTH
from rtstf.engine.simd.records import Floats2, Record, zeros
from tests.conftest import room_scene

RATES = (8000, 8001, 11_025, 16_000, 22_050, 32_000, 44_100, 48_000, 88_200, 96_000, 192_000)
PRESETS = ("default", "low-latency", "light", "instantaneous")


class Grid(Record):
    cells: Floats2


@kernel
def touch(grid: Grid, way: int, first: int, second: int) -> None:
    if way == 0:
        row(grid.cells, first)[second] = fill(1.0)
    elif way == 1:
        complex_row(grid.cells, first)[second] = pair(1.0, 1.0)
    elif way == 2:
        row(grid.cells, first, second)[0] = fill(1.0)
    else:
        grid.cells[first, second] = 1.0


def check_the_checks():
    grid = Grid()
    grid.cells = zeros(3, 2 * WIDTH)
    for way, last in enumerate((1, 0, WIDTH, 2 * WIDTH - 1)):
        touch(grid, way, 2, last)
        for outside in (3, last), (1, last + 1), (-4, 0), (1, -2 * WIDTH - 1):
            with pytest.raises(IndexError):
                touch(grid, way, *outside)


def ordinary_runs():
    mix = room_scene(2, seconds=4, azimuths=(40, 160)).mix
    return np.array([rtstf.separate(mix, 16_000, 2, preset, causal=True).audio for preset in PRESETS])


def any_engine(rng):
    def between(low, high):
        return float(rng.choice([low, high, np.exp(rng.uniform(np.log(low), np.log(high)))], p=[0.15, 0.15, 0.7]))

    window = between(32, 512)
    latency = between(8, window)
    return {
        "window_ms": window,
        "latency_ms": latency,
        "hop_ms": min(between(max(2, latency / 8), latency / 2), latency / 2, 128),
        "band_hz": between(2000, 96_000),
        "rounds": int(rng.integers(4)),
        "echo_ms": between(1, 513) - 1,
        "learn_ms": between(2, 256),
        "listen_ms": between(8, 64),
    }


def sweep():
    """The samples are the same at every rate: only the sizes matter here. A microphone dies, and then returns."""
    rng, speech = np.random.default_rng(0), room_scene(3, microphones=8, seconds=5, azimuths=(40, 160, 270)).mix
    sounding = 0
    for n in range(6 * len(RATES)):
        rate, channels = RATES[n % len(RATES)], int(rng.choice([2, 3, 4, 5, 7, 8, 9, 32]))
        mix = speech[: min(len(speech), 2 * rate), np.arange(channels) % 8]
        mix = mix + np.float32(1e-3) * rng.standard_normal(mix.shape, np.float32)
        mix[len(mix) // 2 : -len(mix) // 4, 0] = 0
        options = {"preset": PRESETS[n % 4], "filter": rng.choice(["mask", "linear"], p=[0.75, 0.25])}
        options |= {"sources": rng.choice([None, 1, 4, 8]), "engine": any_engine(rng) if n >= 4 * len(RATES) else {}}
        separator = rtstf.Separator(rate, channels, **options)
        outputs = [separator.process(mix), *(separator.flush() for _ in range(8)), separator.process(mix[:9000])]
        if n % 3 == 0:
            outputs.append(rtstf.separate(mix, rate, profile=separator.profile(), **options).audio)
        assert all(np.isfinite(output).all() for output in outputs), (rate, channels, options)
        sounding += outputs[0].any()
    assert sounding > 3 * len(RATES)


if __name__ == "__main__":
    check_the_checks()
    sweep()
    np.save(sys.argv[1], ordinary_runs())
