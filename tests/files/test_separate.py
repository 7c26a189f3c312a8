"""`rtstf separate` and `rtstf.separate` on one recording."""

import os
import pty
import resource
import subprocess
from contextlib import suppress

import numpy as np
import pytest
import soundfile

import rtstf
from rtstf.settings import resolve
from tests.conftest import COMMAND, run_rtstf
from tests.files.helpers import RATE, load, names_in, noise, report_of, save, separate, snapshot, sources_of, wav_header


@pytest.fixture(scope="module")
def mix(two_talkers):
    return two_talkers.mix[: 4 * RATE]


def test_the_command_separates_and_its_report_repeats_the_run(tmp_path, two_talkers):
    save(tmp_path / "-café 1.wav", two_talkers.mix)
    done = run_rtstf("separate", "-o", "out", "--max-reduction", "40", "--", "-café 1.wav", cwd=tmp_path)
    assert done.stdout == "-café 1.wav: 2 sources in out/-café 1\n"
    folder = tmp_path / "out/-café 1"
    assert set(names_in(folder)) == {"source_1.wav", "source_2.wav", "report.json", "speakers.rttm"}
    assert two_talkers.gain(sources_of(folder)) > 8

    report = report_of(folder)
    assert (report["format"], report["rate"], report["frames"]) == (1, RATE, len(two_talkers.mix))
    assert [source["azimuth"] for source in report["sources"]] == [None, None]
    turns = [line.split() for line in (folder / "speakers.rttm").read_text().splitlines()]
    assert {(len(turn), turn[1], turn[7]) for turn in turns} == {(10, "-café_1", f"source_{k}") for k in (1, 2)}

    separate([tmp_path / "-café 1.wav"], tmp_path / "again", folder / "report.json")
    np.testing.assert_array_equal(sources_of(tmp_path / "again/-café 1"), sources_of(folder))
    np.testing.assert_array_equal(rtstf.separate(two_talkers.mix, RATE, max_reduction=40).audio, sources_of(folder))


@pytest.mark.parametrize("cap", [{"sources": 2}, {"max_sources": 4}])
def test_causal_gives_what_the_stream_gives(tmp_path, mix, cap):
    late = np.vstack([np.zeros((5 * RATE, 4), np.float32), mix])
    separate([save(tmp_path / "a.wav", late)], tmp_path, causal=True, **cap)
    separator = rtstf.Separator(RATE, 4, **cap)
    stream = np.vstack([separator.process(late), separator.flush()])[separator.latency :]
    written = sources_of(tmp_path / "a")
    np.testing.assert_allclose(np.pad(written, ((0, 0), (0, separator.columns - written.shape[1]))), stream, atol=1e-5)


@pytest.mark.parametrize("option", [{"filter": "linear"}, {"max_reduction": 6}, {"channels": "1,3"}])
def test_options_reach_the_engine(tmp_path, mix, option):
    separate([save(tmp_path / "a.wav", mix)], tmp_path, sources=2, **option)
    np.testing.assert_array_equal(sources_of(tmp_path / "a"), rtstf.separate(mix, RATE, 2, **option).audio)
    assert np.abs(sources_of(tmp_path / "a") - rtstf.separate(mix, RATE, 2).audio).max() > 1e-3


def test_a_boards_preset_picks_channels_and_gives_directions(two_talkers):
    ours = np.array(two_talkers.positions)[:, :2]
    order = [np.hypot(*(ours - position).T).argmin() for position in resolve("respeaker-usb").positions]
    board = np.hstack([two_talkers.mix.mean(axis=1, keepdims=True), two_talkers.mix[:, order], noise(10 * RATE, 1)])
    result = rtstf.separate(board, RATE, 2, "respeaker-usb")
    np.testing.assert_allclose(sorted(source["azimuth"] for source in result.report["sources"]), [40, 160], atol=15)
    assert {talker.channel for talker in result.talkers} <= {2, 3, 4, 5}
    assert not result.report["front_back_ambiguous"]


def test_what_befell_the_channels_is_told(tmp_path, two_talkers):
    audio = two_talkers.mix.copy()
    audio[2 * RATE : 6 * RATE, 2] = 0
    audio[1000:1003, 0] = np.nan
    (outcome,) = separate([save(tmp_path / "a.wav", audio)], tmp_path, "kinect-360", causal=True, residual=True)
    report = report_of(tmp_path / "a")
    assert report["ignored_channels"] == [{"channel": 3, "reason": "silent"}]
    assert report["bad_samples"] == 3
    assert "channel 3 ignored" in outcome.message
    assert "front and back look alike" in outcome.message
    assert "3 samples of NaN" in outcome.warnings[0]
    assert np.isfinite(load(tmp_path / "a/residual.wav")).all()


def test_a_profile_is_saved_and_starts_the_next_run_warm(tmp_path, two_talkers, mix):
    path = save(tmp_path / "a.wav", two_talkers.mix)
    separate([path], tmp_path / "cold", causal=True, save_profile=tmp_path / "room.json")
    separate([path], tmp_path / "warm", causal=True, profile=tmp_path / "room.json")
    cold, warm = (two_talkers.gain(sources_of(tmp_path / run / "a"), 0, 2) for run in ("cold", "warm"))
    assert warm > cold + 1
    learned = rtstf.separate(two_talkers.mix, RATE, causal=True).profile
    again = rtstf.separate(two_talkers.mix, RATE, causal=True, profile=learned)
    np.testing.assert_allclose(again.audio, sources_of(tmp_path / "warm/a"), atol=1e-3)


@pytest.mark.parametrize(("form", "name"), [("wav16", "source_1.wav"), ("flac24", "source_1.flac")])
def test_integer_formats_do_not_clip_and_the_residual_completes_them(tmp_path, mix, form, name):
    (outcome,) = separate([save(tmp_path / "a.wav", mix * 20)], tmp_path, sources=2, format=form, residual=True)
    report, sources = report_of(tmp_path / "a"), sources_of(tmp_path / "a")
    assert soundfile.info(tmp_path / "a" / name).subtype == f"PCM_{form[-2:]}"
    assert report["gain"] < 0.5
    assert "turned down" in outcome.warnings[0]
    np.testing.assert_allclose(sources, rtstf.separate(mix * 20, RATE, 2).audio * report["gain"], atol=1e-4)
    residual = load(tmp_path / "a" / report["residual"]["file"])
    for column, channel in zip(residual.T, report["residual"]["channels"], strict=True):
        here = [source["channel"] == channel for source in report["sources"]]
        np.testing.assert_allclose(
            column + sources[:, here].sum(1), mix[:, channel - 1] * 20 * report["gain"], atol=2e-4
        )


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("frames", [0, 1, 100])
def test_tiny_files_give_outputs_of_their_length(tmp_path, frames, causal):
    separate([save(tmp_path / "a.wav", noise(frames))], tmp_path, sources=2, causal=causal, format="flac16")
    assert sources_of(tmp_path / "a").shape == (frames, 2)


def test_silence_gives_a_report_and_no_sources(tmp_path):
    separate([save(tmp_path / "a.wav", np.zeros((RATE, 2)))], tmp_path)
    assert report_of(tmp_path / "a")["sources"] == []
    assert not list(tmp_path.glob("a/*.wav"))


def test_a_truncated_file_says_so_even_when_quiet(tmp_path, mix):
    path = save(tmp_path / "a.wav", mix)
    path.write_bytes(path.read_bytes()[: -16 * RATE - 5])
    done = run_rtstf("separate", path, "-o", tmp_path, "-n", 2, "--quiet")
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)
    assert "truncated" in done.stderr
    assert len(sources_of(tmp_path / "a")) == 3 * RATE - 1


def test_results_are_replaced_only_when_asked_and_other_files_never(tmp_path):
    path, folder = save(tmp_path / "take/take.wav"), tmp_path / "take"
    assert separate([path], tmp_path, sources=3)[0].state == "separated"
    before = snapshot(tmp_path)
    assert separate([path], tmp_path, sources=3)[0].state == "skipped"
    assert "other settings: add --overwrite" in separate([path], tmp_path, sources=2)[0].message
    assert "another input" in separate([save(tmp_path / "b/take.wav")], tmp_path, sources=3)[0].message
    assert snapshot(folder) == before

    (folder / "source_1.wav").unlink()
    assert "missing or damaged" in separate([path], tmp_path, sources=3)[0].message
    assert separate([path], tmp_path, sources=2, overwrite=True)[0].state == "separated"
    assert sorted(file.name for file in folder.glob("*.wav")) == ["source_1.wav", "source_2.wav", "take.wav"]
    assert snapshot(folder)[path] == before[path]


def test_no_output_replaces_an_input(tmp_path):
    path = save(tmp_path / "source_1/source_1.wav")
    with pytest.raises(rtstf.UsageError, match="would replace the input"):
        separate([path], tmp_path, overwrite=True)
    with pytest.raises(rtstf.UsageError, match="would replace the input"):
        separate([path], tmp_path / "out", save_profile=path)


def test_a_full_disk_leaves_the_old_results_and_nothing_else(tmp_path, mix):
    path = save(tmp_path / "a.wav", mix)
    separate([path], tmp_path / "out", sources=2)
    before = snapshot(tmp_path / "out")

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    done = run_rtstf("separate", path, "-o", tmp_path / "out", "--overwrite", code=1, preexec_fn=small_disk)
    assert "File too large" in done.stderr
    assert snapshot(tmp_path / "out") == before
    assert names_in(tmp_path / "out") == ["a"]


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("no\x1b[2J\nsuch.wav -o out", 1, r"no\x1b[2J\nsuch.wav (No such file"),
        ("mono.wav -o out", 1, "mono.wav: two different microphones are needed"),
        ("twins.wav -o out", 1, "twins.wav: two different microphones are needed"),
        ("wide.wav -o out", 1, "10000 channels"),
        ("fast.wav -o out", 1, "1000000000 Hz"),
        ("good.wav -o good.wav/out", 1, "is not a folder"),
        ("good.wav -o out --channels 2-5", 1, "the input has 2 channels"),
        ("good.wav -o out --profile good.wav", None, "good.wav"),
        (" -o out", 2, "name is empty"),
        ("good.wav -o out --save-profile .", 1, "is a folder"),
        ("good.wav -o out --scheduler nonsense://", 1, "no Dask scheduler"),
        ("good.wav", 2, "add -o DIR"),
        ("good.wav -o out -n 17", 2, "sources cannot be 17"),
        ("good.wav -o out -n two", 2, "see `rtstf separate --help`"),
    ],
)
def test_bad_input_gets_one_line_within_a_gigabyte(tmp_path, arguments, code, message):
    save(tmp_path / "good.wav")
    save(tmp_path / "mono.wav", noise(channels=1))
    save(tmp_path / "twins.wav", noise(300_000, 1).repeat(2, axis=1))
    (tmp_path / "wide.wav").write_bytes(wav_header(2**30, channels=10_000) + bytes(100))
    (tmp_path / "fast.wav").write_bytes(wav_header(2**30, rate=10**9) + bytes(100))

    def small_memory():
        resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))

    done = run_rtstf("separate", *arguments.split(" "), code=code, cwd=tmp_path, preexec_fn=small_memory)
    assert done.returncode
    assert message in done.stderr
    assert done.stderr.count("\n") == 1
    assert not (tmp_path / "out").exists()


def test_a_terminal_gets_a_progress_bar_and_names_as_they_are(tmp_path, mix):
    save(tmp_path / "[red]:smile:.wav", mix)
    screen, terminal = pty.openpty()
    command = [COMMAND, "separate", "[red]:smile:.wav", "-o", "out"]
    shown = b""
    with subprocess.Popen(command, cwd=tmp_path, stdout=terminal, stderr=terminal, env=os.environ | {"TERM": "xterm"}):
        os.close(terminal)
        with os.fdopen(screen, "rb", buffering=0) as reader, suppress(OSError):
            while part := reader.read(4096):
                shown += part
    assert b"100%" in shown
    assert b"out/[red]:smile:" in shown


def test_python_scales_integers_and_returns_what_was_found(mix):
    integers = (mix * 32767).astype(np.int16)
    result = rtstf.separate(np.asfortranarray(integers), float(RATE))
    np.testing.assert_array_equal(result.audio, rtstf.separate(integers / 32768, RATE).audio)
    assert (result.audio.shape, result.audio.dtype) == ((len(mix), 2), np.float32)
    assert [talker.source for talker in result.talkers] == [1, 2]
    assert all(segments and 0 <= segments[0][0] < segments[-1][1] <= 4 for segments in result.segments)
    assert result.ignored_channels == {}


@pytest.mark.parametrize(
    ("audio", "rate", "message"),
    [
        (noise().T, RATE, "transpose"),
        (noise()[:, 0], RATE, "two different microphones"),
        (noise()[:, [0, 0]], RATE, "two different microphones"),
        (noise()[None], RATE, r"\(frames, channels\)"),
        (noise(channels=33), RATE, "limit of 32"),
        (noise() * 1j, RATE, "real numbers"),
        ([[1, 2], [3]], RATE, "not an array"),
        ("take.wav", RATE, "soundfile.read"),
        (noise(), 4000, "4000 Hz"),
        (noise(), None, "whole number"),
    ],
    ids=range(10),
)
def test_python_refuses_with_an_rtstf_error(audio, rate, message):
    with pytest.raises(rtstf.Error, match=message):
        rtstf.separate(audio, rate)
