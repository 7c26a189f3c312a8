"""Refuses, before anything is opened, the outputs that cannot work or that would damage a file."""

import itertools
import os
import stat
import sys
from pathlib import Path

from rtstf.audio.devices.pactl import pactl
from rtstf.audio.files import writing
from rtstf.audio.pcm import named_format
from rtstf.audio.pipes import require_unix
from rtstf.audio.sockets import Address
from rtstf.errors import UsageError
from rtstf.results.profile import check_savable
from rtstf.results.publishing import check_writable
from rtstf.settings.live import STANDARD_STREAM
from rtstf.settings.schema import Settings

EVENT_WITHIN_BYTES = 2**16  # of a file's start, which log rotation may have left in the middle of a line


def check_outputs(settings: Settings) -> None:
    require_unix()
    live = settings.live
    named_format(live.format)
    if live.rotate and not live.record:
        raise UsageError("--rotate starts new recordings: give --record DIR too")
    if live.output == live.events == STANDARD_STREAM:
        raise UsageError("the audio and the events cannot share standard output: give --events a file")
    if STANDARD_STREAM in (live.output, live.events) and sys.stdout is None:
        raise UsageError("standard output is closed: pipe it into a program or a file")
    if live.output == STANDARD_STREAM and sys.stdout.isatty():
        raise UsageError("--output - writes raw PCM, and this is a terminal: pipe it into a program or a file")
    _check_apart(settings)
    if live.record:
        check_writable(Path(live.record).expanduser(), folder=True, parents=True)
    if live.events and live.events != STANDARD_STREAM:
        _check_events(Path(live.events).expanduser())
    if settings.save_profile:
        check_savable(settings.save_profile)
    if live.virtual_mics:
        pactl("info")


def _check_apart(settings: Settings) -> None:
    """Refuse two parts of a run that would use one file."""
    live = settings.live
    places: dict[str, int | str | Path | None] = {
        "standard input": 0 if live.input == STANDARD_STREAM else None,
        "standard output": 1 if STANDARD_STREAM in (live.output, live.events) else None,
        "--events": None if live.events == STANDARD_STREAM else live.events,
        "--record": live.record,
        "--save-profile": settings.save_profile,
        "--serve": None if live.serve is None else Address.parse(str(live.serve)).path,
        "--serve-events": None if live.serve_events is None else Address.parse(str(live.serve_events)).path,
    }
    identities = {name: _identity(place) for name, place in places.items() if place is not None}
    for first, second in itertools.combinations(identities, 2):
        if identities[first] and identities[first] == identities[second]:
            raise UsageError(f"{first} and {second} are the same file: give each its own")


def _check_events(path: Path) -> None:
    """Events are added only to earlier events, or to the log that this process already writes to."""
    check_writable(path, parents=True)
    with writing(path):
        if path.is_file() and _identity(path) not in (_identity(1), _identity(2)):
            with path.open("rb") as file:
                start = file.read(EVENT_WITHIN_BYTES)
            if start and b'\n{"event":' not in b"\n" + start:
                raise UsageError(f"{path} holds something other than events: give --events another name")


def _identity(place: int | str | Path) -> object:
    """Return what is equal for all the names of one file, or None for a terminal or the like, which can be shared."""
    path = place if isinstance(place, int) else os.path.expanduser(place)  # noqa: PTH111 (Path raises on a stranger)
    try:
        found = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return None if isinstance(path, int) else os.path.realpath(path)
    return None if stat.S_ISCHR(found.st_mode) or stat.S_ISSOCK(found.st_mode) else (found.st_dev, found.st_ino)
