"""Damaged and unusual input, in dB against the clean input.

Each fault takes a `(frames, channels)` mixture and the rate, and returns the damaged one.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy.ndimage import uniform_filter1d

from tools.markdown import print_table
from tools.quality.bench import Bench
from tools.quality.separation import TITLE
from tools.quality.systems import System
from tools.scenes.families import coincident
from tools.scenes.scene import Scene, amplitude

SYSTEMS = ["live", "file"]
SILENCE_S = 120
CLIPPED_PERCENT = 1
MAINS_HZ = 50
PROCESSING_DELAY_S = 0.03
AGC_S = 0.5

Fault = Callable[[np.ndarray, int], np.ndarray]


def first_channel(mix: np.ndarray, signal: np.ndarray) -> np.ndarray:
    return np.column_stack([signal, mix[:, 1:]])


def scaled(mix: np.ndarray, _: int, by: float) -> np.ndarray:
    return first_channel(mix, mix[:, 0] * by)


def dead(mix: np.ndarray, _: int, start: float = 0, end: float = 1) -> np.ndarray:
    progress = np.arange(len(mix)) / len(mix)
    return first_channel(mix, mix[:, 0] * ((progress < start) | (progress >= end)))


def hissing(mix: np.ndarray, _: int) -> np.ndarray:
    return first_channel(mix, np.random.default_rng(0).normal(0, 3 * mix.std(), len(mix)))


def humming(mix: np.ndarray, rate: int) -> np.ndarray:
    phase = 2 * np.pi * MAINS_HZ * np.arange(len(mix)) / rate
    return first_channel(mix, 4 * mix.std() * sum(np.sin(odd * phase) / odd for odd in (1, 3, 5, 7)))


def board(mix: np.ndarray, rate: int) -> np.ndarray:
    """Add a board's own channels: first the microphones' sum, late and levelled, and last a playback loop."""
    beam = np.roll(mix.mean(axis=1), round(PROCESSING_DELAY_S * rate))
    level = np.sqrt(uniform_filter1d(beam**2, round(AGC_S * rate)) + 0.01 * beam.var())
    return np.column_stack([0.1 * beam / level, mix, mix[::-1, 0]])


def unplugged(mix: np.ndarray, _: int) -> np.ndarray:
    """Add two inputs with nothing on them but their converters' noise."""
    return np.column_stack([mix, np.random.default_rng(0).normal(0, mix.std() * amplitude(-80), (len(mix), 2))])


def late(mix: np.ndarray, rate: int, ms: float, then_ms: float | None = None) -> np.ndarray:
    """Delay the first channel, by `then_ms` from half way if that is given."""
    lags = np.where(np.arange(len(mix)) < len(mix) / 2, ms, ms if then_ms is None else then_ms)
    source = np.arange(len(mix)) - np.rint(lags * rate / 1000).astype(int)
    return first_channel(mix, mix[source.clip(0), 0] * (source >= 0))


def clipped(mix: np.ndarray, _: int) -> np.ndarray:
    return np.clip(mix / np.percentile(np.abs(mix), 100 - CLIPPED_PERCENT), -1, 1)


def holed(mix: np.ndarray, rate: int, filling: float) -> np.ndarray:
    """Fill the first 5 ms of every second."""
    return np.where((np.arange(len(mix)) % rate < rate // 200)[:, None], filling, mix)


def clean(mix: np.ndarray, _: int) -> np.ndarray:
    return mix


def other_channels(mix: np.ndarray, _: int) -> np.ndarray:
    return mix[:, 1:]


# What the damaged input should be as good as, and the faults.
FAULTS: dict[Fault, dict[str, Fault]] = {
    other_channels: {
        "Channel 1 is dead": dead,
        "Channel 1 dies half way": partial(dead, start=0.5),
        "Channel 1 returns half way": partial(dead, end=0.5),
        "Channel 1 is loud hiss": hissing,
        "Channel 1 is loud hum": humming,
        "Channel 1 is a copy of 2": lambda mix, _: first_channel(mix, mix[:, 1]),
    },
    clean: {
        "Channel 1 is inverted": partial(scaled, by=-1),
        "Channel 1 is 20 dB louder": partial(scaled, by=amplitude(20)),
        "Channel 1 is 20 dB quieter": partial(scaled, by=amplitude(-20)),
        "Channel 1 is 4 ms late": partial(late, ms=4),
        "Channel 1 is 20 ms late": partial(late, ms=20),
        "Channel 1's lag jumps from 5 to 13 ms": partial(late, ms=5, then_ms=13),
        "Channels in another order": lambda mix, _: np.column_stack([mix[:, 1::2], mix[:, ::2]]),
        "A board's processed and playback channels too": board,
        "Two more channels of noise, 80 dB down": unplugged,
        "Peaks at −60 dBFS": lambda mix, _: mix * amplitude(-60) / np.abs(mix).max(),
        "A DC offset": lambda mix, _: mix + np.linspace(0.05, 0.2, mix.shape[1]),
        "Peaks at 30,000": lambda mix, _: mix * 30_000 / np.abs(mix).max(),
        f"{CLIPPED_PERCENT}% of samples clipped": clipped,
        f"After {SILENCE_S} s of digital silence": lambda mix, rate: np.pad(mix, ((SILENCE_S * rate, 0), (0, 0))),
    },
    partial(holed, filling=0): {
        "Runs of NaN": partial(holed, filling=np.nan),
        "Runs of infinity": partial(holed, filling=np.inf),
    },
}
BASELINES = ("The other channels", "The clean input", "Zeros there")


def measure(bench: Bench) -> None:
    scenes = [scene for _, family in bench.chosen("array2", "array3") for scene in family]

    def gains(fault: Fault) -> np.ndarray:
        return np.array([[_gain(scene, system, fault) for scene in scenes] for system in bench.systems])

    def rows() -> Iterator[list]:
        for against, (baseline, faults) in zip(BASELINES, FAULTS.items(), strict=True):
            expected = gains(baseline)
            for name, fault in faults.items():
                change = gains(fault) - expected
                yield [name, against, *np.column_stack([change.mean(axis=1), change.min(axis=1)]).flat]

    columns = [f"{name}{kind}" for name in bench.names for kind in ("", ", worst")]
    print_table("Change in SI-SDR, in dB", ["Input", "Against", *columns], rows())

    pairs = list(bench.scenes("coincident", coincident))
    row = ["An XY pair, two talkers", *(np.mean([system.gain(scene) for scene in pairs]) for system in bench.systems)]
    print_table(TITLE, ["Input", *bench.names], [row])


def _gain(scene: Scene, system: System, fault: Fault) -> float:
    """Score against the undamaged talkers, whatever went in.

    The halves are scored apart, since an output must move to another microphone when its own dies. A talker who
    changes outputs between them gains nothing in the second.
    """
    outputs = system.run(scene, fault(scene.mix, scene.rate)).audio[-len(scene.mix) :]
    halves = scene.outcomes(outputs, end=scene.seconds / 2), scene.outcomes(outputs, start=scene.seconds / 2)
    return np.mean([(a.gain + b.gain * (a.column == b.column)) / 2 for a, b in zip(*halves, strict=True)])
