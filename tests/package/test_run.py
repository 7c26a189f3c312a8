"""tools/run.py, with the real venv and pip, on a tiny project that installs with no network."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

RUN = Path(__file__).resolve().parents[2] / "tools" / "run.py"

BACKEND = """
import os, pathlib, signal, zipfile

def build_editable(folder, config_settings=None, metadata_directory=None):
    if pathlib.Path("interrupt").exists():
        os.killpg(0, signal.SIGKILL)
    with zipfile.ZipFile(f"{folder}/tiny-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "import sys\\ndef main(): print(*sys.argv[1:]); return 3")
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: tiny\\nVersion: 1")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
        wheel.writestr("tiny-1.dist-info/entry_points.txt", "[console_scripts]\\nrtstf = tiny:main")
        wheel.writestr("tiny-1.dist-info/RECORD", "")
    return "tiny-1-py3-none-any.whl"

build_wheel = build_editable
"""


@pytest.fixture
def project(tmp_path):
    root = tmp_path / "a checkout"
    (root / "tools").mkdir(parents=True)
    shutil.copy(RUN, root / "tools")
    (root / "backend.py").write_text(BACKEND)
    (root / "pyproject.toml").write_text(
        '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]'
    )
    return root


def run(project, *arguments):
    command = [sys.executable, project / "tools" / "run.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True, start_new_session=True)


def test_recovers_from_a_killed_set_up_and_then_installs_no_more(project):
    (project / "interrupt").touch()
    assert run(project, "demo").returncode < 0
    (project / "interrupt").unlink()
    next(project.glob(".venv/lib/*/site-packages/pip/__main__.py")).unlink()

    second = run(project, "demo", "-o", "here")
    assert (second.returncode, second.stdout) == (3, "demo -o here\n"), second.stderr
    assert "Installing" in second.stderr

    third = run(project, "demo")
    assert (third.returncode, third.stderr) == (3, "")


def test_never_empties_an_environment_that_it_did_not_make(project):
    (project / ".venv").mkdir()
    (project / ".venv" / "precious").touch()
    done = run(project, "demo")
    assert done.returncode == 1
    assert "remove that folder" in done.stderr
    assert (project / ".venv" / "precious").exists()


def test_an_unknown_task_gets_the_usage_and_installs_nothing(project):
    done = run(project, "dmeo")
    assert done.returncode == 2
    assert "tools/run.py demo" in done.stderr
    assert not (project / ".venv").exists()
