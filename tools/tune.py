"""Search for the engine's constants, or measure a change to some of them. No trial compiles anything.

    python -m tools.tune CORPUS --trials 200 --only prior_ learn_
    python -m tools.tune CORPUS --start sharpness=0.9 --trials 0

A trial moves a few constants of the best so far, and is kept if the objective rises. The objective is the mean gain in
SI-SDR over the scenes, with the talkers counted by the engine, less MISCOUNT_DB for each talker too many or too few.
The search hears half of the corpus's readers. The result is then measured on the other half, in other rooms: copy a
value into rtstf/engine/tuning.py only if it gains there too.
"""

import argparse
import math
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

from rtstf.engine.tuning import Tuning
from rtstf.errors import Error
from tools.markdown import print_table
from tools.quality.bench import SCENES
from tools.quality.systems import SYNTAX, System
from tools.scenes.corpus import Corpus, Missing
from tools.scenes.families import draw

USUAL = ("array2", "array3", "stereo2", "stereo3", "meeting", "noisy", "moving", "office", "kitchen")
MISCOUNT_DB = 1.0
MOVED, STRIDE = 3, 0.25  # constants a trial, and the spread of a step as a share of the range

# A constant ranges over this factor either way of its present value: in its odds if it is a share, under 1.
FACTOR = 3.0
RANGES = {  # those that have limits of their own
    "window_lean": (1.0, 3.0),
    "window_fall": (0.4, 1.0),
    "sharpness": (0.5, 1.5),
    "echo_most": (0.5, 1.0),
    "own_microphone": (1.2, 3.0),
    "longer_window": (1.0, 2.0),
    "second_window": (1.0, 3.0),
    **dict.fromkeys(("prior_side", "start_side", "round_side", "last_side"), (0.1, 0.45)),
}


def limits(name: str) -> tuple[float, float]:
    value = getattr(Tuning, name)
    if name in RANGES:
        return RANGES[name]
    if value < 1 and not name.endswith(("_s", "_ms", "_khz")):
        odds = value / (1 - value)
        return odds / (odds + FACTOR), odds / (odds + 1 / FACTOR)
    return value / FACTOR, value * FACTOR


def nudged(values: dict[str, float], names: list[str], rng: np.random.Generator) -> dict[str, float]:
    trial = dict(values)
    for name in map(str, rng.choice(names, min(MOVED, len(names)), replace=False)):
        low, high = limits(name)
        value = np.clip(trial.get(name, getattr(Tuning, name)) * (high / low) ** rng.normal(0, STRIDE), low, high)
        trial[name] = max(1, round(value)) if Tuning.__annotations__[name] is int else float(f"{value:.3g}")
    return trial


@dataclass(frozen=True)
class Half(Corpus):
    """Every other reader and measured room of a corpus."""

    held_out: bool

    def groups(self, kind: str) -> list[list[Path]]:
        return super().groups(kind)[self.held_out :: 2]


@cache
def _scene(half: Half, family: str, seed: int):
    return draw(SCENES[family], half, f"{family}, held out" if half.held_out else f"{family}, tuning", seed)


def _score(values: dict[str, float], half: Half, case: tuple[str, int, System]) -> float:
    family, seed, system = case
    scene = _scene(half, family, seed)
    run = system.run(scene, tuning=Tuning(**values))
    gain = scene.gain(run.audio) if scene.talkers else 0.0
    return gain - MISCOUNT_DB * abs(len(run.findings.found) - scene.talkers)


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m tools.tune", description=__doc__, epilog=SYNTAX, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("corpus", type=Path, metavar="CORPUS", help="as for tools.quality")
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--only", nargs="+", default=[""], metavar="PREFIX", help="of the constants to move")
    parser.add_argument("--start", nargs="+", default=[], metavar="NAME=VALUE")
    parser.add_argument("--families", nargs="+", choices=SCENES, default=USUAL, metavar="FAMILY")
    parser.add_argument("--systems", nargs="+", default=["live"], metavar="SYSTEM")
    parser.add_argument("--rooms", type=int, default=3, help="of each family, in each half")
    parser.add_argument("--seed", type=int, default=0, help="of the search")
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    names = [name for name in Tuning.__annotations__ if name.startswith(tuple(options.only))]
    best = {name: float(value) for name, value in (pair.split("=") for pair in options.start)}
    if not names or best.keys() - Tuning.__annotations__.keys():
        parser.error("rtstf/engine/tuning.py has no such constant")
    systems, rng = list(map(System.parse, options.systems)), np.random.default_rng(options.seed)
    cases = [
        (family, seed, system) for family in options.families for seed in range(options.rooms) for system in systems
    ]
    with ProcessPoolExecutor(options.jobs) as pool:

        def objective(values: dict[str, float], held_out: bool = False) -> float:
            return float(np.mean(list(pool.map(partial(_score, values, Half(options.corpus, held_out)), cases))))

        record = -math.inf
        for number in range(options.trials + 1):
            trial = nudged(best, names, rng) if number else best
            if (score := objective(trial)) > record:
                best, record = trial, score
                print(f"Trial {number}: {score:.2f} dB with {best}", file=sys.stderr, flush=True)
        rows = [("Present", objective({}), objective({}, True)), ("Found", record, objective(best, True))]
    rows = [[name, *(f"{score:.2f}" for score in scores)] for name, *scores in rows]
    print_table("The objective, in dB", ["Constants", "Searched on", "Held out"], rows)
    changes = ([name, f"{getattr(Tuning, name):g}", f"{value:g}"] for name, value in best.items())
    print_table("The changes", ["Constant", "Present", "Found"], changes)


if __name__ == "__main__":
    try:
        main()
    except (Error, Missing) as error:
        sys.exit(str(error))
