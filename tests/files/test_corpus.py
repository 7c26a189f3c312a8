"""Many recordings, on real worker processes and a real Dask cluster."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress

import numpy as np
import psutil
import pytest

import rtstf
from tests.conftest import COMMAND, run_rtstf
from tests.files.helpers import RATE, names_in, noise, save, snapshot, sources_of

TAKES = 4


@pytest.fixture(scope="module")
def audio(two_talkers):
    return np.tile(two_talkers.mix, (3, 1))


@pytest.fixture(scope="module")
def expected(audio):
    return rtstf.separate(audio, RATE, 2, causal=True).audio


@pytest.fixture
def corpus(tmp_path, audio, expected):
    for number in range(TAKES):
        save(tmp_path / f"corpus/{number}.wav", audio)
    return ["separate", tmp_path / "corpus", "-o", tmp_path / "out", "-n", 2, "--causal"]


@contextmanager
def started(*command, **options):
    """Run a command in a process group of its own, and end what is left of that group."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    with subprocess.Popen(list(map(str, command)), start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return value


def finished(tmp_path):
    return sorted(report.parent for report in tmp_path.glob("out/[!.]*/report.json"))


def caught_writing(processes):
    """Wait until one of `processes` has a draft open, and return it, suspended there."""

    def writing(process):
        return any(file.path.endswith(".wav") and ".partial-" in file.path for file in process.open_files())

    def catch():
        for process in processes():
            with suppress(psutil.Error):
                if writing(process):
                    process.suspend()
                    wait_for(lambda process=process: process.status() == psutil.STATUS_STOPPED)
                    if writing(process):
                        return process
                    process.resume()
        return None

    return wait_for(catch)


def assert_complete(tmp_path, expected):
    assert names_in(tmp_path / "out") == list(map(str, range(TAKES)))
    for folder in finished(tmp_path):
        np.testing.assert_array_equal(sources_of(folder), expected)


def test_bad_files_do_not_stop_the_rest(tmp_path):
    paths = [save(tmp_path / "a/take.wav"), save(tmp_path / "b/take.wav"), save(tmp_path / "mono.wav", noise(99, 1))]
    (tmp_path / "list.txt").write_text("\n".join(map(str, [tmp_path / "gone.wav", *paths])))
    done = run_rtstf("separate", "--list", tmp_path / "list.txt", "-o", tmp_path / "out", "--jobs", 2, code=1)
    assert names_in(tmp_path / "out") == ["a-take", "b-take"]
    assert "gone.wav" in done.stderr
    assert "mono.wav" in done.stderr
    assert done.stderr.endswith("2 separated, 0 already done, 2 failed\n")


def test_after_a_kill_only_what_is_missing_is_done(tmp_path, corpus, expected):
    with started(COMMAND, *corpus, "--jobs", 2) as run:
        wait_for(lambda: finished(tmp_path))
        worker = caught_writing(psutil.Process(run.pid).children)
        run.kill()
        worker.kill()
        run.communicate(timeout=30)  # the pipes close only when the other worker has ended itself
    whole = {folder: snapshot(folder) for folder in finished(tmp_path)}
    assert 0 < len(whole) < TAKES
    assert [name for name in names_in(tmp_path / "out") if name[0] != "."] == [f.name for f in whole]

    done = run_rtstf(*corpus, "--jobs", 1)
    assert done.stdout.endswith(f"{TAKES - len(whole)} separated, {len(whole)} already done, 0 failed\n")
    assert {folder: snapshot(folder) for folder in whole} == whole
    assert_complete(tmp_path, expected)


def test_a_worker_that_dies_fails_one_recording(tmp_path, corpus):
    with started(COMMAND, *corpus, "--jobs", 2) as run:
        caught_writing(psutil.Process(run.pid).children).kill()
        _, errors = run.communicate(timeout=60)
    assert run.returncode == 1
    assert "worker process died" in errors
    assert len(finished(tmp_path)) == len(names_in(tmp_path / "out")) == TAKES - 1


@pytest.mark.parametrize(("jobs", "stop"), [(1, signal.SIGINT), (2, signal.SIGINT), (1, signal.SIGTERM)])
def test_a_stop_is_silent_and_leaves_only_whole_results(tmp_path, corpus, jobs, stop):
    with started(COMMAND, *corpus, "--jobs", jobs) as run:
        process = psutil.Process(run.pid)
        writer = caught_writing(lambda: [process, *process.children()])
        os.killpg(run.pid, stop)
        writer.resume()
        _, errors = run.communicate(timeout=30)
    assert (run.returncode, errors) == (128 + stop, "")
    assert len(finished(tmp_path)) == len(names_in(tmp_path / "out")) < TAKES


def test_a_cluster_survives_the_loss_of_a_worker(tmp_path, corpus, expected):
    (elsewhere := tmp_path / "cluster").mkdir()
    contact = elsewhere / "scheduler.json"
    with ExitStack() as stack:

        def dask(role, *arguments):
            command = [sys.executable, "-m", f"distributed.cli.dask_{role}", "--host", "127.0.0.1", "--no-dashboard"]
            command += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", contact, *arguments]
            return stack.enter_context(started(*command, cwd=elsewhere, stderr=subprocess.DEVNULL))

        dask("scheduler", "--port", 0)
        workers = [psutil.Process(dask("worker", "--nthreads", 1, "--no-nanny").pid) for _ in range(2)]
        wait_for(lambda: contact.exists() and contact.read_text().rstrip().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        relative = ["separate", "corpus", "-o", "out", "-n", 2, "--causal"]
        with started(COMMAND, *relative, "--scheduler", address, cwd=tmp_path) as run:
            caught_writing(lambda: workers).kill()
            summary, errors = run.communicate(timeout=90)
    assert run.returncode == 0, errors
    assert summary.endswith(f"{TAKES} separated, 0 already done, 0 failed\n")
    assert_complete(tmp_path, expected)
