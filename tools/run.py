"""Run the demo or the tests from a fresh checkout, with nothing installed but Python.

    python3 tools/run.py demo [options of `rtstf demo`]
    python3 tools/run.py test [options of pytest]

Each first installs what it needs into the checkout's .venv folder, unless that is done already.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

OLDEST_PYTHON = (3, 11)
ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
SCRIPTS = VENV / ("Scripts" if os.name == "nt" else "bin")
OURS = VENV / "made-by-run"  # only an environment with this mark is ever emptied
RECEIPT = VENV / "installed-by-run"  # what the last set-up installed, and absent while one is under way

# Name: the extra that it needs, the command, and where it runs (None is the caller's folder).
TASKS = {
    "demo": ("", ["rtstf", "demo"], None),
    "test": ("[test]", ["pytest"], ROOT),
}


def set_up(extra):
    """Make sure that the environment holds this checkout, with `extra`."""
    wanted = hashlib.sha256(f"{ROOT}{sys.version}".encode() + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    receipt = RECEIPT.read_text() if RECEIPT.exists() and _python_works() else ""
    if receipt.startswith(wanted + extra):
        return
    print(f"Installing rtstf{extra} into {VENV} ...", file=sys.stderr, flush=True)
    if not VENV.exists() or not any(VENV.iterdir()):
        VENV.mkdir(exist_ok=True)
        OURS.touch()
    RECEIPT.unlink(missing_ok=True)
    if OURS.exists() and not receipt.startswith(wanted):
        _start_afresh()
    _python(
        ["-m", "ensurepip"], f"{VENV} has no pip: install your system's python3-venv package, or remove that folder"
    )
    _python(
        ["-m", "pip", "install", "--quiet", "--editable", f".{extra}"], "pip failed: mend the cause and run this again"
    )
    RECEIPT.write_text(wanted + extra)


def _python_works():
    return shutil.which("python", path=SCRIPTS) is not None


def _start_afresh():
    """An interrupted pip leaves half a package that it later takes for whole, so nothing is kept."""
    for entry in VENV.iterdir():
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        elif entry != OURS:
            entry.unlink()
    venv.create(VENV, symlinks=os.name != "nt")


def _python(arguments, failure):
    if not _python_works() or subprocess.call([SCRIPTS / "python", *arguments], cwd=ROOT, stdout=subprocess.DEVNULL):
        sys.exit(failure)


def main(task="", *options):
    if sys.version_info < OLDEST_PYTHON:
        sys.exit("rtstf needs Python {}.{} or later, and this is {}".format(*OLDEST_PYTHON, sys.version.split()[0]))
    if task not in TASKS:
        print(__doc__, file=sys.stderr)
        return 0 if task in ("-h", "--help") else 2
    extra, (program, *arguments), folder = TASKS[task]
    set_up(extra)
    path = os.pathsep.join([str(SCRIPTS), os.environ.get("PATH", os.defpath)])
    return subprocess.call([SCRIPTS / program, *arguments, *options], cwd=folder, env={**os.environ, "PATH": path})


if __name__ == "__main__":
    try:
        sys.exit(main(*sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
