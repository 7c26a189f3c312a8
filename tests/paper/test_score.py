"""`rtstf score`, and the scores behind it."""

import json

import fast_bss_eval
import numpy as np
import pytest
import soundfile
from pytest import approx

import rtstf
from rtstf.analysis import scores
from tests.conftest import run_rtstf

TRUE, NOISE = np.random.default_rng(0).normal(0, 0.1, (2, 40_000, 2))
FOUND = TRUE[:, ::-1] + 0.1 * TRUE + 0.05 * NOISE  # swapped, with a leak 20 dB down and noise 26 dB down


def test_si_sdr_by_hand():
    # The estimate is twice the reference, of energy 8, and a rest of energy 2 at right angles to it.
    assert scores.si_sdr([[1], [1], [0]], [[3], [1], [0]]) == approx(10 * np.log10(4))


@pytest.mark.parametrize("level", [1, 1e-9])
def test_the_scores_are_the_library_s_at_any_level(level):
    results = scores.score(TRUE, FOUND * level)
    sdr, sir, sar, order = fast_bss_eval.bss_eval_sources(TRUE.T, FOUND.T)
    assert [r.estimate for r in results] == list(order) == [1, 0]
    np.testing.assert_allclose([[r.sdr, r.sir, r.sar] for r in results], np.transpose([sdr, sir, sar]), atol=1e-6)
    assert [results[0].si_sdr, results[0].sir, results[0].sar] == approx([19, 20, 26.1], abs=0.3)


def test_a_long_file_scores_alike_in_stretches(monkeypatch):
    true = TRUE * (np.arange(len(TRUE))[:, None] >= [0, 25_000])  # one reference is silent for a whole stretch
    whole = scores.score(true, true + 0.1 * true[:, ::-1] + 0.05 * NOISE)
    monkeypatch.setattr(scores, "STRETCH_VALUES", 2**17)
    pooled = scores.score(true, true + 0.1 * true[:, ::-1] + 0.05 * NOISE)
    assert [r.sdr for r in pooled] == approx([r.sdr for r in whole], abs=0.3)


def test_missing_silent_and_short_estimates():
    assert [r.estimate for r in scores.score(TRUE, FOUND[:, :1])] == [None, 0]
    assert scores.score(TRUE, FOUND * [0, 1])[1].sdr == -scores.LIMIT_DB
    short = scores.score(TRUE[:500], FOUND[:500])[0]
    assert (short.si_sdr, short.sdr) == (approx(19, abs=1), None)


@pytest.mark.parametrize(
    ("true", "found", "message"),
    [(TRUE, FOUND[1:], "equally long"), (TRUE * [1, 0], FOUND, "reference 2 is silent"), (TRUE, FOUND * np.nan, "NaN")],
)
def test_what_cannot_be_scored_is_refused(true, found, message):
    with pytest.raises(rtstf.Error, match=message):
        scores.score(true, found)


def test_the_command_scores_a_folder_of_results(tmp_path):
    soundfile.write(tmp_path / "true.wav", TRUE, 16_000, "FLOAT")
    for name, audio in {
        "source_1": FOUND[:, 0],
        "source_2": NOISE[:, 0],
        "source_10": FOUND[:, 1],
        "residual": TRUE,
    }.items():
        soundfile.write(tmp_path / f"{name}.wav", audio, 16_000, "FLOAT")
    report = json.loads(run_rtstf("score", tmp_path / "true.wav", tmp_path, "--json").stdout)
    assert [row["estimate"] for row in report["sources"]] == ["source_10.wav", "source_1.wav"]
    assert (report["mean"]["si_sdr"], report["unmatched"]) == (approx(19, abs=0.2), ["source_2.wav"])
    rows = run_rtstf("score", tmp_path / "true.wav", tmp_path).stdout.splitlines()
    assert rows[1].split()[:3] == ["true.wav:1", "source_10.wav", f"{report['sources'][0]['si_sdr']:.1f}"]
