"""Each promise of speed. A case returns the seconds that it took, and the seconds that it is held against."""

import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial

import numpy as np

from rtstf import Separator
from tools.quality.peers import fastmnmf2
from tools.rigs.daemon import COMMAND
from tools.rigs.jack_server import JackServer
from tools.scenes.scene import amplitude
from tools.speed import interfaces
from tools.speed.bench import SCENE_S, SHORT_S, USUAL, Bench, Case, Shape, Times, command, print_limits, run, timed

LONG_S = 600
STEADY_S = 60
TINY_S = 0.2  # an input whose time is all start-up
BLOCK_MS = 8
FIRST_RUN_S = 30


def slowest_calls(bench: Bench, preset: str) -> Times:
    pieces = interfaces.blocks(bench.clip(bench.long(STEADY_S)), BLOCK_MS)

    def work() -> float:
        process = Separator(USUAL.rate, USUAL.channels, preset=preset).process
        return float(np.percentile([timed(partial(process, piece)) for piece in pieces], 99.9))

    return bench.best(work), BLOCK_MS / 1000


def overhead(bench: Bench, interface: Callable[..., float]) -> Times:
    clip = bench.clip(bench.long(LONG_S))
    start_up = bench.best(interface, bench.clip(TINY_S))
    return bench.best(interface, clip) - start_up, bench.best(interfaces.stream, clip, "default", 1000)


def against_causal(bench: Bench) -> Times:
    clip = bench.clip(bench.long(LONG_S))
    return bench.best(interfaces.file, clip), bench.best(interfaces.causal, clip)


def against_fastmnmf2(bench: Bench) -> Times:
    """Both on the same array in memory, without start-up. The peer is slow enough to time once."""
    scene = bench.scene()
    fastmnmf2(scene.cut(0, TINY_S))
    return bench.best(interfaces.array, bench.clip(SCENE_S)), timed(partial(fastmnmf2, scene), time.process_time)


def large_array(bench: Bench) -> Times:
    clip = bench.clip(SCENE_S, Shape(16, 48_000, 4))
    return bench.best(interfaces.stream, clip, "default", 10, 4), clip.seconds


def imports(bench: Bench) -> float:
    return bench.best(timed, partial(run, sys.executable, "-c", "import numba, scipy.signal"))


def start_up(bench: Bench, word: str) -> Times:
    return bench.best(command, word), imports(bench)


def list_devices(bench: Bench) -> Times:
    with JackServer() as server:  # so that there is one to list
        return bench.best(partial(command, "devices", env=server.env)), imports(bench)


def short_file(bench: Bench) -> Times:
    return bench.best(interfaces.file, bench.clip(SHORT_S)), imports(bench)


def first_run(bench: Bench) -> Times:
    """With empty cache folders. It must say that it compiles, and the second run must not."""
    clip = bench.clip(SHORT_S)
    with tempfile.TemporaryDirectory() as empty:
        caches = dict.fromkeys(("NUMBA_CACHE_DIR", "XDG_CACHE_HOME"), empty)
        separate = partial(run, COMMAND, "separate", clip.path, "-o", empty, "--overwrite", env=caches)
        start = time.perf_counter()
        first = separate().stderr
        spent = time.perf_counter() - start
        second = separate().stderr
    if b"compil" not in first.lower() or b"compil" in second.lower():
        sys.exit(f"only the first run should say that it compiles, and they said {first!r} and {second!r}")
    return spent, FIRST_RUN_S


def faint_input(bench: Bench, level: float) -> Times:
    """After ordinary speech, so that there are statistics to decay."""
    speech = interfaces.blocks(bench.clip(bench.long(STEADY_S)), interfaces.BLOCK_MS)

    def after_speech(pieces: list[np.ndarray]) -> float:
        separator = Separator(USUAL.rate, USUAL.channels)
        interfaces.feed(separator, speech[: len(speech) // 4])
        return interfaces.feed(separator, pieces)

    return bench.best(after_speech, [piece * np.float32(level) for piece in speech]), bench.best(after_speech, speech)


IMPORTS = "importing numba and scipy.signal"
CASES: dict[str, Case] = {
    **{
        f"The slowest 1 in 1,000 calls of `process`, `{preset}`": (
            f"the block's {BLOCK_MS} ms",
            0.1,
            partial(slowest_calls, preset=preset),
        )
        for preset in ("default", "low-latency")
    },
    "`separate --causal`, less start-up": ("the engine alone", 1.3, partial(overhead, interface=interfaces.causal)),
    "Pipes, less start-up": ("the engine alone", 1.3, partial(overhead, interface=interfaces.pipes)),
    "`separate`": ("`separate --causal`", 5, against_causal),
    "`rtstf.separate`": ("FastMNMF2, 50 iterations", 1 / 20, against_fastmnmf2),
    "16 microphones, 48 kHz, 4 sources": ("real time", 1 / 5, large_array),
    **{f"`rtstf {word}`": (IMPORTS, 1 / 3, partial(start_up, word=word)) for word in ("--help", "presets")},
    "`rtstf devices`": (IMPORTS, 1 / 3, list_devices),
    f"A {SHORT_S}-second file": (IMPORTS, 1.5, short_file),
    "The first run ever": (f"{FIRST_RUN_S} s", 1, first_run),
    "Digital silence": ("speech", 1, partial(faint_input, level=0)),
    **{f"Speech {db} dB down": ("speech", 1, partial(faint_input, level=amplitude(-db))) for db in (100, 400)},
}


def measure(bench: Bench) -> None:
    title = f"Limits, on {USUAL} unless stated; files and pipes carry {bench.long(LONG_S):g} s"
    print_limits(title, bench, CASES)
