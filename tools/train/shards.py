"""Examples by the quarter of an hour, each made once from its own seed and kept in a folder."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from zlib import crc32

import numpy as np
from rich.progress import track

from tools.scenes.anything import anything, pick
from tools.scenes.corpus import Corpus
from tools.scenes.stock import stock_of
from tools.train.examples import Examples, any_options, examples_of

SHARD_S = 900
SECONDS = {8: 30, 14: 62, 40: 8}  # of a scene, and how often. Short scenes have more births
RATES = {16_000: 65, 8000: 35}


def make(corpus: Corpus, part: str, seed: int, number: int, seconds: float = SHARD_S) -> Examples:
    """`part` is "train" or "held-out", or "whole" for a corpus that only judges, whose sounds are left as they are."""
    stock = stock_of(corpus) if part == "whole" else stock_of(corpus).part(part == "held-out").vary()
    rng, made = np.random.default_rng([seed, crc32(part.encode()), number]), []
    while seconds > 0:
        scene = anything(stock, rng, pick(rng, SECONDS), pick(rng, RATES))
        made.append(examples_of(scene, rng, **any_options(rng, scene)))
        seconds -= scene.seconds
    return Examples.joined(made)


def load(folder: Path, corpus: Corpus, part: str, seed: int, hours: float, jobs: int) -> Examples:
    """Make the shards that the folder lacks, and return them all."""
    folder.mkdir(parents=True, exist_ok=True)
    files = [folder / f"{part}-{seed}-{number}.npz" for number in range(max(1, round(hours * 3600 / SHARD_S)))]
    if missing := {number: file for number, file in enumerate(files) if not file.exists()}:
        with ProcessPoolExecutor(jobs) as pool:
            done = pool.map(partial(_save, corpus, part, seed), missing, missing.values())
            list(track(done, f"Making {part} examples", len(missing)))
    return Examples.joined([Examples(**np.load(file)) for file in files])


def _save(corpus: Corpus, part: str, seed: int, number: int, file: Path) -> None:
    draft = file.with_name(f"draft-{file.name}")
    np.savez(draft, **make(corpus, part, seed, number)._asdict())
    draft.replace(file)
