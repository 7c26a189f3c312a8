"""The published method."""

import numpy as np
import pytest
from pytest import approx

import rtstf
from rtstf import stf
from rtstf.stf.likelihood import Partition, random_start
from rtstf.stf.measures import Cloud

TRANSFORMS = pytest.mark.parametrize("transform", [stf.TD, stf.TF, stf.FD], ids=str)


def disjoint(transform, count=3, samples=8192):
    """Sources that are exactly disjoint in `transform`."""
    rng, t = np.random.default_rng(1), np.arange(samples)[:, None]
    if transform == stf.TF:  # bursts of tone, with more than a window between them
        turn, within = np.divmod(t, samples // count)
        return (
            (turn == np.arange(count)) * np.clip(np.sin(within * np.pi / 1000), 0, 1) * (within < 1000) * np.sin(t / 3)
        )
    if transform == stf.FD:
        return np.sin(2 * np.pi * t * (40 + 31 * np.arange(count)) / samples + np.arange(count))
    return rng.normal(size=(samples, 1)) * (rng.integers(4 * count, size=(samples, 1)) == np.arange(count))


def assert_recovered(found, sources):
    order = np.abs(sources.T @ found).argmax(axis=1)
    np.testing.assert_allclose(found[:, order] * np.sign((found[:, order] * sources).sum(axis=0)), sources, atol=1e-9)


@TRANSFORMS
@pytest.mark.parametrize("start", ["clustered", "random"])
@pytest.mark.parametrize("count", [3, 6])
def test_the_likelihood_never_falls(transform, start, count):
    rng = np.random.default_rng(count)
    mixture = rng.laplace(size=(3000, count)) @ rng.normal(size=(count, 3))
    rises = np.diff([step.likelihood for step in stf.maximise_likelihood(mixture, transform, count, start=start)])
    assert rises.min() > -1e-12 and rises.sum() > 1e-4


@TRANSFORMS
@pytest.mark.parametrize(("channels", "by"), [(3, "inverse"), (4, "inverse"), (3, "partition"), (2, "partition")])
def test_disjoint_sources_are_recovered_to_rounding_error(transform, channels, by):
    sources, mixing = disjoint(transform), random_start(channels, 3, np.random.default_rng(2))
    mixture = sources @ mixing.T
    last = stf.maximise_likelihood(mixture, transform, 3)[-1]
    assert last.likelihood == approx(1)
    assert_recovered(stf.Estimate(last.mixing, transform).sources(mixture, by), sources)
    assert_recovered(stf.stf_oracle(mixture, sources, transform).sources(mixture, by), sources)


@TRANSFORMS
def test_the_blind_methods_choose_the_transform(transform):
    sources = disjoint(transform)
    mixture = sources @ random_start(3, 3, np.random.default_rng(3)).T
    assert stf.stf_er(mixture).transform == stf.stf_oracle(mixture, sources).transform == transform
    assert_recovered(stf.stf_er(mixture).sources(mixture), sources)
    assert_recovered(stf.stf_all(mixture).sources(mixture), sources)


def test_a_source_too_weak_for_the_start_is_found():
    mixing = random_start(4, 4, np.random.default_rng(4))
    found = stf.stf_er(disjoint(stf.TD, 4) * [1, 1, 1, 0.05] @ mixing.T)
    assert stf.performance_index(found.demixing, mixing) < 1e-9


def test_a_thinned_search_finds_what_the_full_one_does():
    sources, mixing = disjoint(stf.TD, 4, 60_000), random_start(4, 4, np.random.default_rng(4))
    for search in stf.Search(), stf.Search(max_points=None):
        assert stf.performance_index(stf.stf_er(sources @ mixing.T, search=search).demixing, mixing) < 1e-5


@TRANSFORMS
def test_the_kernels_agree_with_plain_numpy(transform):
    rng = np.random.default_rng(5)
    mixture = rng.laplace(size=(2500, 4))
    points, partition = Cloud(transform.forward(mixture)).points, Partition(transform.forward(mixture), 4)
    for _ in range(3):  # later turns update R_k rather than build it
        mixing = random_start(4, 4, rng)
        labels, wdo = partition.assign(mixing)
        np.testing.assert_array_equal(labels, np.abs(mixing.T @ points).argmax(axis=0))
        assert wdo == approx(stf.disjointness(mixture @ np.linalg.inv(mixing).T, transform).wdo, abs=1e-4)
        plain = [np.linalg.eigh((points[:, labels == k] @ points[:, labels == k].conj().T).real) for k in range(4)]
        columns, likelihood = partition.mix(labels, mixing)
        assert [abs(columns[:, k] @ plain[k].eigenvectors[:, -1]) for k in range(4)] == approx([1] * 4)
        assert likelihood == approx(sum(p.eigenvalues[-1] for p in plain) / np.sum(mixture**2))


GOOD = np.random.default_rng(6).laplace(size=(2000, 3))


@pytest.mark.parametrize("method", [stf.stf_er, stf.stf_all, stf.stf_soft])
@pytest.mark.parametrize(
    ("mixture", "message"),
    [
        (GOOD.T, "transposed"),
        (GOOD[:, 0], r"not \(samples, channels\)"),
        (GOOD[:, :1], "two different channels"),
        (GOOD[:5], "too few"),
        (GOOD + 0j, "real numbers"),
        (np.full((2000, 3), 0.1), "every channel is constant"),
        (GOOD * [1, 0, 1] + 0.3, "channel 2 is constant"),
        (GOOD - GOOD.mean(axis=1, keepdims=True), "rank 2"),
        (np.round(GOOD - GOOD.mean(axis=1, keepdims=True), 3), "rank 2"),
        (np.round(GOOD[:, :1] * [1000, 371]), "multiples of one signal"),
        (np.where(np.arange(2000)[:, None] == 9, [0, np.nan, 0], GOOD), "sample 10 of channel 2 is nan"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_a_clear_line(method, mixture, message):
    with pytest.raises(rtstf.Error, match=message):
        method(mixture)
