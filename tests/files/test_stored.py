"""What earlier versions wrote must open in every later one. Never regenerate the files under stored/.

stored/0.1.0 is from 3 s of two talkers on two microphones at 8 kHz: the report, RTTM and profile of `rtstf separate`,
and the report of `rtstf live --record --save-profile`. Only the input's path was edited.
"""

import json
import shutil
from pathlib import Path

import msgspec
import numpy as np
import pytest

import rtstf
from rtstf.results.report import Report
from tests.conftest import room_scene, run_rtstf
from tests.files.helpers import names_in, report_of, save, separate, snapshot, sources_of

STORED = Path(__file__).parent / "stored/0.1.0"


@pytest.fixture
def take(tmp_path):
    mix = room_scene(2, microphones=2, seconds=3, rate=8000, azimuths=(20, 160)).mix
    return save(tmp_path / "take.flac", mix, 8000, "PCM_16")


@pytest.mark.parametrize("name", ["report.json", "live-report.json"])
def test_a_report_opens_whole(name):
    assert Report.read(STORED / name).as_dict() == json.loads((STORED / name).read_text())


def test_a_profile_opens_whole():
    profile = rtstf.Profile.load(STORED / "profile.json")
    assert json.loads(msgspec.json.encode(profile)) == json.loads((STORED / "profile.json").read_text())


def test_a_report_and_a_profile_start_a_run(tmp_path, take):
    run_rtstf(
        "separate", take, "-o", tmp_path, "--preset", STORED / "report.json", "--profile", STORED / "profile.json"
    )
    report = report_of(tmp_path / "take")
    assert [source["file"] for source in report["sources"]] == ["source_1.flac", "source_2.flac"]
    assert [source["azimuth"] < 90 for source in report["sources"]] == [True, False]
    assert (sources_of(tmp_path / "take").std(axis=0) > 0.001).all()
    assert rtstf.Separator(8000, 2, profile=STORED / "profile.json").found == (1, 2)


def test_the_replay_of_a_live_run_writes_only_its_results(tmp_path, take):
    (tmp_path / "room.json").write_text(newer := '{"rtstf_profile": 1, "newer": true}')
    run_rtstf("separate", take, "-o", "out", "--preset", STORED / "live-report.json", cwd=tmp_path)
    assert names_in(tmp_path) == ["out", "room.json", "take.flac"]
    assert (tmp_path / "room.json").read_text() == newer


def old_results(folder, take, **changes):
    """Lay the stored results out as those of `take`."""
    status = take.stat()
    inputs = [{"path": str(take.resolve()), "bytes": status.st_size, "modified": status.st_mtime}]
    report = json.loads((STORED / "report.json").read_text()) | {"inputs": inputs} | changes
    for source in report["sources"]:
        save(folder / source["file"], np.zeros(report["frames"]), 8000, "PCM_16")
    (folder / "report.json").write_text(json.dumps(report))
    shutil.copy(STORED / "speakers.rttm", folder)


def test_a_rerun_skips_old_results_and_replaces_them_when_asked(tmp_path, take):
    old_results(tmp_path / "take", take)
    before = snapshot(tmp_path)
    assert separate([take], tmp_path, STORED / "report.json")[0].state == "skipped"
    assert "other settings" in separate([take], tmp_path)[0].message
    stored = json.loads((STORED / "report.json").read_text())["settings"]
    uncapped = {key: value for key, value in stored.items() if key != "max_sources"}
    assert "from rtstf 0.1.0" in separate([take], tmp_path, uncapped)[0].message
    assert "other settings" in separate([take], tmp_path, uncapped, max_sources=3)[0].message
    assert snapshot(tmp_path) == before
    assert separate([take], tmp_path, overwrite=True, sources=1)[0].state == "separated"
    assert names_in(tmp_path / "take") == ["report.json", "source_1.wav", "speakers.rttm"]


def test_results_that_an_old_version_cut_short_are_not_taken_as_done(tmp_path, take):
    old_results(tmp_path / "take", take, frames=1024, version="0.0.9")
    assert "only the first 0.13 s" in separate([take], tmp_path, STORED / "report.json")[0].message
