"""The front end's, the localiser's, the tracker's and the instantaneous model's kernels, against plain numpy."""

import numpy as np
import pytest

import rtstf
from rtstf.engine.frontend.health import BINS, FIRST_BIN, HEALTHY, UNRELATED, Health, judge, watch
from rtstf.engine.frontend.selection import first_selection
from rtstf.engine.frontend.stft import Fourier, backward
from rtstf.engine.localise.tdoa import LAGS, Tdoa, correlate, correlate_pool, estimate, pool
from rtstf.engine.spatial.instantaneous import partition, unmix, update_mixing
from rtstf.engine.track.clusters import Clusters, associate, distance
from rtstf.engine.tuning import Tuning

from .plain import assert_near, by_bin, complex_of
from .streams import dry, pans

tuning = Tuning()
KHZ = np.arange(257) / 32
DELAY, GAIN = np.array([0.0, 0.113, -2.41]), np.array([0.7, 0.5, -0.51])


def noise(rng, *shape):
    return rng.standard_normal(shape) + 1j * rng.standard_normal(shape)


def short_frame(spectra):
    short = Fourier(len(spectra), 512)
    short.spectra[: len(spectra), :257] = spectra
    return short


def located(delay, gain, seed=0):
    """The tdoa of one source after quiet frames, and that source's spectra."""
    rng, tdoa = np.random.default_rng(seed), Tdoa(first_selection(3), 16_000, 512, 0.016, tuning)
    for _ in range(5):
        correlate(tdoa, short_frame(0.01 * noise(rng, 3, 257)))
    past = tdoa.past.copy()
    spectra = noise(rng, 257) * gain[:, None] * np.exp(-2j * np.pi * KHZ * delay[:, None]) + 0.02 * noise(rng, 3, 257)
    assert correlate(tdoa, short_frame(spectra))
    backward(tdoa.correlations)
    estimate(tdoa)
    return tdoa, spectra[:, : len(past)], past


def test_onsets_and_correlations():
    tdoa, x, past = located(DELAY, GAIN)
    onsets = np.maximum(1 - tuning.onset_margin * past / (abs(x) ** 2).sum(0), 0) * np.clip(20 * tdoa.khz - 1, 0, 1)
    cross = x[1:] * x[0].conj()
    assert_near(tdoa.onsets, onsets)
    assert_near(tdoa.correlations.samples[:2], np.roll(np.fft.irfft(onsets * cross / abs(cross), LAGS), LAGS // 2, 1))


def test_an_estimate_recovers_delays_gains_and_polarity():
    tdoa, x, _ = located(DELAY, GAIN)
    np.testing.assert_allclose(tdoa.delay - tdoa.delay[0], DELAY, atol=0.002)
    np.testing.assert_allclose(tdoa.gain, GAIN, atol=0.02)
    signature = GAIN[:, None] * np.exp(-2j * np.pi * tdoa.khz * DELAY[:, None])
    assert_near(tdoa.fit, abs((signature.conj() * x).sum(0)) ** 2 / (abs(x) ** 2).sum(0), 0.03)


def test_estimates_gather_in_clusters_at_the_plain_distance():
    clusters, other = Clusters(3, tuning), DELAY + np.array([0, 0.1, 0.05])
    first = [associate(clusters, located(DELAY, GAIN, seed)[0], 0.0, False) for seed in range(3)]
    clusters.held[first[0]] = True
    second = associate(clusters, located(other, GAIN)[0], 1.0, False)
    assert first[0] == first[1] == first[2] != second >= 0
    assert associate(clusters, located(DELAY, GAIN, 4)[0], 2.0, False) == -1
    assert clusters.heard[[first[0], second]].tolist() == [2.0, 1.0]
    overlap = (GAIN**2 * np.exp(2j * np.pi * clusters.khz[:, None] * (DELAY - other))).sum(1)
    assert distance(clusters, first[0], second) == pytest.approx(
        (1 - np.mean(abs(overlap) ** 2)) * (4 / 3) ** tuning.distance_power, abs=0.02
    )


def test_support_goes_to_the_track_that_fits():
    clusters, tdoa = Clusters(3, tuning), located(DELAY, GAIN)[0]
    delays = np.array([DELAY, DELAY + np.array([0, 0.2, 0.1])])
    for n, delay in enumerate(delays):
        clusters.keep(n, delay, GAIN)
    associate(clusters, tdoa, 1.0, False)
    steering = GAIN / np.linalg.norm(GAIN) * np.exp(2j * np.pi * tdoa.khz[:, None] * delays[:, None])
    fits = abs((steering * by_bin(tdoa.points)).sum(2)) ** 2
    clear = 1 - tuning.novel_margin * (1 - fits + tuning.novel_floor) / (1 - fits.min(0) + tuning.novel_floor)
    agreement = np.exp((fits - 1) / (tuning.agreement * np.sqrt(2)))
    fresh = tdoa.onsets * tdoa.risen * np.minimum(tdoa.khz / tuning.novel_khz, 1)
    assert_near(clusters.support[:2], (fresh * agreement * clear.clip(0)).sum(1), 0.01)
    assert clusters.roused == 1


def test_the_pool_is_a_weighted_mean_of_phases_and_of_powers():
    pooled, sums, powers = Tdoa(first_selection(3), 16_000, 512, 0.016, tuning), 0, 0
    for seed in range(3):
        tdoa = located(DELAY, GAIN, seed)[0]
        tdoa.known[:] = np.linspace(0, 1, len(tdoa.known))
        pool(pooled, tdoa)
        z, keep = by_bin(tdoa.points), 1 - 0.016 / tuning.pool_s
        risen = np.maximum(1 - tuning.pool_floor * tdoa.floor / tdoa.past, 0) * np.minimum(4 * tdoa.khz, 1)
        weight = ((tdoa.onsets + tuning.pool_steady) * risen * (1 - tuning.pool_known * tdoa.known))[:, None]
        weight /= 1 + weight.sum() / tuning.pool_most
        sums, powers = keep * sums + weight * z * z[:, :1].conj() / abs(z[:, :1]), keep * powers + weight * abs(z) ** 2
    assert correlate_pool(pooled)
    assert_near(pooled.onsets, np.sqrt(1.5 * (abs(sums[:, 1:]) ** 2).sum(1)))
    assert_near(
        by_bin(pooled.points)[1:], sums[1:] / abs(sums[1:]) * np.sqrt(powers[1:] / powers[1:].sum(1)[:, None]), 0.01
    )
    backward(pooled.correlations)
    estimate(pooled)
    np.testing.assert_allclose(pooled.delay - pooled.delay[0], DELAY, atol=0.002)


def test_health_is_the_covariance_of_log_spectrograms():
    rng, health, band = np.random.default_rng(0), Health(4, 0.032, tuning), slice(FIRST_BIN, BINS)
    usual, together = np.zeros((4, 257)), np.zeros((4, 4))
    for n in range(1, 16):
        spectra = noise(rng, 257) * 2 ** rng.uniform(-1.5, 1.5) + 0.1 * noise(rng, 4, 257)
        spectra[2], spectra[3] = noise(rng, 257), -spectra[0]
        watch(health, short_frame(spectra))
        swing = np.log2(abs(spectra) ** 2) - usual
        limited = np.clip(swing, -9.966, 9.966) * (1 - 1 / n)
        usual += swing - limited
        together += (limited[:, band] @ limited[:, band].T / (band.stop - band.start) - together) / n
    assert_near(health.together, together, 0.01)
    assert judge(health)
    assert health.verdict.tolist() == [HEALTHY, HEALTHY, UNRELATED, 0]


def test_the_published_two_steps():
    separator = rtstf.Separator(16_000, 2, 3, "instantaneous")
    rng = np.random.default_rng(0)
    separator.process(dry(3) @ pans(10, 45, 80).T)
    separator.process(rng.normal(0, 0.1, (512, 2)))
    state, frame = separator._engine.model.demixer.state, separator._engine.model.frame
    assert frame.classes == 4
    columns, covariances, x = state.columns[1:4].copy(), state.covariances[1:4].copy(), by_bin(frame.mixture)[1:]
    partition(state, frame)
    unmix(state, frame, False)
    update_mixing(state, frame)
    chosen = abs(x @ columns.T).argmax(1) == np.arange(3)[:, None]
    assert_near(
        complex_of(frame.voices[1:4])[:, 1:], chosen * (x @ columns.T * columns[range(3), frame.reference[1:4]]).T
    )
    covariances = (1 - state.forgetting) * covariances + np.einsum("kf,fi,fj->kij", chosen, x, x.conj()).real
    assert_near(state.covariances[1:4], covariances)
    assert_near(abs(state.columns[1:4]), abs(np.linalg.eigh(covariances)[1][:, :, -1]))
