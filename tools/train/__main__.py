"""Train the speech network on a corpus, write its weights, and print how it does on what was held out."""

import argparse
from importlib.resources import files
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from tools import cache
from tools.scenes.corpus import Corpus, Missing
from tools.train import measures, shards

WEIGHTS = Path(str(files("rtstf.engine.speech") / "weights.npz"))


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m tools.train", description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("corpus", type=Path, help="a folder with speech/<reader>/, and perhaps noise/, music/ and vocal/")
    add(
        "--cache",
        type=Path,
        default=cache.FOLDER / "train",
        help="keeps the examples; empty it when the engine changes",
    )
    add("--hours", type=float, default=10, help="of scenes to train on")
    add("--updates", type=int, default=18_000, help="of the weights; with 0, those in --out are only judged")
    add("--start", type=Path, help="weights to fine-tune")
    add("--out", type=Path, default=WEIGHTS, help="the weights to write")
    add("--judge", type=Path, help="another corpus, on which to measure as well")
    add("--seed", type=int, default=0, help="of the scenes and of the training")
    add("--jobs", type=int, default=2, help="processes that make examples")
    args = parser.parse_args()

    def load(folder: Path, part: str, hours: float) -> shards.Examples:
        try:
            return shards.load(args.cache, Corpus(folder), part, args.seed, hours, args.jobs)
        except Missing as error:
            parser.exit(1, f"{error}\n")

    with threadpool_limits(1):
        judges = {"Held out": load(args.corpus, "held-out", 0.5)}
        if args.judge:
            judges["The other corpus"] = load(args.judge, "whole", 0.5)
        examples = load(args.corpus, "train", args.hours) if args.updates else None
    if examples:
        from tools.train.fit import fit  # late, so that the processes above are not forked with PyTorch's threads

        weights = fit(examples, args.updates, args.seed, args.start and dict(np.load(args.start)))
        np.savez_compressed(args.out, **weights)
    for title, each in judges.items():
        measures.report(title, dict(np.load(args.out)), each)


if __name__ == "__main__":
    main()
