"""A run destroys nothing, shows nothing to others, and takes nothing as done that is not."""

import json
import os
import shutil
import stat

import numpy as np
import psutil
import pytest

import rtstf
from rtstf.batch.inputs import find_recordings, read_list
from rtstf.results.publishing import draft_of
from rtstf.results.sources import SourceFiles
from tests.conftest import COMMAND
from tests.files.helpers import RATE, load, names_in, noise, save, separate, snapshot
from tests.files.test_corpus import started
from tests.files.test_stored import STORED


@pytest.fixture
def take(tmp_path):
    return save(tmp_path / "take.wav")


@pytest.fixture
def profile(tmp_path):
    return tmp_path / shutil.copyfile(STORED / "profile.json", tmp_path / "room.json")


@pytest.mark.parametrize("name", ["other.wav", "preset.toml", "report.json", "notes.json", "link", "fifo"])
def test_only_a_profile_is_replaced_by_a_profile(tmp_path, take, name):
    save(tmp_path / "other.wav")
    (tmp_path / "preset.toml").write_text("sources = 2")
    (tmp_path / "notes.json").write_text('{"kept": {"rtstf_profile": 1}}')
    shutil.copy(STORED / "report.json", tmp_path)
    (tmp_path / "link").symlink_to("other.wav")
    os.mkfifo(tmp_path / "fifo")
    before, target = snapshot(tmp_path), tmp_path / name
    for attempt in (
        lambda: separate([take], tmp_path / "out", save_profile=target),
        lambda: rtstf.separate(noise(), RATE, save_profile=target),
        lambda: rtstf.Profile.load(STORED / "profile.json").save(target),
    ):
        with pytest.raises(rtstf.Error, match="is not a profile, and would be replaced"):
            attempt()
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("old", ["", '{"rtstf_profile":1,"chan', '{\n "bin_hz": 7,\n "rtstf_profile": 1\n}'])
def test_a_profile_replaces_an_older_one_through_a_link_and_keeps_it_private(tmp_path, old):
    (path := tmp_path / "room.json").write_text(old)
    path.chmod(0o600)
    (link := tmp_path / "link").symlink_to(path)
    (new := rtstf.Profile.load(STORED / "profile.json")).save(link)
    assert (rtstf.Profile.load(path), link.is_symlink(), stat.S_IMODE(path.stat().st_mode)) == (new, True, 0o600)


def test_a_run_that_heard_nobody_keeps_the_old_profile(tmp_path, profile):
    (outcome,) = separate([save(tmp_path / "silent.wav", np.zeros((4000, 2)))], tmp_path, save_profile=profile)
    assert outcome.state == "separated"
    assert profile.read_bytes() == (STORED / "profile.json").read_bytes()


def test_a_profile_in_a_missing_folder_is_refused_before_the_work(tmp_path, take):
    with pytest.raises(rtstf.Error, match="there is no folder"):
        separate([take], tmp_path / "out", save_profile=tmp_path / "missing/room.json")
    assert names_in(tmp_path) == ["take.wav"]


@pytest.mark.parametrize(("given", "expected"), [(0o600, 0o600), (0o400, 0o600), (0o640, 0o640), (0o666, 0o644)])
def test_results_are_no_more_readable_than_the_input(tmp_path, take, given, expected):
    take.chmod(given)
    umask = os.umask(0o022)
    try:
        options = {"format": "flac16", "residual": True, "save_profile": tmp_path / "room.json"}
        separate([take, save(tmp_path / "open.wav", noise(seed=1))], tmp_path, sources=2, mics=True, **options)
    finally:
        os.umask(umask)
    results = [tmp_path / "room.json", *(tmp_path / "take").iterdir()]
    assert [stat.S_IMODE(path.stat().st_mode) for path in results] == [expected] * 6


def test_a_draft_is_private(tmp_path):
    with draft_of(tmp_path / "take") as draft:
        assert not draft.parent.stat().st_mode & 0o077


@pytest.mark.parametrize("form", ["float", "flac16"])
@pytest.mark.parametrize("kept", [0, 0.02, 0.6])
def test_a_result_that_was_emptied_or_cut_is_not_done(tmp_path, take, profile, form, kept):
    options = {"sources": 2, "format": form, "residual": True, "profile": profile}
    separate([take], tmp_path, **options)
    for path in (tmp_path / "take").iterdir():
        whole = path.read_bytes()
        path.write_bytes(whole[: int(kept * len(whole))] if whole else b"SPEAKER\n")
        assert "missing or damaged" in separate([take], tmp_path, **options)[0].message, path
        path.write_bytes(whole)
    assert separate([take], tmp_path, **options)[0].state == "skipped"


def test_results_of_a_profile_that_has_changed_are_not_done(tmp_path, take, profile):
    assert [separate([take], tmp_path, profile=profile)[0].state for _ in range(2)] == ["separated", "skipped"]
    old = json.loads(profile.read_text())
    profile.write_text(json.dumps(old | {"seats": old["seats"][::-1]}))
    assert "as it is now" in separate([take], tmp_path, profile=profile)[0].message


def test_a_rerun_repeats_the_warnings(tmp_path, take):
    take.write_bytes(take.read_bytes()[:-800])
    (first,), (second,) = separate([take], tmp_path), separate([take], tmp_path)
    assert (second.state, second.warnings) == ("skipped", first.warnings)
    assert "truncated" in first.warnings[0]


def test_of_two_runs_into_one_folder_one_does_the_work(tmp_path, take):
    command = COMMAND, "separate", take, "-o", tmp_path / "out", "-n", 1
    held = draft_of(tmp_path / "out/take")  # so that both runs reach the folder before either starts on it
    held.__enter__()
    with started(*command) as first, started(*command) as second:
        for run in first, second:
            assert any("waiting for it" in line for line in run.stderr)
        held.__exit__(None, None, None)
        said = sorted("already holds" in run.communicate(timeout=60)[0] for run in (first, second))
        assert (said, first.returncode, second.returncode) == ([False, True], 0, 0)
    assert names_in(tmp_path / "out") == ["take"]


@pytest.mark.parametrize(
    ("folder", "report"), [("kept", "report_000003.json"), ("2027-01-02T14-30-51Z", "events.jsonl")]
)
def test_a_folder_of_rotated_recordings_gives_only_their_inputs(tmp_path, folder, report):
    (tmp_path / folder).mkdir()
    for name in "input.wav", "source_1.wav", "input_000002.wav", "source_12_000002.wav", report:
        (tmp_path / folder / name).touch()
    assert [found.name for found in find_recordings([tmp_path], mics=False)] == ["input", "input_000002"]


def test_a_huge_list_is_refused(tmp_path):
    with (path := tmp_path / "list.txt").open("wb") as sparse:
        sparse.truncate(5 * 2**30)
    with pytest.raises(rtstf.Error, match="over the limit"):
        read_list(path)


def test_no_descriptor_outlives_its_recording(tmp_path, take):
    (tmp_path / "bad.flac").write_bytes(b"fLaC" + bytes(100))
    save(tmp_path / "a.flac", subtype="PCM_16"), save(tmp_path / "b.mp3", subtype=None)
    separate([take], tmp_path / "warm-up")
    before = psutil.Process().num_fds()
    outcomes = separate([tmp_path], tmp_path / "out", sources=2, format="flac24", residual=True)
    assert [outcome.state for outcome in outcomes] == ["separated", "separated", "failed", "separated"]
    assert psutil.Process().num_fds() == before


@pytest.mark.parametrize("live", [False, True])
def test_sixteen_sources_may_come_late_and_the_blocks_may_change_width(tmp_path, live):
    audio = noise(3000, 16)
    audio[:1000, 1:] = audio[2000:, 4:] = 0
    files = SourceFiles(tmp_path, RATE, frames=None if live else 3000, live=live)
    files.write(audio[:1000, :4])
    assert names_in(tmp_path) == ["source_1.wav"]
    files.write(audio[1000:2000])
    files.write(audio[2000:, :4])
    files.close()
    np.testing.assert_array_equal(np.hstack([load(path) for path in files.paths]), audio)
