"""A folder of results, and how it comes to exist whole or not at all.

Results are made in a hidden draft beside their folder, which is then renamed. Where the folder exists already, the
files move in one by one, the old report going first and the new one coming last: a folder with a report is whole.
"""

import hashlib
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rtstf.audio.files import writing
from rtstf.audio.report import REPORT_NAME, RTTM_NAME

_AUDIO_RESULT = re.compile(r"(source_[0-9]+|residual)\.(wav|flac)")


def is_result(name: str) -> bool:
    return name in (REPORT_NAME, RTTM_NAME) or bool(_AUDIO_RESULT.fullmatch(name))


def results_in(folder: Path) -> list[Path]:
    """Return the files in `folder` that bear the names of results, the report first. Others are never touched."""
    with writing(folder):
        try:
            found = [path for path in folder.iterdir() if is_result(path.name)]
        except FileNotFoundError:
            return []
    return sorted(found, key=lambda path: (path.name != REPORT_NAME, path.name))


def _drafts(folder: Path) -> Path:
    return folder.with_name(f".partial-{hashlib.sha256(os.fsencode(folder.name)).hexdigest()[:16]}")


@contextmanager
def draft_of(folder: Path) -> Iterator[Path]:
    """Yield an empty folder of this attempt's own: a cluster may run one job twice at once."""
    draft = _drafts(folder) / uuid.uuid4().hex
    try:
        with writing(folder):
            draft.mkdir(parents=True)
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        with suppress(OSError):
            draft.parent.rmdir()


def publish(draft: Path, folder: Path) -> None:
    """Put a finished draft in the place of whatever results `folder` holds."""
    with writing(folder):
        if not folder.exists():
            draft.rename(folder)
            return
        new = results_in(draft)
        if not new:
            raise FileNotFoundError(0, "another run is writing the same results")
        for old in results_in(folder):
            old.unlink()
        for path in reversed(new):
            shutil.move(path, folder / path.name)


def sweep(folder: Path) -> None:
    """Delete the drafts that killed runs left of `folder`."""
    drafts = _drafts(folder)
    with suppress(OSError):  # renamed first, so that a run that still lives cannot publish half a draft
        shutil.rmtree(drafts.rename(drafts.with_name(f"{drafts.name}-{uuid.uuid4().hex}")))
