"""A real Dask scheduler whose installation says that it is of another version."""

import json
import os
import subprocess
import sys

import distributed
import numpy as np
import soundfile

from tests.conftest import run_rtstf
from tools.rigs.daemon import wait_for


def test_a_scheduler_of_another_version_gets_one_line(tmp_path):
    soundfile.write(tmp_path / "x.wav", np.random.default_rng(0).uniform(-1, 1, (8000, 2)), 8000)
    (record := tmp_path / "site/distributed-2024.1.0.dist-info").mkdir(parents=True)
    (record / "METADATA").write_text("Name: distributed\nVersion: 2024.1.0\n")
    contact = tmp_path / "scheduler.json"
    words = [sys.executable, "-m", "distributed.cli.dask_scheduler", "--host", "127.0.0.1", "--port", "0"]
    words += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", contact]
    with subprocess.Popen(words, env=os.environ | {"PYTHONPATH": record.parent}, stderr=subprocess.DEVNULL) as dask:
        try:
            wait_for(lambda: contact.exists() and contact.read_text().rstrip().endswith("}"), "the scheduler")
            address = json.loads(contact.read_text())["address"]
            done = run_rtstf("separate", "x.wav", "-o", "out", "--scheduler", address, cwd=tmp_path, code=1)
        finally:
            dask.kill()
    *others, last = done.stderr.splitlines()
    assert f"runs Dask 2024.1.0, and this is {distributed.__version__}" in last
    assert all("compiling" in line for line in others)
