"""`rtstf analyze`: will this recording separate, and why not?"""

import json
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rtstf.cli import options
from rtstf.errors import Error, UsageError
from rtstf.text import complain, one_line

ANALYSIS_FORMAT = 1
FIGURE_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg", ".webp")


def analyze(
    files: Annotated[list[Path], Argument(metavar="FILE", help="A recording, or one file a microphone.")],
    figure: Annotated[
        Path | None,
        Option(
            "-o", "--figure", metavar="PATH", help="Draw the sources in this .png, .svg or .pdf, or in this folder."
        ),
    ] = None,
    references: Annotated[
        Path | None, Option(metavar="PATH", help="The true sources, as a file or a folder, for their WDO.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON instead of tables.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier figure.")] = False,
    sources: options.Sources = None,
    preset: options.Preset = None,
    channels: options.Channels = None,
    max_sources: options.MaxSources = None,
    profile: options.Profile = None,
) -> None:
    """Say whether a recording will separate, and why not."""
    from rtstf.settings import resolve

    settings = resolve(preset or (), sources=sources, channels=channels, max_sources=max_sources, profile=profile)
    target = figure and _figure_path(figure, files[0], overwrite)

    from rtstf.analysis.diagnosis import diagnose
    from rtstf.analysis.source_sets import read_sources
    from rtstf.analysis.summary import summary
    from rtstf.audio.files import writing
    from rtstf.audio.tracks import Tracks
    from rtstf.results.publishing import replacing

    tracks = Tracks(files)
    true = read_sources(references, channel=settings.microphones(tracks.channels)[0] + 1) if references else None
    diagnosis, picture = diagnose(tracks, settings, true)
    print(json.dumps({"format": ANALYSIS_FORMAT, **asdict(diagnosis)}, indent=1) if as_json else summary(diagnosis))
    for note in true.notes if true else ():
        complain(note)
    if target:
        from rtstf.analysis.figure import draw

        with writing(target):
            target.parent.mkdir(parents=True, exist_ok=True)
        with replacing(target, files) as draft:
            draw(diagnosis, picture, files[0].name, draft)
    if not as_json:
        print(f"\nWrote {one_line(target)}" if target else "\nAdd --figure FILE.png to see who spoke when.")


def _figure_path(figure: Path, recording: Path, overwrite: bool) -> Path:
    from rtstf.audio.files import writing
    from rtstf.results.publishing import check_writable

    if not find_spec("matplotlib"):
        raise Error("a figure needs matplotlib: install rtstf with its `analysis` extra")
    with writing(figure):
        if figure.is_dir() or not figure.suffix:
            figure = figure / f"{recording.stem}.png"
        if figure.suffix.lower() not in FIGURE_SUFFIXES:
            raise UsageError(f"a figure cannot be saved as {figure.suffix}: end its name in .png, .svg or .pdf")
        if figure.exists() and not overwrite:
            raise Error(f"{figure} exists already: pass --overwrite to replace it, or choose another name")
    check_writable(figure, parents=True)
    return figure
