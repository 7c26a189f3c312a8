"""What `pip install` puts on a user's machine."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
DEMO_LIMIT = 1_500_000  # bytes


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built by way of the source archive, from a copy that no earlier build has left anything in."""
    source = tmp_path_factory.mktemp("source")
    for folder in ("rtstf", "presets"):
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, source)
    built = subprocess.run([sys.executable, "-m", "build", "--no-isolation", source], capture_output=True, text=True)
    assert built.returncode == 0, built.stdout + built.stderr
    with zipfile.ZipFile(*source.glob("dist/*.whl")) as archive:
        yield archive


def files_under(folder):
    found = (file for file in folder.rglob("[!.]*") if file.is_file() and "__pycache__" not in file.parts)
    return {file.relative_to(folder).as_posix() for file in found}


def test_holds_every_module_and_preset_and_the_demo_and_nothing_else(wheel):
    expected = {f"rtstf/{name}" for name in files_under(ROOT / "rtstf")}
    expected |= {f"rtstf/presets/{name}" for name in files_under(ROOT / "presets")}
    assert {"rtstf/py.typed", "rtstf/presets/default.toml", "rtstf/demo/voice_1.flac"} <= expected
    assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected


def test_holds_the_command_and_the_licence(wheel):
    metadata = {Path(name).name: wheel.read(name).decode() for name in wheel.namelist() if ".dist-info/" in name}
    assert "rtstf = rtstf.cli:main" in metadata["entry_points.txt"]
    assert metadata["LICENSE"].startswith("MIT License")


def test_the_demo_stays_small(wheel):
    assert 0 < sum(file.file_size for file in wheel.infolist() if file.filename.startswith("rtstf/demo/")) < DEMO_LIMIT
