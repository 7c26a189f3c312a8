"""Rerun the experiments of the paper on space-time-frequency diversity, and print its tables as Markdown.

    python -m tools.paper [--icalab FOLDER] [--speech FOLDER] [--draw N] [--noise DB] [--methods NAME...]
    python -m tools.paper --speed

Most families are stand-ins (see families.py), so the counts are no reproduction of the published ones.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from rtstf import stf
from tools.families import families, voice

GOOD = 0.1  # a family is solved under this PI, on every matrix
MATRICES = 5
TRANSFORMS = {"TD": stf.TD, "TF": stf.TF, "FD": stf.FD}
PUBLISHED = {"STF-ER": ("7", "6"), "STF-ER-OP": ("not counted", "9")}  # identity, random


def fastica(mixture, _):
    from sklearn.decomposition import FastICA

    return FastICA(max_iter=1000, random_state=0).fit(mixture).components_


def picard(mixture, _, **options):
    from picard import picard as solve

    whitening, rotation, _ = solve(mixture.T, random_state=0, **options)
    return rotation @ whitening


def oracle(transform):
    return lambda mixture, sources: stf.stf_oracle(mixture, sources, transform).demixing


METHODS = {
    "STF-SOFT": lambda mixture, _: stf.stf_soft(mixture).demixing,
    "STF-ER": lambda mixture, _: stf.stf_er(mixture).demixing,
    "STF-ALL": lambda mixture, _: stf.stf_all(mixture).demixing,
    "FastICA": fastica,
    "Picard-O": picard,
    "Picard": lambda *given: picard(*given, ortho=False, extended=True),
    **{f"STF-{name}-OP": oracle(transform) for name, transform in (TRANSFORMS | {"ER": None}).items()},
}


def index(method, sources, mixing, noise):
    """The PI, with outputs scaled to unit power as the sources are, so that no method gains by its scaling."""
    mixture = sources @ mixing.T
    mixture = mixture + noise * mixture.std()
    demixing = METHODS[method](mixture, sources)
    return stf.performance_index(demixing / np.sqrt(np.mean((mixture @ demixing.T) ** 2, axis=0))[:, None], mixing)


def matrices(family, draw):
    count = family.sources.shape[1]
    return np.random.default_rng([draw, *family.name.encode()]).uniform(-1, 1, (MATRICES, count, count))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(title, *columns):
    print(f"\n### {title}\n")
    row(*columns)
    print("|" + "---|" * len(columns))


def measures(chosen, draw):
    heading(
        "Disjointness of the sources (aWDO / mWDO), and efficiency of a random mixture (eff(0.95) / sumeff)",
        *("Family", "Origin", *(f"{kind} {name}" for kind in ("WDO", "eff") for name in TRANSFORMS)),
    )
    for family in chosen:
        mixture = family.sources @ matrices(family, draw)[0].T
        apart = [stf.disjointness(family.sources, t) for t in TRANSFORMS.values()]
        sparse = [f"{stf.efficiency(mixture, t):.2f} / {stf.sumeff(mixture, t):.2f}" for t in TRANSFORMS.values()]
        row(family.name, family.origin, *(f"{d.awdo:.2f} / {d.mwdo:.2f}" for d in apart), *sparse)


def indices(chosen, methods, draw, noise_db, *, identity):
    heading(
        "PI under identity mixing" if identity else f"The worst PI under {MATRICES} random mixings", "Family", *methods
    )
    solved = np.zeros(len(methods), int)
    for family in chosen:
        mixings = [np.eye(family.sources.shape[1])] if identity else matrices(family, draw)
        noise = 10 ** (-noise_db / 20) * np.random.default_rng(draw).standard_normal(family.sources.shape)
        worst = np.array([max(index(method, family.sources, a, noise) for a in mixings) for method in methods])
        solved += family.counted & (worst < GOOD)
        name = family.name if family.counted else f"{family.name} (not counted)"
        row(name, *(f"**{pi:.3f}**" if pi < GOOD else f"{pi:.3f}" for pi in worst))
    row("Solved here, of 10", *solved)
    row("Published, on the real sets", *(PUBLISHED.get(method, ("", ""))[not identity] for method in methods))


def speed():
    """CPU time, the least of five turns taken by each in alternation."""
    from sklearn.decomposition import FastICA

    def least(*runs):
        times = np.zeros((5, len(runs)))
        for turn, k in np.ndindex(times.shape):
            start = time.process_time()
            runs[k]()
            times[turn, k] = time.process_time() - start
        return times.min(axis=0)

    rng, shape = np.random.default_rng(0), (100_000, 10)
    inputs = {
        "Voices": np.column_stack([voice(rng, shape[0]) for _ in range(shape[1])]),
        "Sparse in time": rng.standard_normal(shape) * (rng.random(shape) < 0.05),
        "Laplacian noise": rng.laplace(size=shape),
    }
    heading("CPU time on 10 sensors by 100,000 samples", "Sources", "STF-ER / FastICA", "STF-ER on 4 times the samples")
    for name, sources in inputs.items():
        x = sources @ rng.uniform(-1, 1, (10, 10))
        long = np.tile(x, (4, 1))
        ours, theirs, longer = least(
            lambda x=x: stf.stf_er(x).sources(x),
            lambda x=x: FastICA(random_state=0).fit_transform(x),
            lambda x=long: stf.stf_er(x).sources(x),
        )
        row(name, f"{ours / theirs:.2f}", f"{longer / ours:.1f} times")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--icalab", type=Path, help="a folder with ICALAB's .mat files, which replace their stand-ins")
    parser.add_argument("--speech", type=Path, help="a folder of mono FLAC speech, for acspeech16 and Speech10")
    parser.add_argument("--draw", type=int, default=0, help="seeds the stand-ins and the matrices")
    parser.add_argument("--noise", type=float, default=np.inf, metavar="DB", help="sensor noise, under the mixture")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--speed", action="store_true", help="compare STF-ER's time with FastICA's instead")
    given = parser.parse_args()
    warnings.filterwarnings("ignore", "(FastICA|Picard) did not converge")
    with threadpool_limits(1):
        if given.speed:
            return speed()
        chosen = families(given.draw, given.icalab, given.speech)
        measures(chosen, given.draw)
        for identity in True, False:
            indices(chosen, given.methods, given.draw, given.noise, identity=identity)
    print("\nThe best of the paper's 19 other methods, JADETD and SANG, solved 7 under each kind of mixing.")
    print("Counts on stand-ins are no reproduction of the published counts.")


if __name__ == "__main__":
    main()
