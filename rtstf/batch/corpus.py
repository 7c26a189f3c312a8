"""Many recordings: planning their jobs, and running those that are not done yet."""

import os
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, as_completed
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from rtstf.batch.inputs import find_recordings, read_list
from rtstf.batch.job import Job, JobOutcome, attempt, failure, settled
from rtstf.batch.workers import LocalWorkers, cluster, cores
from rtstf.errors import Error, UsageError
from rtstf.results.names import is_result
from rtstf.results.profile import Profile, check_savable
from rtstf.results.publishing import check_writable, sweep
from rtstf.settings.schema import Settings


def plan(inputs: Sequence[str | Path], settings: Settings) -> list[Job]:
    """Return a job for each recording. Whatever would fail them all is refused here, once."""
    options = settings.separate
    if not inputs and options.list is None:
        raise UsageError("nothing to separate: name a file or a folder, or give --list")
    if "" in inputs:  # an unset shell variable, which would stand for the whole current folder
        raise UsageError("an input's name is empty: name a file or a folder")
    if not options.output:
        raise UsageError("no place for the results: add -o DIR")
    listed = [] if options.list is None else read_list(Path(options.list))
    recordings = find_recordings([*map(Path, inputs), *listed], mics=options.mics)
    if not recordings:
        raise Error(f"the list {options.list} names no files: put one path on each line")
    if settings.save_profile and len(recordings) > 1:
        raise UsageError("--save-profile keeps what one recording taught: name only one")
    if settings.profile:
        Profile.load(settings.profile)
    settings = structs.replace(
        settings,
        profile=settings.profile and os.path.realpath(settings.profile),
        save_profile=settings.save_profile and os.path.realpath(settings.save_profile),
    )
    jobs = [Job(recording.paths, Path(options.output, recording.name), settings) for recording in recordings]
    _protect_inputs(jobs, settings.save_profile)
    check_writable(Path(options.output), folder=True, parents=True)
    if settings.save_profile:
        check_savable(settings.save_profile)
    return jobs


def _protect_inputs(jobs: Sequence[Job], save_profile: str | None) -> None:
    folders = {os.path.realpath(job.folder) for job in jobs}
    for path in (path for job in jobs for path in job.inputs):
        real = Path(os.path.realpath(path))
        if str(real) == save_profile:
            raise UsageError(f"the profile would replace the input {path}: give --save-profile another name")
        if any(is_result(p.name) and os.path.realpath(p.parent) in folders for p in (path, real)):
            raise UsageError(f"a result would replace the input {path}: choose another -o")


def run(jobs: Sequence[Job], progress: Callable[[float], None]) -> Generator[JobOutcome, None, None]:
    """Yield each job's outcome as it ends. `progress` is given each further share of the whole work."""
    options = jobs[0].settings.separate
    sizes: dict[Job, int] = {}
    for job in jobs:
        if outcome := settled(job):
            yield outcome
        else:
            sizes[job] = _size(job)
    total = sum(sizes.values())
    shares = {job: size / total for job, size in sizes.items()}
    workers = min(options.jobs or cores(), len(shares))
    if workers > 1 or (shares and options.scheduler):
        yield from _run_elsewhere(shares, workers, options.scheduler, progress)
    else:
        for job, share in shares.items():
            yield _run_here(job, share, progress)


def _size(job: Job) -> int:
    with suppress(OSError):
        return sum(path.stat().st_size for path in job.inputs) + 1
    return 1


def _run_here(job: Job, share: float, progress: Callable[[float], None]) -> JobOutcome:
    return attempt(job, lambda part: progress(part * share))


def _run_elsewhere(
    shares: dict[Job, float], workers: int, scheduler: str | None, progress: Callable[[float], None]
) -> Iterator[JobOutcome]:
    futures: dict[Future[JobOutcome], Job] = {}
    try:
        with cluster(scheduler) if scheduler else LocalWorkers(workers) as executor:
            for job in sorted(shares, key=shares.__getitem__, reverse=True):  # so that the workers finish together
                futures[executor.submit(attempt, _portable(job) if scheduler else job)] = job
            for future in as_completed(futures):
                progress(shares[futures[future]])
                yield _outcome(futures[future], future)
    finally:
        for future, job in futures.items():
            if future.done() and not future.cancelled() and future.exception():
                sweep(job.folder)  # its worker was ended in mid-job


def _outcome(job: Job, future: Future[JobOutcome]) -> JobOutcome:
    if future.cancelled():
        return failure(job, "the scheduler was lost: start it, and run this again")
    if error := future.exception():  # a worker died, or lacks rtstf
        return failure(job, error if isinstance(error, Error) else f"its worker failed with {error!r}")
    return future.result()


def _portable(job: Job) -> Job:
    """Return the job as a worker in another directory must see it."""
    return replace(job, inputs=tuple(path.absolute() for path in job.inputs), folder=job.folder.absolute())
