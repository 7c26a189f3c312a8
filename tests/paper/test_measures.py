"""The transforms, and each measure against a case worked by hand."""

import numpy as np
import pytest
from pytest import approx

import rtstf
from rtstf import stf
from rtstf.stf.measures import Cloud


@pytest.mark.parametrize("window", [1, 2, 64, 512, None])
@pytest.mark.parametrize("samples", [7, 512, 1001])
def test_a_transform_keeps_the_energy_and_inverts(window, samples):
    signals, transform = np.random.default_rng(0).normal(size=(samples, 3)), stf.Transform(window)
    coefficients = transform.forward(signals)
    assert np.sum(np.abs(coefficients) ** 2) == approx(np.sum(signals**2))
    np.testing.assert_allclose(transform.inverse(coefficients, samples), signals, atol=1e-12)


def test_disjointness_by_hand():
    # Source 1 leads at samples 1 and 4, keeping 9 + 4 of 14. Source 2 keeps 4 + 16 of 21. Each has a leak of 1.
    found = stf.disjointness([[3, 1], [1, 2], [0, 4], [2, 0]], stf.TD)
    assert found.psr == approx([13 / 14, 20 / 21])
    assert found.sir == approx([13, 20])
    assert found.wdo == approx([12 / 14, 19 / 21])
    assert (found.awdo, found.mwdo) == approx(((12 / 14 + 19 / 21) / 2, 12 / 14))


def test_the_others_are_summed_before_they_are_squared():
    assert stf.disjointness([[1, 5, -5]] * 3, stf.TD).wdo == approx([1, 9 / 25, 0])


def test_sines_are_disjoint_in_frequency_alone():
    sines = np.sin(2 * np.pi * np.outer(np.arange(1000), [3, 7, 20]) / 1000)
    assert stf.disjointness(sines, stf.FD).mwdo == approx(1)
    assert stf.disjointness(sines, stf.TD).awdo < 0.5


def test_efficiency_by_hand():
    mixture = [[0, 4], [1, 0], [2, 2], [3, 4]]  # energies 16, 1, 8 and 25: dropping leaves 98%, 82%, 50% and 0
    assert [stf.efficiency(mixture, stf.TD, r) for r in (1, 0.98, 0.95, 0.82, 0.6, 0.5, 0)] == [
        0,
        0.25,
        0.25,
        0.5,
        0.5,
        0.75,
        1,
    ]
    assert stf.sumeff(mixture, stf.TD) == approx((0.98 + 0.82 + 0.5) / 4)


def test_performance_index_by_hand():
    assert stf.performance_index(np.eye(2), [[1, 0.5], [-0.2, 2]]) == approx((0.5 + 0.1 + 0.2 + 0.25) / 2)
    assert stf.performance_index(np.eye(3), [[0, -2, 0], [0, 0, 5], [1, 0, 0]]) == 0
    with pytest.raises(rtstf.Error, match="loses a source"):
        stf.performance_index(np.eye(2), [[1, 0], [1, 0]])


def test_thinning_keeps_the_sums_of_squares():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(3, 3)) @ rng.laplace(size=(3, 50_000)) ** 3
    thinned = Cloud(points).thinned(5000, rng)
    assert thinned.shape[1] <= 5000
    np.testing.assert_allclose(thinned @ thinned.T, points @ points.T, atol=0.01 * np.sum(points**2))
