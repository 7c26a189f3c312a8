"""`rtstf separate` at scale: memory, an hour's file, --jobs and refusals. It needs 7 GB of scratch space."""

import shutil
import struct
import sys
from functools import cache, partial
from pathlib import Path

import soundfile

from tools.rigs.daemon import COMMAND
from tools.speed.bench import USUAL, Bench, Case, Shape, Times, print_limits, run

HOUR_S, CORPUS_FILE_S, CORPUS_FILES = 3_600, 300, 16
WIDE = Shape(8, 48_000, 3)
MODES = {"`separate`": (), "`separate --causal`": ("--causal",)}
MOST_MB, REFUSAL_S = 400, 2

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


@cache
def separating(path: Path, *options: object, code: int = 0, memory_cap: int = 0) -> tuple[float, float]:
    """Return the seconds and the peak MB of one run."""
    output = path.with_name("results")
    done = run(sys.executable, "-c", METER, memory_cap, COMMAND, "separate", path, "-o", output, "-n", 3, *options)
    shutil.rmtree(output, ignore_errors=True)
    returned, seconds, megabytes = map(float, done.stdout.split())
    if returned != code or b"Traceback" in done.stderr:
        sys.exit(f"separating {path} returned {returned:.0f}: {done.stderr!r}")
    return seconds, megabytes


@cache
def recording(bench: Bench, seconds: float, shape: Shape = USUAL) -> Path:
    """As `Bench.clip`, but in 16 bits and never whole in memory."""
    path, mix = bench.folder / f"{shape.channels}x{seconds:g}s.wav", bench.scene(shape).mix
    with soundfile.SoundFile(path, "w", shape.rate, shape.channels, "PCM_16") as file:
        while (left := round(seconds * shape.rate) - file.frames) > 0:
            file.write(mix[:left])
    return path


def wide(bench: Bench, times: int) -> Path:
    return recording(bench, times * bench.long(HOUR_S / 10), WIDE)


def memory(bench: Bench, times: int, options: tuple[str, ...]) -> Times:
    return separating(wide(bench, times), *options)[1], MOST_MB


def scaling(bench: Bench, options: tuple[str, ...]) -> Times:
    return separating(wide(bench, 10), *options)[0], separating(wide(bench, 1), *options)[0]


def jobs(bench: Bench) -> Times:
    (corpus := bench.folder / "corpus").mkdir()
    for number in range(CORPUS_FILES):
        shutil.copy(recording(bench, bench.long(CORPUS_FILE_S)), corpus / f"{number}.wav")
    return separating(corpus, "--jobs", 2)[0], separating(corpus, "--jobs", 1)[0]


def refusal(bench: Bench, offset: int, claim: bytes) -> Times:
    header, path = recording(bench, 1).read_bytes(), bench.folder / f"absurd{offset}.wav"
    path.write_bytes(header[:offset] + claim + header[offset + len(claim) :])
    return separating(path, code=1, memory_cap=10**9)[0], REFUSAL_S


CASES: dict[str, Case] = {
    **{
        f"Refusing a header that claims {name}, in 1 GB": (
            f"{REFUSAL_S} s",
            1,
            partial(refusal, offset=at, claim=claim),
        )
        for name, at, claim in (
            ("10,000 channels", 22, struct.pack("<H", 10_000)),
            ("1 GHz", 24, struct.pack("<I", 10**9)),
        )
    },
    f"`--jobs 2`, on {CORPUS_FILES} files": ("`--jobs 1`", 1 / 1.8, jobs),
    **{
        f"Peak MB of {mode}, on the {name} file": (f"{MOST_MB} MB", 1, partial(memory, times=times, options=options))
        for mode, options in MODES.items()
        for name, times in (("short", 1), ("long", 10))
    },
    **{
        f"{mode}, on the long file": ("the short file", 11, partial(scaling, options=options))
        for mode, options in MODES.items()
    },
}


def measure(bench: Bench) -> None:
    separating(recording(bench, 1))  # so that no case compiles
    print_limits(
        f"Files: the short one holds {bench.long(HOUR_S / 10):g} s of {WIDE}, the long one ten times that", bench, CASES
    )
