"""`rtstf unmix`: an instantaneous mixture in, its sources and its mixing matrix out."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from rtstf.cli import options
from rtstf.errors import UsageError
from rtstf.text import complain, counted, one_line


def unmix(
    file: Annotated[Path, Argument(metavar="FILE", help="Audio, .npy, .npz, .mat or CSV.", readable=False)],
    output: Annotated[Path, Option("-o", "--output", metavar="DIR", help="The file gets a folder in here.")],
    sources: Annotated[
        int | None, Option("-n", "--sources", help="One a channel if left out; counted in audio of 2 or 3 channels.")
    ] = None,
    channels: Annotated[str | None, Option("--channels", metavar="2-5", help="Use only these channels.")] = None,
    variable: Annotated[str | None, Option(metavar="NAME", help="The matrix to take from a .mat or .npz.")] = None,
    method: Annotated[
        Literal["soft", "er", "all"], Option(help="STF-SOFT, or the paper's STF-ER or its variant in all transforms.")
    ] = "soft",
    by: Annotated[
        Literal["inverse", "subsets", "partition"] | None,
        Option(help="How to get the sources. By default the inverse, or subsets where there is none."),
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace earlier results.")] = False,
    quiet: options.Quiet = False,
) -> None:
    """Unmix panned music, EEG or any mixture without delays or echoes."""
    from rtstf.settings.channels import parse_channels
    from rtstf.stf.checks import MAX_SIGNALS

    try:
        picked = None if channels is None else parse_channels(channels, MAX_SIGNALS)
    except ValueError as error:
        raise UsageError(f"--channels: {error}") from error

    from rtstf.analysis.signals import open_signals
    from rtstf.analysis.unmixing import MIXING_NAME, unmix_file

    signals = open_signals(file, variable, picked)
    done = unmix_file(signals, output, sources=sources, method=method, by=by, overwrite=overwrite)
    for note in signals.notes if signals.rate or not quiet else ():  # audio's notes are faults
        complain(note)
    if not quiet:
        width, count = done.estimate.mixing.shape
        print(f"STF-{method.upper()} unmixed {counted(count, 'source')} from {width} channels")
        print(f"Transform: {done.estimate.transform}")
        print(one_line(f"Wrote {done.sources_file} and {MIXING_NAME} beside it"))
