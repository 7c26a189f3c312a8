"""One file a microphone."""

import numpy as np
import pytest
import soxr

from rtstf.audio.reading import AudioFile
from rtstf.audio.synchrony import unsynchronised
from tests.conftest import CORPUS
from tests.files.helpers import RATE, load, noise, report_of, save, separate, sources_of


@pytest.fixture(scope="module")
def podcast():
    """Three voices, of which the last speaks first, and their microphones, each with the others' late bleed."""
    voices = CORPUS.voices(np.random.default_rng(0), [[(4, 12)], [(2, 12)], [(0, 12)]], 12, RATE).T
    voices = voices / np.abs(voices).max() / 2
    bleed = sum(0.2 * np.roll(voices, (20 * step, step), axis=(0, 1)) for step in (1, 2))
    return voices, (voices + bleed + noise(len(voices), 3) / 2000).astype(np.float32)


def save_tracks(folder, tracks):
    return [save(folder / f"{name}.wav", track) for name, track in zip("abc", tracks, strict=False)]


def test_outputs_come_in_the_microphones_order(tmp_path, podcast):
    voices, mix = podcast
    (outcome,) = separate(save_tracks(tmp_path, mix.T), tmp_path / "out", mics=True, causal=True, residual=True)
    assert outcome.warnings == ()
    report, sources = report_of(tmp_path / "out/a"), sources_of(tmp_path / "out/a")
    assert [source["channel"] for source in report["sources"]] == report["residual"]["channels"] == [1, 2, 3]
    assert (np.diag(np.corrcoef(sources.T, voices.T), 3) > 0.8).all()
    found = [(event["source"], event["talker"]) for event in report["events"] if event["event"] == "source_found"]
    assert found == [(3, 3), (2, 2), (1, 1)]
    np.testing.assert_allclose(sources + load(tmp_path / "out/a/residual.wav"), mix, atol=1e-6)


def test_a_short_and_late_track_is_reported(tmp_path, podcast):
    first, second, _ = podcast[1][: 6 * RATE].T
    (outcome,) = separate(save_tracks(tmp_path, [first, second[RATE:]]), tmp_path / "out", mics=True, sources=2)
    short, late = outcome.warnings
    assert "b.wav is 16000 frames" in short
    assert "b.wav is not synchronised" in late
    assert report_of(tmp_path / "out/a")["warnings"] == [short, late]
    assert len(sources_of(tmp_path / "out/a")) == len(first)


@pytest.mark.parametrize(
    ("spoil", "verdict"),
    [
        (lambda track: track, None),
        (lambda track: -track / 100 + 0.1, None),
        (np.zeros_like, None),
        (lambda track: np.r_[np.zeros(RATE // 4), track], "250 ms behind"),
        (lambda track: track[3 * RATE :], "3000 ms ahead"),
        (lambda track: soxr.resample(track, RATE, RATE * 1.0002), "drift by"),
        (lambda track: noise(len(track), 1, seed=5), "shares no sound"),
    ],
    ids=["in step", "inverted", "dead", "late", "early", "drifting", "unrelated"],
)
def test_synchrony(tmp_path, two_talkers, spoil, verdict):
    first, second, third, _ = two_talkers.mix.T
    lines = list(unsynchronised([AudioFile(path) for path in save_tracks(tmp_path, [first, second, spoil(third)])]))
    assert len(lines) == (verdict is not None)
    assert all(verdict in line and line.startswith(str(tmp_path / "c.wav")) for line in lines)
