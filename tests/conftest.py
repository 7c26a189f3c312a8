"""What all the tests share: the installed command, and speech in a simulated room.

A scene (see tools/scenes/scene.py) has `.rate`, `.mix` (frames, channels), `.images` (talkers, frames, channels), and
`.gain(outputs)`, the dB of SI-SDR that aligned outputs gain over the best microphone.
"""

import subprocess
import sysconfig
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from tools.scenes.corpus import Corpus
from tools.scenes.room import circle
from tools.scenes.scene import at_table

COMMAND = str(Path(sysconfig.get_path("scripts"), "rtstf"))
CORPUS = Corpus(Path(__file__).parent / "data")  # five synthetic voices


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail the run if any test was skipped, as CI does")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and reporter.stats.get("skipped"):
        reporter.write_line("\nTests were skipped, which --no-skips forbids", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def run_rtstf(*arguments, code=0, text=True, timeout=120, **options):
    """Run the installed command, and check its exit code (unless None) and that it showed no traceback."""
    done = subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, text=text, timeout=timeout, **options)
    assert "Traceback" not in str(done.stderr), done.stderr
    assert code is None or done.returncode == code, done.stderr
    return done


@cache
def room_scene(talkers=2, *, microphones=4, seconds=10, seed=0, **options):
    """Talkers round a circle of microphones 64 mm across. Shared between tests: copy an array before you change it.

    `talkers` is how many speak throughout, or a tuple of each one's turns: `(((0, 4),), ((3, 6), (8, 10)))`.
    `options` are `rate`, `rt60` and a tuple of `azimuths`.
    """
    rng = np.random.default_rng(seed)
    return at_table(CORPUS, rng, talkers, seconds=seconds, microphones=circle(microphones), **options)


@pytest.fixture(scope="session")
def two_talkers():
    return room_scene(2, azimuths=(40, 160))


@pytest.fixture(scope="session")
def three_talkers():
    return room_scene(3, azimuths=(40, 160, 270))
