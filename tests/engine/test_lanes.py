"""The vector values and the records that the kernels are written with."""

from copy import deepcopy

import numpy as np

from rtstf.engine.simd.kernels import kernel
from rtstf.engine.simd.lanes import exp2, imag, largest, log2, real, row, total, turn
from rtstf.engine.simd.options import WIDTH
from rtstf.engine.simd.records import Floats1, Floats2, Record, zeros


class Trial(Record):
    calls: int
    sum: float
    most: float
    given: Floats1
    results: Floats2


@kernel
def evaluate(trial: Trial) -> None:
    trial.calls += 1
    trial.sum, trial.most = 0.0, -np.inf
    for n in range(len(trial.given) // WIDTH):
        x = row(trial.given)[n]
        row(trial.results, 0)[n], row(trial.results, 1)[n] = exp2(x), log2(x * x)
        row(trial.results, 2)[n], row(trial.results, 3)[n] = real(turn(x)), imag(turn(x))
        trial.sum, trial.most = trial.sum + total(x), max(trial.most, largest(x))


def new_trial():
    trial = Trial()
    trial.given, trial.results = np.random.default_rng(0).uniform(-30, 30, 50 * WIDTH), zeros(4, 50 * WIDTH)
    return trial


def test_functions_are_as_exact_as_they_say():
    trial = new_trial()
    evaluate(trial)
    x = trial.given.astype(float)
    np.testing.assert_allclose(trial.results[0], 2**x, rtol=2e-4)
    np.testing.assert_allclose(trial.results[1], np.log2(x * x), atol=1e-3)
    np.testing.assert_allclose(trial.results[2] + 1j * trial.results[3], np.exp(2j * np.pi * x), atol=1e-4)
    np.testing.assert_allclose([trial.sum, trial.most], [x.sum(), x.max()], atol=1e-2)


def test_a_copied_record_shares_nothing():
    trial = new_trial()
    trial.calls = 5
    copy = deepcopy(trial)
    evaluate(copy)
    assert (trial.calls, copy.calls) == (5, 6)
    assert copy.results.any()
    assert not trial.results.any()
