"""What `live` costs on a sound server, with its helper processes, between a virtual microphone and speaker."""

import sys
import time

import psutil

from tools.markdown import print_table
from tools.rigs import jack_server
from tools.rigs.daemon import Daemon
from tools.speed.bench import USUAL, Bench, Shape

LISTEN_S = 20
BLOCK = 256  # frames
CASES = [
    *((USUAL, preset) for preset in ("default", "low-latency", "light")),
    *((shape, "default") for shape in (Shape(4, 96_000, 3), Shape(16, 48_000, 4))),
]


def measure(bench: Bench) -> None:
    if lacking := jack_server.missing():
        print(f"Left out the devices: this {lacking}", file=sys.stderr)
        return

    def row(name: str, shape: Shape, preset: str) -> list:
        with jack_server.JackServer(shape.rate, BLOCK) as server:
            server.microphone("mic", bench.scene(shape).mix)
            server.speaker("speaker", 4)
            options = ["--input", "mic", "--output", "speaker", "--preset", preset]
            with Daemon(bench.folder / server.name, *options, env=server.env) as daemon:
                daemon.until_event("started")
                processes = [psutil.Process(pid) for pid in daemon.processes()]
                used, heard = _processor_time(processes), daemon.seconds_recorded()
                time.sleep(bench.long(LISTEN_S))
                load = (_processor_time(processes) - used) / (daemon.seconds_recorded() - heard)
                return [name, 100 * load, sum(process.memory_info().rss for process in processes) // 10**6]

    cases = bench.chosen({f"{shape}, `{preset}`": (shape, preset) for shape, preset in CASES})
    title = f"`live --output --record` on JACK, in blocks of {BLOCK} frames"
    print_table(title, ["Case", "% of one core", "Resident MB"], (row(name, *case) for name, case in cases))


def _processor_time(processes: list[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)
