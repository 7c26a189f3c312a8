"""`rtstf analyze`."""

import json
from dataclasses import asdict
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from matplotlib.image import imread
from pytest import approx

from rtstf.analysis.diagnosis import Diagnosis, Picture, _summarised, diagnose, likeness
from rtstf.analysis.figure import COLOURS, draw
from rtstf.analysis.meters import Levels, Sample, Spectrogram
from rtstf.analysis.outcome import LEFT_OUT, left_out, shared_sound
from rtstf.analysis.summary import summary
from rtstf.audio.tracks import Tracks
from rtstf.engine.findings import Talker
from rtstf.settings import resolve
from tests.conftest import room_scene, run_rtstf


def diagnosed(tmp_path, audio, rate, **options):
    soundfile.write(tmp_path / "x.wav", audio, rate, "FLOAT")
    return diagnose(Tracks([tmp_path / "x.wav"]), resolve(**options))[0]


def test_the_command_reports_and_draws_two_talkers(tmp_path, two_talkers):
    recording, figure = tmp_path / r"$\oops{$.wav", tmp_path / "figure.png"
    soundfile.write(recording, two_talkers.mix, two_talkers.rate, "FLOAT")
    soundfile.write(tmp_path / "true.wav", two_talkers.images[:, :, 0].T, two_talkers.rate, "FLOAT")
    report = json.loads(
        run_rtstf("analyze", recording, "--references", tmp_path / "true.wav", "-o", figure, "--json").stdout
    )
    assert (report["verdict"], len(report["sources"])) == ("yes", 2)
    assert all(0.1 < np.ptp(source["delays_ms"]) < 0.22 and source["segments"] for source in report["sources"])
    wdo = {window["window_ms"]: window["awdo"] for window in report["windows"]}
    assert wdo[4] < wdo[64] > wdo[512]
    pixels = imread(figure)[:250, :, :3]  # the spectrogram
    shares = [np.mean(np.abs(pixels - colour).max(axis=2) < 0.2) for colour in COLOURS[:3]]
    assert min(shares[:2]) > 0.003 > shares[2]
    assert "--overwrite" in run_rtstf("analyze", recording, "-o", figure, code=1).stderr


def test_a_dead_and_a_clipped_channel_are_named(tmp_path, two_talkers):
    audio = two_talkers.mix * [1, 1, 0, 1]
    audio[:, 0] = np.clip(audio[:, 0], -2 * audio[:, 0].std(), 2 * audio[:, 0].std())
    found = diagnosed(tmp_path, audio, two_talkers.rate)
    assert (found.verdict, found.channels[2].state) == ("partly", "left out: silent")
    assert "channel 1 is clipped" in summary(found)


@pytest.mark.parametrize(("talkers", "reason"), [(0, "silent"), (1, "only one source")])
def test_nothing_to_separate(tmp_path, two_talkers, talkers, reason):
    found = diagnosed(tmp_path, two_talkers.images[:talkers].sum(axis=0), two_talkers.rate)
    assert found.verdict == "no" and reason in summary(found)


def test_a_recording_that_did_not_separate_is_not_said_to(tmp_path, three_talkers):
    echoing = room_scene(3, rt60=1.2, seconds=8, microphones=2)
    assert diagnosed(tmp_path, echoing.mix, echoing.rate).verdict != "yes"
    capped = diagnosed(tmp_path, three_talkers.mix, three_talkers.rate, max_sources=2)
    assert capped.verdict == "partly" and "share one" in summary(capped)


def test_outputs_are_judged_by_what_they_share_and_leave_out(three_talkers):
    a, b, c = three_talkers.images[:, :, 0]

    def faults(*outputs):
        spectrogram = Spectrogram(three_talkers.rate, len(a), 0)
        for width, block in enumerate(np.array_split(np.transpose(outputs), 20)):
            spectrogram.feed(block[:, :width])
        return " ".join(shared_sound(spectrogram))

    assert faults(a, b, c) == ""
    assert "1 and 3 speak the same words" in faults(a, b, 0.3 * np.roll(a, 40))
    assert "1 and 2 leak" in faults(a + 0.2 * b, b + 0.2 * a, c)
    report = SimpleNamespace(rate=three_talkers.rate, sources=[SimpleNamespace(channel=1)] * 2)
    hiss = np.random.default_rng(0).normal(0, a.std(), len(a))
    with_noise, with_speech = (left_out((a + b + rest)[:, None], np.c_[a, b], report) for rest in (hiss, c))
    assert with_noise < LEFT_OUT < with_speech


def test_sixteen_sources_with_no_direction_are_shown(tmp_path):
    report = SimpleNamespace(sources=[SimpleNamespace(segments=[(0.0, 1.0)])] * 16)
    sources = [_summarised(Talker(k, k, 1, None, False, (np.nan,) * 2, (np.nan,) * 2), report) for k in range(1, 17)]
    found, power = Diagnosis(8000, 16_000, "partly", [], [], [], sources, []), np.eye(16)[:, :, None].repeat(9, 2)
    assert "16 sources" in summary(found) and json.dumps(asdict(found), allow_nan=False)
    draw(found, Picture(power.sum(axis=0), power, 4000), "title", tmp_path / "figure.png")
    pixels = imread(tmp_path / "figure.png")[:, :, :3]
    assert all((np.abs(pixels - colour).max(axis=2) < 0.01).any() for colour in COLOURS) and len(COLOURS) == 16


def test_likeness_by_hand():
    centre, left = (Talker(1, 1, 1, None, True, (0, 0), gains) for gains in ((0, 0), (0, -200)))
    assert (likeness(centre, centre, [0, 1]), likeness(centre, left, [0, 1])) == approx((1, 0.5))


def test_the_meters_do_not_depend_on_the_blocks():
    audio = np.clip(np.sin(np.arange(400_000)[:, None] * [0.3, 0.01]) * [0.5, 2], -1, 1) + np.array([0.1, 0])

    def metered(pieces):
        meters = Levels(2), Spectrogram(8000, len(audio), 2), Sample(8000, len(audio), 2)
        for block in np.array_split(audio, pieces):
            for meter in meters:
                meter.feed(block)
        return meters

    levels, spectrogram, sample = metered(37)
    assert (levels.rms[0], levels.offset[0]) == approx((0.5 / 2**0.5, 0.1), abs=1e-4)
    assert levels.clipped == approx([0, 2 / 3], abs=0.01)
    np.testing.assert_allclose(spectrogram.power, metered(1)[1].power, rtol=1e-3, atol=1e-6)
    np.testing.assert_array_equal(sample.values, audio[sample.at].astype("f4"))
