"""`rtstf separate`: recordings in, a folder of sources for each out."""

import logging
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from rtstf.cli import options
from rtstf.errors import Error
from rtstf.text import complain, one_line, show_log

if TYPE_CHECKING:
    from rtstf.settings.schema import Settings


def separate(
    inputs: Annotated[
        list[str] | None, Argument(metavar="INPUT", help="Audio files, or folders. Put -- before a leading dash.")
    ] = None,
    output: Annotated[
        str | None, Option("-o", "--output", metavar="DIR", help="Each recording gets a folder in here.")
    ] = None,
    sources: options.Sources = None,
    causal: Annotated[bool | None, Option(help="One pass: give exactly what `live` records.")] = None,
    mics: Annotated[bool | None, Option(help="The files are one recording, one file a microphone.")] = None,
    list_: Annotated[str | None, Option("--list", metavar="FILE", help="More inputs, one path a line.")] = None,
    format_: Annotated[
        str | None, Option("--format", metavar="FORMAT", help="float (WAV; the default), wav16, wav24, flac16, flac24.")
    ] = None,
    residual: options.Residual = None,
    overwrite: Annotated[bool | None, Option(help="Replace earlier results.")] = None,
    jobs: Annotated[int | None, Option("-j", "--jobs", help="Recordings at a time. One a core by default.")] = None,
    scheduler: Annotated[
        str | None, Option("--scheduler", metavar="ADDRESS", help="Run on a Dask cluster that sees the same files.")
    ] = None,
    preset: options.Preset = None,
    channels: options.Channels = None,
    max_sources: options.MaxSources = None,
    filter_: options.Filter = None,
    max_reduction: options.MaxReduction = None,
    profile: options.Profile = None,
    save_profile: options.SaveProfile = None,
    quiet: options.Quiet = False,
) -> None:
    """Separate recordings into one file a talker."""
    from rtstf.settings import resolve

    flags = {"causal": causal, "mics": mics, "residual": residual, "overwrite": overwrite, "quiet": quiet or None}
    values = {"output": output, "list": list_, "format": format_, "jobs": jobs, "scheduler": scheduler}
    settings = resolve(
        preset or (),
        sources=sources,
        channels=channels,
        max_sources=max_sources,
        filter=filter_,
        max_reduction=max_reduction,
        residual=residual,
        profile=profile,
        save_profile=save_profile,
        separate=flags | values,
    )
    for name in "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS":
        os.environ.setdefault(name, "1")  # before numpy loads, here and in the workers: a job has one core
    show_log(logging.ERROR if settings.separate.quiet else logging.WARNING)
    _run(inputs or [], settings)


def _run(inputs: list[str], settings: "Settings") -> None:
    from rtstf.batch import corpus

    quiet = settings.separate.quiet
    jobs = corpus.plan(inputs, settings)
    tally: Counter[str] = Counter()
    with _progress_bar(hidden=quiet) as progress, closing(corpus.run(jobs, progress)) as outcomes:
        for outcome in outcomes:
            tally[outcome.state] += 1
            for warning in outcome.warnings:
                complain(warning)
            if outcome.state == "failed":
                complain(outcome.message)
            elif not quiet and (outcome.state == "separated" or len(jobs) == 1):
                print(one_line(outcome.message), flush=True)
    if len(jobs) > 1:
        summary = f"{tally['separated']} separated, {tally['skipped']} already done, {tally['failed']} failed"
        if tally["failed"]:
            complain(summary)
        elif not quiet:
            print(summary)
    if tally["failed"]:
        raise Exit(Error.exit_code)


@contextmanager
def _progress_bar(*, hidden: bool) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances a bar by a share of the whole. Only a terminal gets one."""
    if hidden or not sys.stderr.isatty():
        yield lambda share: None
        return
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
    with Progress(console=console, transient=True, redirect_stdout=sys.stdout.isatty(), refresh_per_second=4) as bar:
        task = bar.add_task("Separating", total=1)
        yield lambda share: bar.advance(task, share)
