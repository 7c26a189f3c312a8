"""Measure how well rtstf separates, on scenes drawn from a corpus, and print Markdown tables."""

import argparse
import sys
from pathlib import Path

from rtstf.errors import Error
from tools.quality import (
    arrival,
    counting,
    diarisation,
    directions,
    everyday,
    inputs,
    long_file,
    microphones,
    onsets,
    pause,
    peers,
    recognition,
    separation,
    warm_start,
    wrong_count,
)
from tools.quality.bench import SCENES, Bench
from tools.quality.systems import SYNTAX, System
from tools.scenes import corpus

# Each has a docstring, the SYSTEMS that it measures unless others are named, and `measure(bench)`.
MEASURES = {
    module.__name__.rpartition(".")[2].replace("_", "-"): module
    for module in (
        *(separation, peers, everyday, counting, arrival, onsets, pause, wrong_count, diarisation, recognition),
        *(long_file, warm_start, directions, microphones, inputs),
    )
}


def main() -> None:
    listing = "\n".join(f"{name:14}{module.__doc__.splitlines()[0]}" for name, module in MEASURES.items())
    parser = argparse.ArgumentParser(
        prog="python -m tools.quality",
        description=f"{__doc__}\n\n{listing}",
        epilog=f"{SYNTAX}\n\nThe corpus: {corpus.__doc__}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("measure", choices=[*MEASURES, "all"], metavar="MEASURE", help="one of those above, or all")
    parser.add_argument("corpus", type=Path, metavar="CORPUS", help="a folder laid out as below")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2], help="a scene for each (default: 0 1 2)")
    parser.add_argument("--systems", nargs="+", metavar="SYSTEM", help="in place of the measure's own")
    parser.add_argument("--families", nargs="+", choices=SCENES, metavar="FAMILY", help=", ".join(SCENES))
    parser.add_argument("--minutes", type=float, help="the length of the pause, or of the long file")
    options = parser.parse_args()
    material = corpus.Corpus(options.corpus)
    material.groups("speech")
    for module in MEASURES.values() if options.measure == "all" else [MEASURES[options.measure]]:
        systems = [System.parse(name) for name in options.systems or module.SYSTEMS]
        module.measure(Bench(material, options.seeds, systems, options.families, options.minutes))


if __name__ == "__main__":
    try:
        main()
    except (Error, corpus.Missing) as error:
        sys.exit(str(error))
