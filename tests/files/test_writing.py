"""The audio writer, the report and the check for copied channels."""

import resource
import wave
from contextlib import contextmanager

import numpy as np
import pytest
import soundfile

from rtstf import Error
from rtstf.audio.distinct import DistinctChannels
from rtstf.audio.files import AudioWriter
from rtstf.engine.findings import Event
from rtstf.results.publishing import write_text
from rtstf.results.rttm import rttm
from rtstf.results.timeline import Timeline
from rtstf.text import one_line
from tests.files.helpers import RATE, load, noise


@contextmanager
def disk_of(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_file_kept_current_opens_before_it_is_closed(tmp_path):
    with AudioWriter(path := tmp_path / "a.wav", RATE, 2, keep_current=True, private=True) as writer:
        writer.write(noise())
        np.testing.assert_array_equal(load(path), noise())
    assert path.read_bytes()[:4] == b"RIFF"
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_file_of_known_length_opens_in_the_standard_library(tmp_path):
    with AudioWriter(tmp_path / "a.wav", RATE, 2, "PCM_16", frames=4000) as writer:
        writer.write(noise())
    with wave.open(str(tmp_path / "a.wav")) as file:
        assert file.getnframes() == 4000


@pytest.mark.parametrize("frames", [None, 2**29 + 4000])
def test_a_file_passes_4_gib_whole(tmp_path, frames):
    with AudioWriter(path := tmp_path / "long.wav", RATE, 2, frames=frames) as writer:
        writer.write(noise())
        writer._file.seek(2**29)  # a hole, in place of hours of writing
        writer.write(noise(seed=1))
    np.testing.assert_array_equal(soundfile.read(path, 4000, dtype="float32")[0], noise())
    np.testing.assert_array_equal(soundfile.read(path, start=2**29, dtype="float32")[0], noise(seed=1))


@pytest.mark.parametrize(("name", "subtype"), [("a.wav", "FLOAT"), ("a.flac", "PCM_16")])
@pytest.mark.parametrize("room", [1000, 18_000])
def test_a_full_disk_is_an_error_with_its_cause(tmp_path, name, subtype, room):
    with (
        pytest.raises(Error, match=f"cannot write .*{name} .(File too large|its end did not reach)"),
        disk_of(room),
        AudioWriter(tmp_path / name, RATE, 2, subtype) as writer,
    ):
        writer.write(noise(5000))


def test_the_writer_replaces_nothing(tmp_path):
    (path := tmp_path / "a.wav").write_text("precious")
    with pytest.raises(Error, match="exists"):
        AudioWriter(path, RATE)
    assert path.read_text() == "precious"


def test_text_that_cannot_be_written_leaves_the_old_text(tmp_path):
    write_text(path := tmp_path / "report.json", "old")
    with pytest.raises(Error, match="cannot write"), disk_of(10):
        write_text(path, "new" * 100)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_segments_are_merged_and_kept_inside_the_recording():
    timeline = Timeline()
    for event, time in ("started", -0.1), ("ended", 1.0), ("started", 0.9), ("ended", 2.0), ("started", 3.0):
        timeline.add([Event(f"speech_{event}", time, source=2)])
    assert timeline.segments(2, 3.5) == [(0.0, 2.0), (3.0, 3.5)]
    assert timeline.segments(2, 1.5) == [(0.0, 1.5)]
    assert timeline.segments(1, 3.5) == []


def test_rttm_is_in_order_of_time_with_the_name_as_one_field():
    assert rttm([[(2, 3.5)], [(0.25, 1)]], "café take\u00a0\n2").splitlines() == [
        "SPEAKER café_take__2 1 0.250 0.750 <NA> <NA> source_2 <NA> <NA>",
        "SPEAKER café_take__2 1 2.000 1.500 <NA> <NA> source_1 <NA> <NA>",
    ]


def test_one_line_spells_out_what_a_terminal_would_obey():
    assert one_line("é\n\x1b[2J\udcff [b]") == r"é\n\x1b[2J\udcff [b]"


VOICE, OTHER = noise().T
SILENCE = np.zeros_like(VOICE)


def verdict(*channels):
    check = DistinctChannels(len(channels))
    for block in np.array_split(np.column_stack(channels), 4):
        check.feed(block)
    check.check()
    return check.certain


@pytest.mark.parametrize(
    "channels",
    [(VOICE, VOICE), (VOICE, VOICE + OTHER / 16384), (SILENCE, VOICE), (SILENCE, VOICE, VOICE)],
    ids=["copies", "dithered copies", "one dead", "dead and copies"],
)
def test_mono_in_disguise_is_refused(channels):
    with pytest.raises(Error, match="two different microphones"):
        verdict(*channels)


def test_different_microphones_pass_however_quiet_or_late():
    assert verdict(VOICE, VOICE, OTHER)
    assert verdict(VOICE, VOICE / 2)
    assert verdict(VOICE, np.r_[VOICE[:-10], OTHER[:10]])
    assert not verdict(VOICE * 1e-6, OTHER * 1e-6)
    assert not verdict(SILENCE, SILENCE)
