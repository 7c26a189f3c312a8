"""STF-SOFT, the default method."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from rtstf import stf
from rtstf.analysis.scores import best_match
from rtstf.stf import estimate, excerpt
from rtstf.stf.priors import Shaped, Sparse
from tools import paper
from tools.families import families, tune, voice


def panned(count, seed=0, samples=40_000):
    rng = np.random.default_rng(seed)
    sources = np.column_stack([tune(rng, samples), *(voice(rng, samples) for _ in range(count - 1))])
    angles = np.linspace(0.15, 1.4, count)
    return sources / sources.std(axis=0) / 20, np.array([np.cos(angles), np.sin(angles)])


def worst_db(sources, found):
    return min(decibels for *_, decibels in best_match(sources, found))


@pytest.mark.parametrize("family", families(draw=11), ids=lambda family: family.name)
def test_every_family_is_solved(family):
    assert paper.index("STF-SOFT", family.sources, paper.matrices(family, 11)[0], noise=0) < paper.GOOD


def test_a_symmetric_mixture_is_no_trap():
    sources = families(0)[2].sources  # several of these trains have the same power and kurtosis
    assert stf.performance_index(stf.stf_soft(sources).demixing, np.eye(10)) < 1e-3


@pytest.mark.parametrize("count", [2, 6])
def test_binary_sources_are_not_traded_for_their_sparse_sums(count):
    rng = np.random.default_rng(count)
    sources, mixing = rng.choice([-1.0, 1.0], (4000, count)), rng.normal(size=(count, count))
    assert worst_db(sources, stf.stf_soft(sources @ mixing.T).sources(sources @ mixing.T)) > 25


def test_units_and_offsets_do_not_matter():
    sources = families(0)[-1].sources
    mixing = np.random.default_rng(0).normal(size=(5, 5)) * [[1e-9], [1], [1e6], [1], [1e-3]]
    found = stf.stf_soft((sources + 300) @ mixing.T).sources(sources @ mixing.T)
    assert worst_db(sources, found) > 25


@pytest.mark.parametrize(("count", "least_db"), [(1, 45), (3, 24)])
def test_fewer_sources_than_noisy_channels(count, least_db):
    """The noise bounds one source at 46.2 dB. Three give 24.3 dB without noise too: two are correlated by −0.06."""
    rng, sources = np.random.default_rng(1), families(0)[-2].sources[:, :count]
    mixture = sources @ rng.normal(size=(count, 8)) + 0.01 * rng.normal(size=(len(sources), 8))
    assert worst_db(sources, stf.stf_soft(mixture, count).sources(mixture)) > least_db


@pytest.mark.parametrize("count", [2, 3, 4])
def test_panned_sources_are_counted(count):
    sources, mixing = panned(count)
    assert stf.count_sources(sources @ mixing.T) == count


def test_more_sources_than_channels():
    sources, mixing = panned(4)
    mixture = sources @ mixing.T
    found = stf.stf_soft(mixture, 4)
    assert np.abs(mixing.T @ found.mixing).max(axis=1).min() > np.cos(np.radians(0.5))
    separated = found.sources(mixture)
    np.testing.assert_allclose(separated @ found.mixing.T, mixture, atol=1e-9)
    assert worst_db(sources, separated) > max(5, worst_db(sources, found.sources(mixture, "partition")))


@pytest.mark.parametrize("by", ["subsets", "partition"])
@pytest.mark.parametrize("transform", [stf.TD, stf.TF], ids=str)
def test_stretches_leave_no_seams(monkeypatch, transform, by):
    sources, mixing = panned(3, samples=20_001)
    mixture, known = sources @ mixing.T, stf.Estimate(mixing, transform)
    whole = known.sources(mixture, by)
    monkeypatch.setattr(estimate, "STRETCH", 3000)
    np.testing.assert_allclose(np.concatenate(list(known.stream(np.array_split(mixture, 9), by))), whole, atol=1e-12)


def test_a_source_heard_once_in_a_long_mixture_is_found():
    rng = np.random.default_rng(2)
    sources, mixing = rng.laplace(size=(1_500_000, 3)), rng.normal(size=(3, 3))
    sources[:900_000, 2] = sources[903_000:, 2] = sources[:200_000] = 0
    mixture = sources @ mixing.T
    assert len(excerpt.excerpt_of(mixture)) < 1.1 * excerpt.MOST_SAMPLES
    assert stf.performance_index(stf.stf_soft(mixture).demixing, mixing) < 0.03


@pytest.mark.parametrize("prior", [Sparse(1, 2.0, 0.01, 0.3), Sparse(8, 2.0, 0.01, 0.3), Shaped(0.3)], ids=str)
def test_a_prior_gives_the_slope_of_its_cost(prior):
    source = np.random.default_rng(3).laplace(size=51)
    numeric = approx_fprime(source, lambda x: prior.cost(x)[0]) * len(source)
    np.testing.assert_allclose(prior.cost(source)[1], numeric, atol=1e-3)


def test_the_tool_prints_a_table(capsys):
    paper.indices(families(0)[1:3], ["STF-TD-OP", "STF-FD-OP"], 0, np.inf, identity=False)
    assert "| Solved here, of 10 | 2 | 0 |" in capsys.readouterr().out
