"""Files as other programs write them."""

import shlex
import struct

import numpy as np
import pytest

from rtstf import Error
from rtstf.audio.reading import AudioFile
from rtstf.audio.tracks import Tracks
from tests.files.helpers import load, noise, save, wav_header

SAMPLES = (noise() * 32768).astype("<i2")


def read(file, **options):
    return np.concatenate(list(file.blocks(**options)))


@pytest.mark.parametrize("suffix", ["wav", "rf64", "w64", "aiff", "au", "flac", "ogg", "mp3"])
def test_a_whole_file_reads_whole_and_a_cut_one_as_far_as_it_goes(tmp_path, suffix):
    path = save(tmp_path / f"take.{suffix}", noise(60_000), subtype=None)
    expected = load(path)
    whole = AudioFile(path)
    np.testing.assert_allclose(read(whole, size=7000), expected, atol=1e-6)
    assert not whole.truncated

    path.write_bytes(path.read_bytes()[: path.stat().st_size * 7 // 10])
    cut = AudioFile(path)
    audio = read(cut)
    assert cut.truncated
    assert 25_000 < len(audio) == cut.frames < 45_000
    np.testing.assert_allclose(audio, expected[: len(audio)], atol=1e-6)


@pytest.mark.parametrize("size", [0, 0x7FFFF000, 0x80000000, 0xFFFFFFFF], ids=["killed", "sox", "arecord", "ffmpeg"])
def test_a_header_that_was_never_finished_is_not_a_truncation(tmp_path, size):
    (path := tmp_path / "piped.wav").write_bytes(wav_header(size) + SAMPLES.tobytes())
    file = AudioFile(path)
    np.testing.assert_array_equal(read(file) * 32768, SAMPLES)
    np.testing.assert_array_equal(read(file, start=1000) * 32768, SAMPLES[1000:])
    assert not file.truncated


def test_rf64_from_a_pipe_has_all_its_frames(tmp_path):
    data = bytearray(save(tmp_path / "piped.rf64").read_bytes())
    data[20:44] = bytes(24)  # the sizes in the ds64 chunk
    (path := tmp_path / "piped.wav").write_bytes(data)
    np.testing.assert_array_equal(read(AudioFile(path)), noise())


def test_flac_from_a_pipe_has_all_its_frames(tmp_path):
    path = save(tmp_path / "piped.flac", SAMPLES, subtype="PCM_16")
    data = bytearray(path.read_bytes())
    data[22:26] = bytes(4)  # the length in STREAMINFO
    path.write_bytes(data)
    file = AudioFile(path)
    assert (file.frames, file.truncated) == (len(SAMPLES), False)
    np.testing.assert_array_equal(read(file, start=10) * 32768, SAMPLES[10:])


@pytest.mark.parametrize(("claimed", "gap"), [(0x7FFFF000, 2**31), (0xFFFFFFFF, 2**32), (SAMPLES.nbytes, 2**32)])
def test_audio_past_what_a_header_can_count_is_read(tmp_path, claimed, gap):
    with (path := tmp_path / "long.wav").open("wb") as sparse:
        sparse.write(wav_header(claimed))
        sparse.seek(gap, 1)
        sparse.write(SAMPLES.tobytes())
    np.testing.assert_array_equal(read(AudioFile(path), start=gap // 4) * 32768, SAMPLES)


def test_tags_after_an_empty_file_are_not_audio(tmp_path):
    (path := tmp_path / "empty.wav").write_bytes(wav_header(0) + struct.pack("<4sI", b"LIST", 4) + b"INFO")
    assert AudioFile(path).frames == 0


@pytest.mark.parametrize("stored", [lambda x: x & 0xFFFFFF, lambda x: x], ids=["zero-padded", "sign-extended"])
def test_24_bits_in_4_bytes_as_arecord_writes_them(tmp_path, stored):
    samples = np.vstack([np.zeros((200_000, 2)), noise() * 2**24]).astype("<i4")
    (path := tmp_path / "s24.wav").write_bytes(
        wav_header(samples.nbytes, bits=24, sample_bytes=4) + stored(samples).tobytes()
    )
    np.testing.assert_array_equal(read(AudioFile(path)) * 2**23, samples)


def test_an_mp3_whose_end_would_be_lost_is_refused(tmp_path):
    fading = noise(200_000) * (np.arange(200_000) < 20_000)[:, None]
    path = save(tmp_path / "piped.mp3", fading, subtype=None, bitrate_mode="VARIABLE", compression_level=0)
    path.write_bytes(path.read_bytes().replace(b"Xing", bytes(4)))
    with pytest.raises(Error, match=r"its end would be lost.*ffmpeg"):
        AudioFile(path)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "is empty"),
        (b"Dear diary, " * 20, "not in an audio format"),
        (wav_header(100)[:36], "truncated or damaged"),
        (wav_header(100, channels=10_000) + bytes(100), "10000 channels.*--channels"),
        (wav_header(96, bits=64, sample_bytes=8) + bytes(96), "64-bit integers"),
    ],
    ids=["empty", "text", "cut header", "10,000 channels", "64-bit"],
)
def test_a_refusal_names_the_file_and_the_cause(tmp_path, contents, cause):
    (path := tmp_path / "bad.wav").write_bytes(contents)
    with pytest.raises(Error, match=f"bad.wav.*{cause}"):
        AudioFile(path)


def test_the_ffmpeg_line_keeps_an_odd_name_one_argument(tmp_path):
    (path := tmp_path / "-it's $(a) take.m4a").write_bytes(b"\0\0\0\x20ftypM4A " + bytes(100))
    with pytest.raises(Error) as refusal:
        AudioFile(path)
    command = shlex.split(str(refusal.value).partition(", run ")[2])
    assert command[:3] == ["ffmpeg", "-i", str(path)]
    assert command[-1] == str(path.with_suffix(".wav"))


def test_tracks_stand_side_by_side_and_short_ones_are_padded(tmp_path):
    audio = noise(200_000, 3)
    tracks = Tracks([save(tmp_path / "a.wav", audio[:90_000, :1]), save(tmp_path / "b.wav", audio[:, 1:])])
    audio[90_000:, 0] = 0
    np.testing.assert_array_equal(read(tracks), audio)
    (fault,) = tracks.faults()
    assert "a.wav is 110000 frames" in fault


def test_tracks_must_share_a_rate(tmp_path):
    with pytest.raises(Error, match=r"16000 Hz in .*a.wav and 48000 Hz in .*b.wav"):
        Tracks([save(tmp_path / "a.wav"), save(tmp_path / "b.wav", rate=48_000)])
