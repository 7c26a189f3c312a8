"""No kernel leaves its arrays, and the lane width is no part of the method. Both are chosen as the kernels compile."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from .streams import level_db
from .sweep import ordinary_runs


@pytest.mark.parametrize("width", [32, 8])
def test_the_engine_stays_in_bounds_and_gives_the_same_at_any_width(width, tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "tests.engine.sweep", tmp_path / "outputs.npy"],
        env=os.environ | {"RTSTF_CHECK_BOUNDS": "1", "RTSTF_LANE_WIDTH": str(width)},
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    for theirs, ours in zip(np.load(tmp_path / "outputs.npy"), ordinary_runs(), strict=True):
        assert level_db(theirs - ours) < level_db(ours) - 40
