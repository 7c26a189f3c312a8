"""What every command does alike: a standard output that fails, signals, and the privacy of results."""

import os
import signal
import subprocess
import time

import numpy as np
import pytest
import soundfile

from tests.conftest import COMMAND, run_rtstf

MIXTURE = np.random.default_rng(0).laplace(size=(8000, 2)) @ [[0.05, 0.02], [0.01, 0.05]]


@pytest.mark.parametrize(
    ("words", "unbuffered", "cause"),
    [
        ("--help", "", "No space"),
        ("--version", "1", "Broken pipe"),
        ("presets", "", "Broken pipe"),
        ("score x.wav x.wav --json", "", "No space"),
        ("unmix x.wav -o out -n 2", "1", "Broken pipe"),
        ("separate x.wav y.wav -o out --causal --jobs 1", "1", "No space"),
    ],
)
def test_a_standard_output_that_fails_gets_one_line_and_costs_no_result(tmp_path, words, unbuffered, cause):
    for name in "x.wav", "y.wav":
        soundfile.write(tmp_path / name, MIXTURE, 8000)
    if cause == "No space":
        output = os.open("/dev/full", os.O_WRONLY)
    else:
        reader, output = os.pipe()
        os.close(reader)
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONUNBUFFERED": unbuffered}, "text": True}
    done = subprocess.run([COMMAND, *words.split()], stdout=output, stderr=subprocess.PIPE, **options)
    os.close(output)
    *others, last = done.stderr.splitlines()
    assert done.returncode == 1 and f"cannot write to standard output ({cause}" in last
    assert all(line.startswith("rtstf: ") for line in others)
    assert len(list(tmp_path.glob("out/*"))) == words.count(".wav") * (" -o " in words)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
def test_unmix_leaves_nothing_when_it_is_stopped(tmp_path, number):
    soundfile.write(tmp_path / "x.wav", np.tile(MIXTURE, (300, 1)), 8000)
    words = [COMMAND, "unmix", "x.wav", "-o", "out", "-n", "8"]  # so many sources are slow to write

    def heed():  # a shell's background job, or one under nohup, ignores some signals
        signal.signal(number, signal.SIG_DFL)

    with subprocess.Popen(words, cwd=tmp_path, stderr=subprocess.PIPE, preexec_fn=heed) as run:
        while run.poll() is None and not any(tmp_path.glob("out/.partial-*/*/sources.wav")):
            time.sleep(0.01)
        run.send_signal(number)
        assert not run.stderr.read().strip()
    assert (run.returncode, list((tmp_path / "out").iterdir())) == (128 + number, [])


def test_results_are_no_more_readable_than_their_input(tmp_path):
    soundfile.write(recording := tmp_path / "x.wav", MIXTURE, 8000)
    recording.chmod(0o640)
    run_rtstf("unmix", recording, "-o", tmp_path, "-n", 2, umask=0o022)
    run_rtstf("analyze", recording, "-o", tmp_path / "x", umask=0o022)
    modes = {path.name: path.stat().st_mode & 0o777 for path in (tmp_path / "x").iterdir()}
    assert modes == dict.fromkeys(["sources.wav", "mixing.csv", "x.png"], 0o640)
