"""The inputs and the stopwatch."""

import os
import platform
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from tools.markdown import print_table
from tools.rigs.daemon import COMMAND, NO_SOUND
from tools.scenes.corpus import Corpus
from tools.scenes.room import circle
from tools.scenes.scene import Scene, at_table

SHORT_S = 5
SCENE_S = 20  # longer inputs repeat it
DIAMETER = 0.081  # m, as on the respeaker-4mic board


@dataclass(frozen=True)
class Shape:
    channels: int = 4
    rate: int = 16_000
    talkers: int = 3

    def __str__(self) -> str:
        return f"{self.channels} microphones, {self.rate / 1000:g} kHz, {self.talkers} talkers"


USUAL = Shape()


@dataclass(frozen=True)
class Clip:
    """One input, in memory and as a float WAV file."""

    audio: np.ndarray
    rate: int
    path: Path

    @property
    def seconds(self) -> float:
        return len(self.audio) / self.rate


@dataclass(frozen=True)
class Bench:
    corpus: Path
    folder: Path  # for scratch files
    repeats: int
    scale: float
    only: str

    def long(self, seconds: float) -> float:
        return max(2 * SHORT_S, seconds * self.scale)

    def chosen(self, cases: dict[str, Any]) -> list[tuple[str, Any]]:
        return [(name, case) for name, case in cases.items() if self.only.casefold() in name.casefold()]

    def scene(self, shape: Shape = USUAL) -> Scene:
        """Talkers who all speak at once, which is the most work."""
        rng, microphones = np.random.default_rng(shape.channels), circle(shape.channels, DIAMETER)
        return at_table(
            Corpus(self.corpus), rng, shape.talkers, seconds=SCENE_S, rate=shape.rate, microphones=microphones
        )

    def clip(self, seconds: float, shape: Shape = USUAL) -> Clip:
        return self.save(f"{seconds:g}s.wav", self.scene(shape).mix, seconds, shape.rate)

    def save(self, name: str, audio: np.ndarray, seconds: float, rate: int = USUAL.rate) -> Clip:
        """Repeat or cut `(frames, channels)` to a length."""
        clip = Clip(np.resize(audio, (round(seconds * rate), audio.shape[1])), rate, self.folder / name)
        clip.path.parent.mkdir(exist_ok=True)
        soundfile.write(clip.path, clip.audio, rate, "FLOAT")
        return clip

    def best(self, work: Callable[..., float], *arguments: object) -> float:
        return min(work(*arguments) for _ in range(self.repeats))


Times = tuple[float, float]  # what a case took, and what that is held against
Case = tuple[str, float, Callable[[Bench], Times]]  # the name of the latter, the limit of their ratio, and the case


def print_limits(title: str, bench: Bench, cases: dict[str, Case]) -> None:
    def row(name: str, against: str, limit: float, case: Callable[[Bench], Times]) -> list[str]:
        spent, allowed = case(bench)
        ratio = f"{spent / allowed:.3g}" + " (over)" * (spent / allowed > limit)
        return [name, f"{spent:.3g}", against, ratio, f"{limit:.2g}"]

    rows = (row(name, *case) for name, case in bench.chosen(cases))
    print_table(title, ["What", "Seconds or MB", "Against", "Ratio", "Limit"], rows)


def timed(work: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    start = clock()
    work()
    return clock() - start


def run(*words: object, env: dict[str, str] | None = None, **options: Any) -> subprocess.CompletedProcess:
    """Run a program away from the machine's sound servers. A failure ends the benchmark: it is no time to report."""
    environment = os.environ | NO_SOUND | (env or {})
    done = subprocess.run(list(map(str, words)), env=environment, capture_output=True, **options)
    if done.returncode:
        sys.exit(f"{done.args} failed: {done.stderr.decode(errors='replace')}")
    return done


def command(*arguments: object, **options: Any) -> float:
    """Return the wall time of the installed command."""
    return timed(lambda: run(COMMAND, *arguments, **options))


def short_and_long(short: float, long: float, long_audio: float) -> str:
    """Show the seconds that a short input took, and how many times real time a long one ran at."""
    return f"{short:.2f} s, {long_audio / long:.0f}×"


def machine() -> str:
    import numba
    from llvmlite.binding import get_host_cpu_name

    target = numba.config.CPU_NAME or "this processor"
    return (
        f"{platform.system()} on {platform.machine()} ({get_host_cpu_name()}), {os.cpu_count()} cores; "
        f"Python {platform.python_version()}; numba {numba.__version__}, compiling for {target}"
    )
