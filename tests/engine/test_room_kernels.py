"""Each kernel of the room model against its equations in plain numpy, on a state learned from speech."""

from copy import deepcopy

import numpy as np
import pytest

import rtstf
from rtstf.engine import tuning
from rtstf.engine.compiled.lanes import WIDTH
from rtstf.engine.frame import emit, measure, observe
from rtstf.engine.room.assign import assign, update
from rtstf.engine.room.echoes import remove_echoes, restore_echoes
from rtstf.engine.room.filters import beamform, wiener
from rtstf.engine.room.harmonics import deepen, pick_pitch, take_logs
from rtstf.engine.room.shapes import refresh
from rtstf.engine.room.variances import refine_variances, start_variances
from rtstf.engine.transform import backward, forward
from tests.conftest import room_scene

from .plain import assert_near, assert_ratio_near_1, by_bin, complex_of, matrices, outer


@pytest.fixture(scope="module", params=[2, 3, 5])
def learned(request):
    scene = room_scene(2, microphones=request.param, seconds=3, azimuths=(40, 130))
    separator = rtstf.Separator(scene.rate, request.param, 2, max_reduction=20)
    separator.process(scene.mix)
    assert separator.found == (1, 2)
    return separator._model


@pytest.fixture
def model(learned):
    return deepcopy(learned)


def state(model):
    """The classes in use, their shapes (classes, bins, M, M), and the points (bins, M) with their energies."""
    classes = model.frame.classes
    return classes, matrices(model.shapes.shapes[:classes]), by_bin(model.points.z), model.points.energy.astype(float)


def smooth(rows, side):
    return np.array([np.convolve(row, [side, 1 - 2 * side, side], "same") for row in rows])


def covariance(variances, shapes):
    shares = variances / variances.sum(0) + tuning.LEAST_SHARE
    return shares, np.einsum("kf,kfij->fij", shares, shapes)


def test_observe_removes_dc(model):
    frame, spectra = model.frame, model._spectra.spectra[: model.frame.size]
    bins = frame.tiles * WIDTH
    observe(frame, model._spectra)
    expected = spectra[:, :bins] - spectra[:, :1] * np.fft.rfft(model.framing.analysis)[:bins]
    assert_near(by_bin(frame.mixture), expected.T, 1e-5)
    assert_near(frame.level[0], (abs(expected) ** 2).sum() / frame.size)


def test_measure_and_emit(model):
    frame, bins = model.frame, model.frame.tiles * WIDTH
    measure(frame)
    emit(frame, model._spectra, model._outputs)
    for k, role in enumerate(model.roles, 1):
        voice, heard = complex_of(frame.voices[k]), by_bin(frame.mixture)[:, frame.reference[k]]
        top = slice(-(frame.tiles // 3) * WIDTH, None)
        upper = np.clip(np.vdot(heard[top], voice[top]).real / np.vdot(heard[top], heard[top]).real, 0, 1)
        np.testing.assert_allclose([frame.level[k], frame.upper[k]], [np.vdot(voice, voice).real, upper], rtol=1e-3)
        if role.column >= 0:
            microphone = model._spectra.spectra[frame.reference[k]]
            expected = 0.9 * np.r_[voice, upper * microphone[bins:]] + 0.1 * microphone
            assert_near(model._outputs.spectra[role.column], expected, 1e-5)


def test_refresh(model):
    shapes, size, khz = model.shapes, model.frame.size, model.frame.khz[:, None, None]
    refresh(shapes, model.frame, 1)
    classes, actual, _, _ = state(model)
    for k in range(classes):
        signature = shapes.gain[k] * np.exp(-2j * np.pi * khz[:, 0] * shapes.delay[k])
        diffuse = tuning.DIFFUSE * (1 - tuning.DIFFUSE_LOW / (1 + khz**2)) if k else 1
        prior = (1 - diffuse) * size * outer(signature) + diffuse * matrices(shapes.mixture)
        shape = matrices(shapes.sums[k]) + (tuning.SIGNATURE_S * size if k else tuning.BACKGROUND_S) * prior
        shape = shape * size / np.einsum("fii->f", shape).real[:, None, None] + tuning.LOADING * np.eye(size)
        inverse = matrices(shapes.inverses[k]) * (1 + np.eye(size)) / 2
        assert_near(actual[k], shape)
        assert_near(inverse @ actual[k], np.eye(size) + 0 * shape, 0.01)
        assert_near(shapes.log_det[k], np.log2(np.linalg.det(actual[k]).real))


def test_assign(model):
    assignment = model.assignment
    refresh(model.shapes, model.frame, 1)
    classes, shapes, z, _ = state(model)
    prior = assignment.prior[:classes].astype(float)
    assign(assignment, model.shapes, model.frame, model.points)
    forms = np.maximum(np.einsum("fi,kfij,fj->kf", z.conj(), np.linalg.inv(shapes), z).real, 1 / model.frame.size)
    likelihood = (np.linalg.det(shapes).real * forms**model.frame.size) ** -tuning.SHARPNESS
    for _ in range(tuning.PRIOR_ROUNDS + 1):
        posterior = likelihood * prior.repeat(WIDTH, 1)
        posterior /= posterior.sum(0)
        means = posterior.reshape(classes, -1, WIDTH).mean(2)
        local = smooth(np.pad(means, ((0, 0), (1, 1)), "edge"), tuning.PRIOR_SIDE)[:, 1:-1]
        prior = tuning.PRIOR_LOCAL * local + (1 - tuning.PRIOR_LOCAL) * means.mean(1, keepdims=True)
        prior = np.maximum(prior, tuning.PRIOR_FLOOR) * assignment.presence[:classes, None]
    assert_ratio_near_1(assignment.forms[:classes, 1:], forms[:, 1:])
    assert_near(assignment.posterior[:classes, 1:], posterior[:, 1:], 0.02)


def test_update(model):
    shapes, a, size = model.shapes, model.assignment, model.frame.size
    classes, _, z, energy = state(model)
    sums, mixture, share = matrices(shapes.sums[:classes]), matrices(shapes.mixture), a.share[:classes]
    update(shapes, a, model.frame, model.points)
    vouched = ((a.above + tuning.PRIOR_FLOOR) / (a.prior + tuning.PRIOR_FLOOR))[:classes].repeat(WIDTH, 1)
    weight = ((1 - tuning.LEARN_SHARE) * a.posterior[:classes] + tuning.LEARN_SHARE * share) ** tuning.LEARN_POWER
    weight *= vouched**tuning.LEARN_ABOVE * np.r_[1, a.presence[1:classes]][:, None]
    weight *= (1 + tuning.LEARN_CLEAN * (share - 1)) / weight.sum(0) * shapes.learning[:classes, None]
    weight *= 1 + tuning.LEARN_RISING * (energy - model.points.recent) / (energy + model.points.recent)
    memory = np.minimum(shapes.memory_s, tuning.YOUNG_S + tuning.YOUNG_RATE * shapes.settled_s[:classes, None])
    keep, add = 1 - weight * shapes.hop_s / memory, weight * shapes.hop_s * size / a.forms[:classes]
    change = (keep[..., None, None] - 1) * sums + add[..., None, None] * outer(z)
    assert_near(matrices(shapes.sums[:classes]) - sums, change, 0.01)
    rate = shapes.hop_s / (shapes.heard_s + 2 * shapes.hop_s)
    assert_near(matrices(shapes.mixture) - mixture, rate * (size * outer(z) - mixture))


def test_start_variances(model):
    variances, a = model.variances, model.assignment
    classes, _, _, energy = state(model)
    own = a.posterior[:classes] * a.forms[:classes] * energy / model.frame.size
    own[0] *= tuning.START_BACKGROUND
    blend = tuning.START_PAST * variances.now[:classes] + (1 - tuning.START_PAST) * own
    start_variances(variances, a, model.frame, model.points)
    assert_ratio_near_1(variances.now[:classes], smooth(blend, tuning.START_SIDE))


def test_refine_variances(model):
    variances = model.variances
    classes, shapes, z, energy = state(model)
    shares, sigma = covariance(variances.now[:classes], shapes)
    inverse = np.linalg.inv(sigma)
    y = np.einsum("fij,fj->fi", inverse, z)
    step = (np.einsum("fi,kfij,fj->kf", y.conj(), shapes, y) / np.einsum("fij,kfji->kf", inverse, shapes)).real + 1e-9
    step *= (step / ((z.conj() * y).real.mean(1) + 1e-9)) ** tuning.OVERSHOOT
    blend = (1 - tuning.ROUND_PAST) * shares * step * energy + tuning.ROUND_PAST * variances.last[:classes]
    refine_variances(variances, model.shapes, model.frame, model.points, 0.2)
    assert_ratio_near_1(variances.now[:classes], smooth(blend, 0.2))


def test_harmonics(model):
    harmonics, frame, variances = model.harmonics, model.frame, model.variances
    classes, bins = frame.classes, harmonics.tiles * WIDTH
    before = variances.now[:classes, :bins].astype(float)
    take_logs(harmonics, variances, frame)
    forward(harmonics.cepstra)
    pick_pitch(harmonics, frame)
    backward(harmonics.cepstra)
    deepen(harmonics, variances, frame)
    logs = np.log2(before[1:] + tuning.HARMONIC_FLOOR * before.sum(0))
    cepstra = np.fft.rfft(logs - logs.mean(1, keepdims=True), 2 * bins)[:, :bins] * harmonics.periods
    strength, comb = abs(cepstra) ** 2, cepstra.real.max(1)
    pitched = comb / np.sqrt(strength.sum(1) / harmonics.periods.sum()) * np.minimum(1, comb / bins / tuning.COMB_DEPTH)
    ripple = np.fft.irfft(cepstra * strength / strength.max(1, keepdims=True), 2 * bins)[:, :bins]
    assert_near(harmonics.pitched[1:classes], pitched, 0.01)
    assert_near(harmonics.share[1:classes], before[1:].sum(1) / before.sum())
    assert_ratio_near_1(variances.now[1:classes, :bins], before[1:] * 2 ** (tuning.HARMONIC_GAIN * ripple))


def test_wiener(model):
    frame = model.frame
    classes, shapes, z, energy = state(model)
    shares, sigma = covariance(model.variances.now[:classes], shapes)
    wiener(model.variances, model.shapes, model.assignment, frame, model.points)
    images = np.einsum("kf,kfij,fjl,fl->kif", shares, shapes, np.linalg.inv(sigma), z * np.sqrt(energy)[:, None])
    assert_near(complex_of(frame.voices[1:classes]), images[range(1, classes), frame.reference[1:classes]], 0.005)


def test_beamform(model):
    frame = model.frame
    classes, shapes, _, _ = state(model)
    beamform(model.beams, model.variances, model.shapes, frame)
    _, sigma = covariance(model.variances.now[:classes], shapes)
    for k in range(1, classes):
        heard = shapes[k][:, :, frame.reference[k]]
        w = np.linalg.solve(sigma, heard[..., None])[..., 0]
        scale = heard[:, frame.reference[k]].real / (w.conj() * heard).real.sum(1)
        assert_near(complex_of(frame.voices[k]), (w.conj() * by_bin(frame.mixture)).sum(1) * scale, 0.01)


def test_echoes(model):
    echoes, frame, points = model.echoes, model.frame, model.points
    sources, bins, newest = slice(1, frame.classes), echoes.tiles * WIDTH, echoes.lagged[-1]
    filters = by_bin(echoes.filters[sources]).reshape(frame.classes - 1, bins, echoes.taps, frame.size)
    doubt = echoes.doubt[sources].swapaxes(-1, -2).reshape(frame.classes - 1, bins, -1).astype(float)
    past = by_bin(echoes.history[sources])[..., (newest - np.arange(echoes.taps)) % echoes.taps]
    x, voices = by_bin(frame.mixture)[:bins], complex_of(frame.voices[sources])[:, :bins]
    remove_echoes(echoes, frame, points, np.ones(frame.classes, "f4"))
    restore_echoes(echoes, frame)

    predicted = np.einsum("kflm,kfl->kfm", filters, past)
    residual = x - predicted.sum(0)
    assert_near((by_bin(points.z) * np.sqrt(points.energy)[:, None])[:bins], residual)
    new = (points.energy + tuning.ECHO_PAST * points.recent)[:bins] * tuning.ECHO_NOISE / frame.size
    gain = doubt * past.conj() / ((doubt * abs(past) ** 2).sum((0, 2)) + new)[:, None]
    change = by_bin(echoes.filters[sources]).reshape(filters.shape) - filters
    assert_near(change, gain[..., None] * residual[:, None], 0.01)
    doubt = np.minimum(doubt * (1 - tuning.ECHO_SURE * (gain * past).real) + echoes.drift, echoes.first_doubt)
    assert_ratio_near_1(echoes.doubt[sources].swapaxes(-1, -2).reshape(doubt.shape), doubt)

    own = predicted[range(frame.classes - 1), :, frame.reference[sources]]
    assert_near(complex_of(frame.voices[sources])[:, :bins], voices + own)
    drier = voices + (1 - tuning.ECHO_DRY) * own
    drier *= np.minimum(1, np.linalg.norm(x, axis=1) / (abs(drier) + 1e-30))
    assert_near(by_bin(echoes.history[sources])[..., (newest + 1) % echoes.taps], drier)
