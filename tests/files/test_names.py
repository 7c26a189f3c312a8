"""Which files are separated, and what their folders are called."""

import os
from pathlib import Path

import pytest

from rtstf import Error
from rtstf.batch.inputs import find_recordings, read_list
from tests.conftest import run_rtstf


def names(*paths):
    return [recording.name for recording in find_recordings(list(map(Path, paths)), mics=False)]


def touch(folder, *paths):
    for path in paths:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).touch()


def test_inputs_never_share_a_folder():
    assert names("a/take.wav", "b/take.wav", "b/other.wav") == ["a-take", "b-take", "other"]
    assert names("take.wav", "take.flac") == ["take.wav", "take.flac"]
    assert names("take.wav", "Take.wav") == ["take.wav-2", "Take.wav"]
    assert len(set(names("a/take.wav", "b/take.wav", "a-take.wav", "a/b-c/x.wav", "a-b/c/x.wav"))) == 5


def test_a_file_named_twice_is_separated_once():
    assert names("take.wav", "./take.wav", Path.cwd() / "take.wav") == ["take"]


def test_a_stem_of_dots_stays_inside_the_output_folder():
    assert names("...wav", "..flac") == ["...wav", "..flac"]


def test_a_folder_gives_its_audio_but_no_results_or_hidden_files(tmp_path):
    touch(tmp_path, "a.WAV", "notes.txt", "._a.wav", "deep/b.flac", "out/a/source_1.wav", "out/a/report.json")
    (tmp_path / "deep" / "loop").symlink_to(tmp_path)
    assert names(tmp_path) == ["a", "b"]


def test_with_mics_each_folder_is_a_recording_in_natural_order(tmp_path):
    touch(tmp_path, "one/mic10.wav", "one/mic2.wav", "two/left.wav", "two/right.wav")
    recordings = find_recordings([tmp_path], mics=True)
    assert [[path.stem for path in r.paths] for r in recordings] == [["mic2", "mic10"], ["left", "right"]]


def test_a_folder_without_audio_is_refused(tmp_path):
    with pytest.raises(Error, match="holds no audio files"):
        names(tmp_path)


def test_a_list_names_the_same_files_in_any_locale(tmp_path):
    (tmp_path / "café.wav").touch()
    (tmp_path / "list.txt").write_text("café.wav\n", "utf-8")
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = run_rtstf("separate", "--list", "list.txt", "-o", "out", code=1, cwd=tmp_path, env=os.environ | locale)
    assert "is empty" in done.stderr


def test_a_list_as_windows_saves_it(tmp_path):
    touch(tmp_path, "beside.wav")
    (listing := tmp_path / "list.txt").write_bytes('\ufeff/a b.wav\r\n\r\n# note\r\n"/é.wav" \r\nbeside.wav'.encode())
    assert read_list(listing) == [Path("/a b.wav"), Path("/é.wav"), tmp_path / "beside.wav"]
    listing.write_text("/a.wav", "utf-16")
    with pytest.raises(Error, match="save it as UTF-8"):
        read_list(listing)
