"""Each kernel of the room model against its equations in plain numpy, on a state learned from speech."""

from copy import deepcopy

import numpy as np
import pytest

import rtstf
from rtstf.engine.frame import measure, observe
from rtstf.engine.frontend.stft import backward, forward
from rtstf.engine.simd.options import BAND, WIDTH
from rtstf.engine.spatial.cacgmm import assign, update
from rtstf.engine.spatial.covariances import refresh
from rtstf.engine.spatial.filters import beamform, wiener
from rtstf.engine.spatial.harmonics import deepen, pick_pitch, take_logs
from rtstf.engine.spatial.reverberation import dereverberate, reverberate
from rtstf.engine.spatial.routes import emit
from rtstf.engine.spatial.variances import refine_variances, start_variances
from rtstf.engine.spatial.verdicts import Verdicts, weigh
from rtstf.engine.tuning import Tuning
from tests.conftest import room_scene

from .plain import assert_near, assert_ratio_near_1, by_bin, complex_of, matrices, outer

tuning = Tuning()


def taught(microphones, **engine):
    scene = room_scene(2, microphones=microphones, seconds=3, azimuths=(40, 130))
    separator = rtstf.Separator(scene.rate, microphones, 2, max_reduction=20, engine=engine)
    separator.process(scene.mix)
    assert separator.found == (1, 2)
    return separator._engine.model


@pytest.fixture(scope="module", params=[2, 3, 5])
def learned(request):
    return taught(request.param)


@pytest.fixture
def stage(learned):
    return deepcopy(learned)


@pytest.fixture
def model(stage):
    return stage.demixer


def state(model):
    """The classes in use, their shapes (classes, bins, M, M), and the points (bins, M) with their energies."""
    classes = model.frame.classes
    return classes, matrices(model.covariances.scm[:classes]), by_bin(model.points.z), model.points.energy.astype(float)


def smooth(rows, side):
    return np.array([np.convolve(row, [side, 1 - 2 * side, side], "same") for row in rows])


def covariance(variances, shapes):
    shares = variances / variances.sum(0) + tuning.least_share
    return shares, np.einsum("kf,kfij->fij", shares, shapes)


def test_observe_removes_dc(stage):
    frame, spectra = stage.frame, stage._spectra.spectra[: stage.frame.size]
    bins = frame.tiles * WIDTH
    observe(frame, stage._spectra)
    expected = spectra[:, :bins] - spectra[:, :1] * np.fft.rfft(stage._framing.analysis)[:bins]
    assert_near(by_bin(frame.mixture), expected.T, 1e-5)


def test_measure_and_emit(stage):
    frame, bins, selection = stage.frame, stage.frame.tiles * WIDTH, stage.tracks.selection
    frame.tiles, bins = frame.tiles - BAND // WIDTH, bins - BAND  # so that some of the spectrum lies above the model
    measure(frame)
    first, second = (label.voice for label in stage.tracks.labels if label.settled)
    routes = [second, first, *[None] * (frame.classes - 2)]
    routes[-1] = first
    stage.routes.residual = True
    stage.routes.connect(routes, [first, second], selection)
    emit(stage.routes, frame, stage._spectra, stage._outputs)
    heard, top = stage._spectra.spectra, slice(-(bins // BAND // 3) * BAND, None)
    expected = {voice: 0.1 * heard[voice.reference] for voice in (second, first)}
    for k, route in enumerate(routes):
        own, mixture = complex_of(frame.voices[k])[:bins], by_bin(frame.mixture)[:bins, frame.reference[k]]
        upper = np.clip(np.vdot(mixture[top], own[top]).real / np.vdot(mixture[top], mixture[top]).real, 0, 1)
        np.testing.assert_allclose([frame.level[k], frame.upper[k]], [np.vdot(own, own).real, upper], 1e-3, 1e-6)
        if route:
            expected[route] = expected[route] + 0.9 * np.r_[own, upper * heard[frame.reference[k], bins:]]
    rest = heard[list({first.reference, second.reference})].sum(0) - sum(expected.values())
    assert_near(stage._outputs.spectra[:3], np.array([*expected.values(), rest]), 1e-5)


def test_weigh(stage):
    frame, verdicts = stage.frame, Verdicts(stage.frame, any_signal=False)
    frame.classes, verdicts.kinds[:5], frame.level[:5] = 5, [0, 1, 1, 2, 3], np.arange(1, 6)
    outputs = np.random.default_rng(0).uniform(0.1, 0.45, (5, 4)).astype("f4")
    outputs[1:3, 1] = 0.1, 0.9
    weigh(verdicts, frame, outputs)
    noise = 1 - tuning.stray_distrust * outputs[:, [0, 2]].max(1)
    assert_near(verdicts.table[:5], np.c_[outputs, np.arange(1, 6) / 15])
    assert_near(verdicts.trust[:5], np.array([*noise[:2], 1, outputs[3, 0] / tuning.speech, 1]))


def test_refresh(model):
    shapes, size, khz = model.covariances, model.frame.size, model.frame.khz[:, None, None]
    refresh(shapes, model.frame, 1)
    classes, actual, _, _ = state(model)
    for k in range(classes):
        signature = shapes.gain[k] * np.exp(-2j * np.pi * khz[:, 0] * shapes.delay[k])
        diffuse = tuning.diffuse * (1 - tuning.diffuse_low / (1 + khz**2)) if k else 1
        prior = (1 - diffuse) * size * outer(signature) + diffuse * matrices(shapes.mixture)
        shape = matrices(shapes.sums[k]) + (tuning.signature_s * size if k else tuning.background_s) * prior
        shape = shape * size / np.einsum("fii->f", shape).real[:, None, None] + tuning.loading * np.eye(size)
        inverse = matrices(shapes.inverses[k]) * (1 + np.eye(size)) / 2
        assert_near(actual[k], shape)
        assert_near(inverse @ actual[k], np.eye(size) + 0 * shape, 0.01)
        assert_near(shapes.log_det[k], np.log2(np.linalg.det(actual[k]).real))


def test_assign(model):
    cacgmm = model.cacgmm
    refresh(model.covariances, model.frame, 1)
    classes, shapes, z, _ = state(model)
    prior = cacgmm.prior[:classes].astype(float)
    assign(cacgmm, model.covariances, model.frame, model.points)
    forms = np.maximum(np.einsum("fi,kfij,fj->kf", z.conj(), np.linalg.inv(shapes), z).real, 1 / model.frame.size)
    likelihood = (np.linalg.det(shapes).real * forms**model.frame.size) ** -tuning.sharpness
    for _ in range(tuning.prior_rounds + 1):
        posterior = likelihood * prior.repeat(BAND, 1)
        posterior /= posterior.sum(0)
        means = posterior.reshape(classes, -1, BAND).mean(2)
        local = smooth(np.pad(means, ((0, 0), (1, 1)), "edge"), tuning.prior_side)[:, 1:-1]
        prior = tuning.prior_local * local + (1 - tuning.prior_local) * means.mean(1, keepdims=True)
        prior = np.maximum(prior, tuning.prior_floor) * cacgmm.presence[:classes, None]
    assert_ratio_near_1(cacgmm.forms[:classes, 1:], forms[:, 1:])
    assert_near(cacgmm.posterior[:classes, 1:], posterior[:, 1:], 0.02)


def test_update(model):
    shapes, a, size = model.covariances, model.cacgmm, model.frame.size
    classes, _, z, energy = state(model)
    sums, mixture, share = matrices(shapes.sums[:classes]), matrices(shapes.mixture), a.share[:classes]
    update(shapes, a, model.frame, model.points)
    vouched = ((a.above + tuning.prior_floor) / (a.prior + tuning.prior_floor))[:classes].repeat(BAND, 1)
    weight = ((1 - tuning.learn_share) * a.posterior[:classes] + tuning.learn_share * share) ** tuning.learn_power
    weight *= vouched**tuning.learn_above * np.r_[1, a.presence[1:classes]][:, None]
    weight *= (1 + tuning.learn_clean * (share - 1)) / weight.sum(0) * shapes.learning[:classes, None]
    weight *= 1 + tuning.learn_rising * (energy - model.points.recent) / (energy + model.points.recent)
    memory = np.minimum(shapes.memory_s, tuning.young_s + tuning.young_rate * shapes.settled_s[:classes, None])
    keep, add = 1 - weight * shapes.hop_s / memory, weight * shapes.hop_s * size / a.forms[:classes]
    change = (keep[..., None, None] - 1) * sums + add[..., None, None] * outer(z)
    assert_near(matrices(shapes.sums[:classes]) - sums, change, 0.01)
    rate = shapes.hop_s / (shapes.heard_s + 2 * shapes.hop_s)
    assert_near(matrices(shapes.mixture) - mixture, rate * (size * outer(z) - mixture))


def test_start_variances(model):
    variances, a = model.variances, model.cacgmm
    classes, _, _, energy = state(model)
    own = a.posterior[:classes] * a.forms[:classes] * energy / model.frame.size
    own[0] *= tuning.start_background
    blend = tuning.start_past * variances.now[:classes] + (1 - tuning.start_past) * own
    start_variances(variances, a, model.frame, model.points)
    assert_ratio_near_1(variances.now[:classes], smooth(blend, tuning.start_side))


def test_refine_variances(model):
    variances = model.variances
    classes, shapes, z, energy = state(model)
    shares, sigma = covariance(variances.now[:classes], shapes)
    inverse = np.linalg.inv(sigma)
    y = np.einsum("fij,fj->fi", inverse, z)
    step = (np.einsum("fi,kfij,fj->kf", y.conj(), shapes, y) / np.einsum("fij,kfji->kf", inverse, shapes)).real + 1e-9
    step *= (step / ((z.conj() * y).real.mean(1) + 1e-9)) ** tuning.overshoot
    blend = (1 - tuning.round_past) * shares * step * energy + tuning.round_past * variances.last[:classes]
    refine_variances(variances, model.covariances, model.frame, model.points, 0.2)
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
    logs = np.log2(before[1:] + tuning.harmonic_floor * before.sum(0))
    cepstra = np.fft.rfft(logs - logs.mean(1, keepdims=True), 2 * bins)[:, :bins] * harmonics.periods
    strength = abs(cepstra) ** 2
    ripple = np.fft.irfft(cepstra * strength / strength.max(1, keepdims=True), 2 * bins)[:, :bins]
    assert_ratio_near_1(variances.now[1:classes, :bins], before[1:] * 2 ** (tuning.harmonic_gain * ripple))


def test_wiener(model):
    frame = model.frame
    classes, shapes, z, energy = state(model)
    shares, sigma = covariance(model.variances.now[:classes], shapes)
    wiener(model.variances, model.covariances, model.cacgmm, frame, model.points)
    images = np.einsum("kf,kfij,fjl,fl->kif", shares, shapes, np.linalg.inv(sigma), z * np.sqrt(energy)[:, None])
    assert_near(complex_of(frame.voices[:classes]), images[range(classes), frame.reference[:classes]], 0.005)


def test_beamform(model):
    frame = model.frame
    classes, shapes, _, _ = state(model)
    now = model.variances.now
    model.beams.usual[:] = before = np.roll(now, 1, axis=0) + now.mean(0)
    usual = (before + (now - before) * 0.032 / tuning.beam_s)[:classes]
    beamform(model.beams, model.variances, model.covariances, frame)
    assert_ratio_near_1(model.beams.usual[:classes], usual, 1e-4)
    _, sigma = covariance(usual, shapes)
    for k in range(1, classes):
        heard = shapes[k][:, :, frame.reference[k]]
        w = np.linalg.solve(sigma, heard[..., None])[..., 0]
        scale = heard[:, frame.reference[k]].real / (w.conj() * heard).real.sum(1)
        assert_near(complex_of(frame.voices[k]), (w.conj() * by_bin(frame.mixture)).sum(1) * scale, 0.01)


@pytest.mark.parametrize(("hop_ms", "stride"), [(32, 1), (8, 2), (4, 4)])
@pytest.mark.parametrize("microphones", [2, 5])
def test_reverberation(microphones, hop_ms, stride):
    model = taught(microphones, hop_ms=hop_ms, echo_ms=96).demixer
    assert model.reverberation.stride == stride
    frames = model.reverberation.taps * stride
    reverberation, frame, points = model.reverberation, model.frame, model.points
    sources, bins, newest = slice(1, frame.classes), reverberation.tiles * WIDTH, reverberation.lagged[-1]
    filters = by_bin(reverberation.filters[sources]).reshape(frame.classes - 1, bins, reverberation.taps, frame.size)
    doubt = reverberation.doubt[sources].swapaxes(-1, -2).reshape(frame.classes - 1, bins, -1).astype(float)
    past = by_bin(reverberation.history[sources])[
        ..., (newest + 1 - stride * np.arange(1, reverberation.taps + 1)) % frames
    ]
    x, voices = by_bin(frame.mixture)[:bins], complex_of(frame.voices[sources])[:, :bins]
    dereverberate(reverberation, frame, points, np.ones(frame.classes, "f4"))
    reverberate(reverberation, frame)

    predicted = np.einsum("kflm,kfl->kfm", filters, past)
    residual = x - predicted.sum(0)
    assert_near((by_bin(points.z) * np.sqrt(points.energy)[:, None])[:bins], residual)
    new = (points.energy + tuning.echo_past * points.recent)[:bins] * tuning.echo_noise * stride / frame.size
    gain = doubt * past.conj() / ((doubt * abs(past) ** 2).sum((0, 2)) + new)[:, None]
    change = by_bin(reverberation.filters[sources]).reshape(filters.shape) - filters
    assert_near(change, gain[..., None] * residual[:, None], 0.01)
    doubt = np.minimum(
        doubt * (1 - tuning.echo_sure * (gain * past).real) + reverberation.drift, reverberation.first_doubt
    )
    assert_ratio_near_1(reverberation.doubt[sources].swapaxes(-1, -2).reshape(doubt.shape), doubt)

    own = predicted[range(frame.classes - 1), :, frame.reference[sources]]
    assert_near(complex_of(frame.voices[sources])[:, :bins], voices + own)
    drier = voices + (1 - tuning.echo_dry) * own
    drier *= np.minimum(1, np.linalg.norm(x, axis=1) / (abs(drier) + 1e-30))
    assert_near(by_bin(reverberation.history[sources])[..., (newest + 1) % frames], drier)
