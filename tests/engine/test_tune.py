"""The search for the engine's constants."""

import subprocess
import sys
from pathlib import Path

from rtstf.engine.tuning import Tuning
from tests.conftest import CORPUS
from tools.tune import RANGES, Half, limits


def test_every_constant_lies_in_its_range():
    assert RANGES.keys() <= Tuning.__annotations__.keys()
    for name in Tuning.__annotations__:
        low, high = limits(name)
        assert 0 < low <= getattr(Tuning, name) <= high, name


def test_the_halves_share_no_reader():
    one, other = ({files[0] for files in Half(CORPUS.folder, side).groups("speech")} for side in (False, True))
    assert one and other and not one & other


def test_the_search_mends_a_spoiled_constant():
    options = "--trials 2 --rooms 1 --jobs 1 --families array2 --only least_share --start least_share=0.5"
    command = [sys.executable, "-m", "tools.tune", CORPUS.folder, *options.split()]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=True)
    scores = [float(line.split()[2]) for line in done.stderr.splitlines() if line.startswith("Trial")]
    assert scores[-1] > scores[0] + 5
    assert "| least_share | 0.0001 |" in done.stdout
