"""The finder's and the instantaneous model's kernels, against plain numpy and against known signatures."""

import numpy as np
import pytest

import rtstf
from rtstf.engine import tuning
from rtstf.engine.channels import FIRST_BIN, HEALTHY, TILES, UNRELATED, Health, judge, watch
from rtstf.engine.compiled.lanes import WIDTH
from rtstf.engine.instantaneous import partition, unmix, update_mixing
from rtstf.engine.places import HELD, Places, count, distance
from rtstf.engine.transform import Fourier, backward
from rtstf.engine.votes import LAGS, Ballot, vote, weigh
from rtstf.engine.wiring import first_wiring

from .plain import assert_near, by_bin, complex_of
from .streams import dry, pans

KHZ = np.arange(257) / 32
DELAY, GAIN = np.array([0.0, 0.113, -2.41]), np.array([0.7, 0.5, -0.51])


def noise(rng, *shape):
    return rng.standard_normal(shape) + 1j * rng.standard_normal(shape)


def short_frame(spectra):
    short = Fourier(len(spectra), 512)
    short.spectra[: len(spectra), :257] = spectra
    return short


def voted(delay, gain, seed=0):
    """The ballot of one source after quiet frames, and that source's spectra."""
    rng, ballot = np.random.default_rng(seed), Ballot(first_wiring(3), 16_000, 512, 0.016)
    for _ in range(5):
        weigh(ballot, short_frame(0.01 * noise(rng, 3, 257)))
    past = ballot.past.copy()
    spectra = noise(rng, 257) * gain[:, None] * np.exp(-2j * np.pi * KHZ * delay[:, None]) + 0.02 * noise(rng, 3, 257)
    assert weigh(ballot, short_frame(spectra))
    backward(ballot.correlations)
    vote(ballot)
    return ballot, spectra[:, : len(past)], past


def test_onsets_and_correlations():
    ballot, x, past = voted(DELAY, GAIN)
    onsets = np.maximum(1 - tuning.ONSET_MARGIN * past / (abs(x) ** 2).sum(0), 0) * np.clip(20 * ballot.khz - 1, 0, 1)
    cross = x[1:] * x[0].conj()
    assert_near(ballot.onsets, onsets)
    assert_near(ballot.correlations.samples[:2], np.roll(np.fft.irfft(onsets * cross / abs(cross), LAGS), LAGS // 2, 1))


def test_a_vote_recovers_delays_gains_and_polarity():
    ballot, x, _ = voted(DELAY, GAIN)
    np.testing.assert_allclose(ballot.delay - ballot.delay[0], DELAY, atol=0.002)
    np.testing.assert_allclose(ballot.gain, GAIN, atol=0.02)
    signature = GAIN[:, None] * np.exp(-2j * np.pi * ballot.khz * DELAY[:, None])
    assert_near(ballot.fit, abs((signature.conj() * x).sum(0)) ** 2 / (abs(x) ** 2).sum(0), 0.03)


def test_votes_gather_in_places_at_the_plain_distance():
    places, other = Places(3), DELAY + np.array([0, 0.1, 0.05])
    first = [count(places, voted(DELAY, GAIN, seed)[0], 0.0) for seed in range(3)]
    places.held[first[0]] = HELD
    second = count(places, voted(other, GAIN)[0], 1.0)
    assert first[0] == first[1] == first[2] != second >= 0
    assert count(places, voted(DELAY, GAIN, 4)[0], 2.0) == -1
    assert places.heard[[first[0], second]].tolist() == [2.0, 1.0]
    overlap = (GAIN**2 * np.exp(2j * np.pi * places.khz[:, None] * (DELAY - other))).sum(1)
    assert distance(places, first[0], second) == pytest.approx((1 - np.mean(abs(overlap) ** 2)) * 4 / 3, abs=0.02)


def test_health_is_the_covariance_of_log_spectrograms():
    rng, health, band = np.random.default_rng(0), Health(4, 0.032), slice(FIRST_BIN, TILES * WIDTH)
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
    state, frame = separator._model.state, separator._model.frame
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
