"""`rtstf score`: how near separated sources are to the true ones."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rtstf.errors import Error
from rtstf.text import complain, one_line

SCORES_FORMAT = 1
MEASURES = {"si_sdr": "SI-SDR", "sdr": "SDR", "sir": "SIR", "sar": "SAR"}
SOURCES_HELP = "A file with one channel a source, or a folder with one file a source."


def score(
    references: Annotated[Path, Argument(metavar="REFERENCES", help=SOURCES_HELP)],
    estimates: Annotated[Path, Argument(metavar="ESTIMATES", help="The same, for the separated sources.")],
    channel: Annotated[int | None, Option(help="The channel to score, where a folder's files have several.")] = None,
    variable: Annotated[str | None, Option(metavar="NAME", help="The references' matrix in a .mat or .npz.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON instead of a table.")] = False,
) -> None:
    """Score separated sources against the true ones, in dB, under the best matching."""
    from statistics import fmean

    from rtstf.analysis import scores
    from rtstf.analysis.columns import table
    from rtstf.analysis.source_sets import read_sources

    true = read_sources(references, channel=channel, variable=variable)
    found = read_sources(estimates, channel=channel)
    if true.rate and found.rate and true.rate != found.rate:
        raise Error(f"the references are at {true.rate} Hz and the estimates at {found.rate} Hz: resample one set")
    results = scores.score(true.values, found.values)
    for note in true.notes + found.notes:
        complain(note)
    if all(result.sdr is None for result in results):
        complain(
            f"BSS Eval is left out: it takes up to {scores.MAX_SCORED} references, "
            f"and needs {scores.FILTER_TAPS} frames for each"
        )
    rows = [
        {"reference": true.names[r.reference], "estimate": None if r.estimate is None else found.names[r.estimate]}
        | {key: getattr(r, key) for key in MEASURES}
        for r in results
    ]
    known = {key: [value for r in results if (value := getattr(r, key)) is not None] for key in MEASURES}
    mean = {key: fmean(values) if values else None for key, values in known.items()}
    unused = [name for k, name in enumerate(found.names) if all(r.estimate != k for r in results)]
    if as_json:
        print(json.dumps({"format": SCORES_FORMAT, "sources": rows, "mean": mean, "unmatched": unused}, indent=1))
        return
    label = f"mean of {len(known['si_sdr'])}" if len(known["si_sdr"]) < len(rows) else "mean"
    lines = [*(list(row.values()) for row in rows), [label, "", *mean.values()]]
    print(table(["Reference", "Estimate", *MEASURES.values()], lines, left=(0, 1)))
    if unused:
        print(one_line(f"Unmatched estimates: {', '.join(unused)}"))
