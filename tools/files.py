"""Measure `rtstf separate` as a command: memory, scaling, --jobs, overhead and start-up. Exits 1 past a limit.

python -m tools.files                        # everything; needs 7 GB of scratch space and two idle cores
python -m tools.files long --scale 0.05      # one part, on recordings a twentieth as long
"""

import argparse
import shutil
import struct
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

import rtstf
from rtstf.audio.files import AudioWriter
from tools.markdown import print_table
from tools.scenes.corpus import Corpus
from tools.scenes.room import circle
from tools.scenes.scene import at_table

COMMAND = Path(sysconfig.get_path("scripts"), "rtstf")
VOICES = Corpus(Path(__file__).parent.parent / "tests" / "data")
MODES = {"default": [], "--causal": ["--causal"]}
SCENE_S = 20  # longer recordings repeat one scene of three talkers
REPEATS = 3  # short measurements are the best of this many

# A child's peak memory starts from its parent's, so the command is measured from a small process.
METER = """
import resource, subprocess, sys, time
cap = int(sys.argv[1])
limit = (lambda: resource.setrlimit(resource.RLIMIT_AS, (cap, cap))) if cap else None
start = time.perf_counter()
code = subprocess.run(sys.argv[2:], stdout=subprocess.DEVNULL, preexec_fn=limit).returncode
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(code, time.perf_counter() - start, peak / 1e6)
"""


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    megabytes: float


@dataclass(frozen=True)
class Figure:
    what: str
    value: float
    at_most: float = np.inf
    at_least: float = -np.inf

    @property
    def holds(self) -> bool:
        return self.at_least <= self.value <= self.at_most

    def row(self) -> list[str]:
        limits = [f"{sign} {x:g}" for sign, x in (("≥", self.at_least), ("≤", self.at_most)) if np.isfinite(x)]
        return [self.what, f"{self.value:.3g}", ", ".join(limits) + ("" if self.holds else " MISSED")]


def cost(*command: object, code: int = 0, memory_cap: int = 0) -> Cost:
    meter = [sys.executable, "-c", METER, str(memory_cap), *map(str, command)]
    done = subprocess.run(meter, capture_output=True, text=True, check=True)
    returned, seconds, megabytes = map(float, done.stdout.split())
    if returned != code or "Traceback" in done.stderr:
        sys.exit(f"{command} returned {returned:.0f}: {done.stderr}")
    return Cost(seconds, megabytes)


def best(measure: Callable[[], Cost]) -> Cost:
    return min(measure() for _ in range(REPEATS))


def separating(path: Path, *options: object) -> Cost:
    output = path.with_name("results")
    measured = cost(COMMAND, "separate", path, "-o", output, "-n", 3, *options)
    shutil.rmtree(output)
    return measured


def recording(path: Path, seconds: float, rate: int = 16_000, channels: int = 4) -> Path:
    scene = at_table(VOICES, np.random.default_rng(7), 3, seconds=SCENE_S, rate=rate, microphones=circle(channels))
    frames = round(seconds * rate)
    with AudioWriter(path, rate, channels, "PCM_16", frames=frames) as writer:
        while writer.frames < frames:
            writer.write(scene.mix[: frames - writer.frames])
    return path


def long(folder: Path, scale: float) -> Iterator[Figure]:
    """An hour of 8 channels at 48 kHz, against six minutes."""
    minutes = 6 * scale, 60 * scale
    paths = [recording(folder / f"{length:g}.wav", 60 * length, 48_000, 8) for length in minutes]
    for mode, options in MODES.items():
        short, hour = (separating(path, *options) for path in paths)
        yield Figure(f"{mode}, {minutes[1]:g} min: peak MB", hour.megabytes, at_most=400)
        yield Figure(f"{mode}, {minutes[0]:g} min: peak MB", short.megabytes, at_most=400)
        yield Figure(f"{mode}, {minutes[1]:g} min: times real time", 60 * minutes[1] / hour.seconds)
        yield Figure(f"{mode}: time for ten times the audio", hour.seconds / short.seconds, at_most=11)


def jobs(folder: Path, scale: float) -> Iterator[Figure]:
    """Sixteen recordings of 4 channels at 16 kHz, on one core and on two."""
    (corpus := folder / "corpus").mkdir()
    first = recording(corpus / "0.wav", 300 * scale)
    for number in range(1, 16):
        shutil.copy(first, corpus / f"{number}.wav")
    one, two = (separating(corpus, "--jobs", count).seconds for count in (1, 2))
    yield Figure(f"--jobs 1, files of {5 * scale:g} min: seconds", one)
    yield Figure("--jobs 2: times as fast", one / two, at_least=1.8)


def overhead(folder: Path, scale: float) -> Iterator[Figure]:
    """Ten minutes of 4 channels at 16 kHz, less start-up, against `Separator.process` on the same audio in memory."""
    path, tiny = recording(folder / "ten.wav", 600 * scale), recording(folder / "tiny.wav", 0.1)
    audio, rate = soundfile.read(path, dtype="float32")

    def engine() -> Cost:
        separator = rtstf.Separator(rate, audio.shape[1], 3)
        start = time.perf_counter()
        for at in range(0, len(audio), rate):
            separator.process(audio[at : at + rate])
        return Cost(time.perf_counter() - start, 0)

    def net(*options: str) -> float:
        return best(lambda: separating(path, *options)).seconds - best(lambda: separating(tiny, *options)).seconds

    alone, causal = best(engine).seconds, net("--causal")
    yield Figure(f"The engine alone, {10 * scale:g} min: seconds", alone)
    yield Figure("--causal: times the engine", causal / alone, at_most=1.3)
    yield Figure("default: times --causal", net() / causal, at_most=5)


def start(folder: Path, scale: float) -> Iterator[Figure]:
    """Start-up, against importing numba and scipy.signal."""
    imports = best(lambda: cost(sys.executable, "-c", "import numba, scipy.signal")).seconds
    yield Figure("The imports: seconds", imports)
    for name in "--help", "presets":
        seconds = best(lambda name=name: cost(COMMAND, name)).seconds
        yield Figure(f"{name}: times the imports", seconds / imports, at_most=0.33)
    path = recording(folder / "five.wav", 5)
    for mode, options in MODES.items():
        seconds = best(lambda options=options: separating(path, *options)).seconds
        yield Figure(f"{mode}, 5 s: times the imports", seconds / imports, at_most=1.5)


def refusals(folder: Path, scale: float) -> Iterator[Figure]:
    """Absurd headers, under a memory cap of 1 GB."""
    header = recording(folder / "sane.wav", 1).read_bytes()
    claims = {"10,000 channels": (22, "<H", 10_000), "1 GHz": (24, "<I", 10**9)}
    for claim, (offset, form, value) in claims.items():
        struct.pack_into(form, absurd := bytearray(header), offset, value)
        (path := folder / "absurd.wav").write_bytes(absurd)
        refusal = cost(COMMAND, "separate", path, "-o", folder, code=1, memory_cap=10**9)
        yield Figure(f"{claim}: seconds to refuse", refusal.seconds, at_most=2)


def main() -> None:
    parts = {part.__name__: part for part in (start, refusals, overhead, jobs, long)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--scale", type=float, default=1, help="of the long recordings' lengths")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"no part is named {unknown.pop()}")
    rtstf.separate(np.random.default_rng(0).normal(size=(16_000, 2)), 16_000)  # compile first
    missed = False
    for name in arguments.parts or parts:
        with tempfile.TemporaryDirectory() as folder:
            figures = list(parts[name](Path(folder), arguments.scale))
        print_table(parts[name].__doc__, ["What", "Measured", "Limit"], map(Figure.row, figures))
        missed |= not all(figure.holds for figure in figures)
    sys.exit(missed)


if __name__ == "__main__":
    main()
