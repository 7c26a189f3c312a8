"""How files come to exist whole or not at all: they are made in a hidden draft beside their place, and then renamed.

Wherever `inputs` are given, what is published is no more readable than they are.
"""

import hashlib
import logging
import os
import shutil
import stat
import sys
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from rtstf.audio.files import cannot_write, writing
from rtstf.results.names import REPORT_NAME

POLL_S = 0.05  # between tries of a lock that another run holds
PRIVATE_FOLDER = 0o777 if sys.platform == "win32" else 0o700  # on Windows, files would keep its access list for good

log = logging.getLogger("rtstf")


def check_writable(path: Path, *, folder: bool = False, parents: bool = False) -> None:
    """Refuse a file or a `folder` that could not be written, leaving nothing behind.

    With `parents`, the folders above it may be missing, because the caller will make them.
    """
    with writing(path):
        nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
        if nearest.is_dir() != (folder or nearest != path):
            raise cannot_write(path, f"{nearest} is {'a' if nearest.is_dir() else 'not a'} folder")
        if not parents and not path.parent.exists():
            raise cannot_write(path, f"there is no folder {path.parent}")
        if not os.access(nearest, os.W_OK | (os.X_OK if nearest.is_dir() else 0)):
            raise cannot_write(path, f"{nearest} is read-only for this user")


@contextmanager
def replacing(path: Path, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield the name under which to make one file. If nothing is raised, it then replaces `path` in one step."""
    with writing(path), _hidden_folder(path.parent / f".partial-{uuid.uuid4().hex}") as hidden:
        yield hidden / path.name
        _restrict([hidden / path.name], [*inputs, path])
        (hidden / path.name).replace(path)


def write_text(path: Path, text: str, inputs: Iterable[Path] = (), *, private: bool = False) -> None:
    """Replace `path` with UTF-8 text. A `private` file is for its owner alone."""
    with replacing(path, inputs) as draft, draft.open("w", encoding="utf-8") as file:
        if private:
            draft.chmod(0o600)
        file.write(text)
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def draft_of(folder: Path) -> Iterator[Path]:
    """Yield an empty folder in which to make the files of `folder`, and delete whatever `publish` did not take.

    One run at a time has a folder's draft, and others wait, so look at what `folder` holds once inside. The draft
    that a killed run left is deleted.
    """
    hidden = _hidden_beside(folder)
    with writing(folder):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with _locked(hidden.with_suffix(".lock"), folder):
            shutil.rmtree(hidden, ignore_errors=True)
            with _hidden_folder(hidden):
                draft = hidden / uuid.uuid4().hex  # its own, should the file system have no locks
                draft.mkdir()
                yield draft


def sweep(folder: Path) -> None:
    """Delete the draft that a killed run left of `folder`. A living run's stays."""
    hidden = _hidden_beside(folder)
    lock = hidden.with_suffix(".lock")
    with suppress(OSError):
        if (hidden.exists() or lock.exists()) and (descriptor := _try_lock(lock)) is not None:
            shutil.rmtree(hidden, ignore_errors=True)
            _unlock(lock, descriptor)


def publish(draft: Path, folder: Path, earlier: Iterable[Path] = (), inputs: Iterable[Path] = ()) -> None:
    """Put the files of a finished draft into `folder`, in place of the `earlier` results there.

    A new folder appears in one step. In an existing one, the old report goes first and the new one comes last, so
    that a folder with a report is whole.
    """
    with writing(folder):
        new = sorted(draft.iterdir(), key=lambda path: path.name == REPORT_NAME)
        _restrict([*new, draft], inputs)
        if not folder.exists():
            draft.rename(folder)
            return
        for path in sorted(earlier, key=lambda path: path.name != REPORT_NAME):
            path.unlink()
        for path in new:
            shutil.move(path, folder / path.name)  # the folder may be a link to another disk


def _hidden_beside(folder: Path) -> Path:
    return folder.parent / f".partial-{hashlib.sha256(os.fsencode(folder.name)).hexdigest()[:16]}"


@contextmanager
def _hidden_folder(path: Path) -> Iterator[Path]:
    try:
        path.mkdir(PRIVATE_FOLDER)
        yield path
    finally:
        shutil.rmtree(path, ignore_errors=True)


def _restrict(files: Sequence[Path], inputs: Iterable[Path]) -> None:
    """Take away the access of whoever may not read one of `inputs`."""
    originals = [path.stat() for path in inputs if path.exists()]
    for file in files:
        status = file.stat()
        mode = stat.S_IMODE(status.st_mode)
        for original in originals:
            group, others = original.st_mode & stat.S_IRGRP, original.st_mode & stat.S_IROTH
            if original.st_gid != status.st_gid:
                group = others = group and others
            mode &= stat.S_IRWXU | (stat.S_IRWXG if group else 0) | (stat.S_IRWXO if others else 0)
        if mode != stat.S_IMODE(status.st_mode):
            with suppress(PermissionError):  # FAT keeps no modes
                file.chmod(mode)


@contextmanager
def _locked(path: Path, folder: Path) -> Iterator[None]:
    """Hold a lock file, which the system lets go of when its holder dies."""
    waited = False
    while (descriptor := _try_lock(path)) is None:
        if not waited:
            log.warning("another run is writing %s: waiting for it", folder)
        waited = True
        time.sleep(POLL_S)
    try:
        yield
    finally:
        _unlock(path, descriptor)


def _unlock(path: Path, descriptor: int) -> None:
    if sys.platform == "win32":  # which deletes only closed files, and so never one that another run holds
        os.close(descriptor)
    with suppress(OSError):
        path.unlink()
    if sys.platform != "win32":
        os.close(descriptor)


def _try_lock(path: Path) -> int | None:
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if os.path.samestat(os.fstat(descriptor), path.stat()):  # its last holder may have deleted it meanwhile
            return descriptor
    except (BlockingIOError, PermissionError, FileNotFoundError):
        pass
    except OSError:  # some network file systems have no locks
        return descriptor
    os.close(descriptor)
    return None
