"""Time rtstf, and print Markdown tables. Every time is the best of several runs, with compiled code cached.

engine    Separator.process as a multiple of the bare FFTs, beside its limits
limits    each promise of speed as a ratio, beside its limit
features  each feature and each size of array, through each interface, on short and long input
commands  the other options of separate and live, and unmix, analyze and score
files     memory and time on an hour's file, --jobs, and refusals, each from one run
devices   the load of live on a JACK server
"""

import argparse
import os
import tempfile
from importlib import import_module
from pathlib import Path

PARTS = ("engine", "limits", "features", "commands", "files", "devices")
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# Naming the processor alone would leave numba the features of this one.
AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m tools.speed", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", nargs="?", default="all", choices=[*PARTS, "all"])
    parser.add_argument("--avx2", action="store_true", help="hold numba to AVX2, as on most desktops and laptops")
    parser.add_argument("--repeats", type=int, default=3, help="runs of each case (default: 3)")
    parser.add_argument("--scale", type=float, default=1, help="shorten the long inputs by this factor, for a trial")
    parser.add_argument("--only", default="", metavar="TEXT", help="just the rows whose names hold this")
    parser.add_argument("--corpus", type=Path, default=Path(__file__).parents[2] / "tests" / "data", help="of speech")
    options = parser.parse_args()
    os.environ.update(ONE_THREAD | (AVX2 if options.avx2 else {}))  # before numpy and numba load, here and in commands

    from tools.speed.bench import Bench, machine

    print(f"{machine()}\n")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options.corpus, Path(folder), options.repeats, options.scale, options.only)
        for part in PARTS if options.part == "all" else [options.part]:
            import_module(f"tools.speed.{part}").measure(bench)


if __name__ == "__main__":
    main()
