"""What phones, cameras and browsers write, and compressed files that were damaged."""

from fractions import Fraction

import av
import numpy as np
import pytest
from scipy.signal import lfilter

from rtstf import Error
from rtstf.audio.media import media_readers
from rtstf.audio.reading import AudioFile
from rtstf.batch.inputs import find_recordings
from tests.files.helpers import load, noise, report_of, save, separate
from tests.files.test_reading import read

RATE, FRAMES = 48_000, 200_007
OPUS_SLACK = 1  # libopus itself places its speech mode a sample apart, when it decodes at 16 kHz and at 48 kHz


def sound(channels=2, seed=0):
    """Noise that is dull enough for a lossy codec to keep its waveform."""
    return lfilter([0.05], [1, -0.95], noise(FRAMES, channels, seed), axis=0).astype(np.float32)


def encode(path, codec, *streams, rates=None, starts=None, video=False, **options):
    with av.open(path, "w", options=options) as container:
        if video:
            picture = container.add_stream("mpeg4", 5, width=32, height=32)
        layouts = [{1: "mono", 2: "stereo", 4: "quad", 16: "hexadecagonal"}[audio.shape[1]] for audio in streams]
        rates = rates or [RATE] * len(streams)
        added = [container.add_stream(codec, rate, layout=layout) for rate, layout in zip(rates, layouts, strict=True)]
        if video:
            frame = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))
            container.mux(picture.encode(frame) + picture.encode(None))
        for number, (stream, audio) in enumerate(zip(added, streams, strict=True)):
            frame = av.AudioFrame.from_ndarray(audio.flatten()[None], "flt", layouts[number])
            frame.sample_rate, frame.time_base = rates[number], Fraction(1, rates[number])
            frame.pts = starts[number] if starts else 0
            container.mux(stream.encode(frame) + stream.encode(None))
    return path


def assert_alike(audio, expected, slack=0):
    """Each channel is in its place, and in step to within `slack` samples."""
    for got, wanted in zip(audio[: len(expected)].T, expected.T, strict=True):
        likeness = {shift: np.corrcoef(np.roll(got, shift), wanted)[0, 1] for shift in range(-slack - 1, slack + 2)}
        best = max(likeness, key=likeness.get)
        assert abs(best) <= slack
        assert likeness[best] > 0.9


def spoil(path, share):
    data = bytearray(path.read_bytes())
    data[int(share * len(data)) : int(share * len(data)) + 16] = range(100, 116)
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("name", "codec", "channels"),
    [
        ("a.m4a", "aac", 2),
        ("a.mp4", "aac", 4),
        ("a.m4a", "alac", 2),
        ("a.mov", "pcm_s24le", 16),
        ("a.mkv", "flac", 2),
        ("a.webm", "libopus", 2),
        ("a.mp3", "libmp3lame", 2),
    ],
)
def test_containers_read_without_the_encoders_delay_or_padding(tmp_path, name, codec, channels):
    file = AudioFile(encode(tmp_path / name, codec, sound(channels), video=name in ("a.mp4", "a.mov", "a.mkv")))
    assert (file.rate, file.channels, file.frames, list(file.faults())) == (RATE, channels, FRAMES, [])
    assert_alike(audio := read(file, size=7000), sound(channels))
    np.testing.assert_array_equal(read(file, start=100_001), audio[100_001:])


def test_the_channels_of_opus_stay_in_step(tmp_path):
    (reader,) = media_readers(path := save(tmp_path / "a.ogg", sound(3), 16_000, "OPUS"))
    assert_alike(np.concatenate(list(reader.pieces(1000, 0)))[::3], load(path), OPUS_SLACK)


def test_an_mp3_of_variable_rate_that_states_no_length_is_read_to_its_end(tmp_path):
    fading = noise(200_000) * (np.arange(200_000) < 20_000)[:, None]
    path = save(tmp_path / "piped.mp3", fading, subtype=None, bitrate_mode="VARIABLE", compression_level=0)
    path.write_bytes(path.read_bytes().replace(b"Xing", bytes(4)))
    file = AudioFile(path)
    assert 200_000 <= len(read(file)) == file.frames < 204_000
    assert not list(file.faults())


def test_a_cameras_mono_streams_are_channels_on_one_clock(tmp_path):
    audio = sound(3)
    audio[:4800, 2] = 0
    streams = audio[:, :1], audio[:, 1:2], audio[4800:, 2:]
    file = AudioFile(encode(tmp_path / "a.mkv", "pcm_f32le", *streams, starts=[0, 0, 4800]))
    np.testing.assert_array_equal(read(file), audio)
    assert not list(file.faults())


def test_sound_that_ends_before_the_rest_of_its_file_is_not_truncated(tmp_path):
    file = AudioFile(encode(tmp_path / "a.mkv", "flac", sound(1)[:RATE], sound(1)))
    assert (file.frames, file.truncated) == (FRAMES, False)


def test_other_streams_are_joined_or_left_out_with_a_word(tmp_path):
    streams = sound(), sound(seed=1), sound(seed=2)
    file = AudioFile(encode(tmp_path / "a.mov", "pcm_f32le", *streams, rates=[RATE, 44_100, RATE]))
    np.testing.assert_array_equal(read(file), np.hstack(streams[::2]))
    left_out, joined = file.faults()
    assert "of its 3 audio streams, only the 2" in left_out
    assert "2 + 2 channels" in joined


@pytest.mark.parametrize("share", [0.005, 0.03, 0.1, 0.5, 0.9])
def test_damage_in_a_flac_becomes_silence_and_the_rest_is_exact(tmp_path, share):
    clean = load(path := save(tmp_path / "a.flac", sound(), RATE, "PCM_24"))
    spoil(path, share)
    file = AudioFile(path)
    audio = read(file, size=10_000)
    lost = (audio != clean).any(axis=1)
    assert 0 < lost.sum() <= 2 * 4096
    assert not audio[lost].any()
    (fault,) = file.faults()
    assert f"first at {lost.argmax() / RATE:.2f} s" in fault


@pytest.mark.parametrize(
    ("subtype", "channels", "rate"), [("VORBIS", 2, RATE), ("VORBIS", 6, RATE), ("OPUS", 3, 16_000), ("OPUS", 8, RATE)]
)
def test_damage_in_an_ogg_moves_nothing_after_it(tmp_path, subtype, channels, rate):
    clean = load(path := save(tmp_path / "a.ogg", sound(channels), rate, subtype))
    spoil(path, 0.4)
    file = AudioFile(path)
    audio = read(file, size=10_000)
    assert len(audio) == pytest.approx(len(clean), abs=0 if rate == RATE else 20)  # a resampler keeps the last few
    assert_alike(audio[-30_000:-20], clean[len(audio) - 30_000 : len(audio) - 20], 0 if rate == RATE else OPUS_SLACK)
    assert "silence stands in" in next(file.faults())


@pytest.mark.parametrize(("suffix", "second_rate"), [("ogg", RATE), ("mp3", RATE), ("mp3", 24_000)])
def test_joined_files_are_read_to_the_end(tmp_path, suffix, second_rate):
    parts = [save(tmp_path / f"{n}.{suffix}", sound(), rate, None) for n, rate in enumerate((RATE, second_rate))]
    (path := tmp_path / f"both.{suffix}").write_bytes(b"".join(part.read_bytes() for part in parts))
    assert len(read(AudioFile(path))) == pytest.approx(FRAMES * (1 + RATE / second_rate), abs=0.15 * RATE)


@pytest.mark.parametrize(
    ("name", "codec", "options"), [("a.webm", "libopus", {}), ("a.m4a", "aac", {"movflags": "faststart"})]
)
def test_a_cut_container_is_read_as_far_as_it_goes(tmp_path, name, codec, options):
    path = encode(tmp_path / name, codec, sound(), **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert 0.4 * FRAMES < len(read(file := AudioFile(path))) < 0.6 * FRAMES
    assert "truncated" in next(file.faults())


def test_an_unfinished_mp4_and_a_silent_film_name_their_faults(tmp_path):
    path = encode(tmp_path / "a.m4a", "aac", sound())
    path.write_bytes(path.read_bytes()[:20_000])
    with pytest.raises(Error, match="lacks its index"):
        AudioFile(path)
    with pytest.raises(Error, match="no audio stream"):
        AudioFile(encode(tmp_path / "a.mp4", "aac", video=True))


@pytest.mark.parametrize(
    "playlist", ["ffconcat version 1.0\nfile a.aac\n", "#EXTM3U\n#EXT-X-TARGETDURATION:5\n#EXTINF:5,\na.aac\n"]
)
def test_a_playlist_is_not_followed(tmp_path, monkeypatch, playlist):
    monkeypatch.chdir(tmp_path)
    encode(tmp_path / "a.aac", "aac", sound())
    (tmp_path / "list.m3u8").write_text(playlist + "#EXT-X-ENDLIST\n")
    with pytest.raises(Error, match="not in an audio format"):
        AudioFile(tmp_path / "list.m3u8")


def test_a_folder_of_phone_recordings_is_separated(tmp_path):
    (folder := tmp_path / "phone").mkdir()
    encode(folder / "a.m4a", "aac", sound()).rename(folder / "concat:memo \udcff.m4a")
    encode(folder / "film.MOV", "aac", sound(), video=True)
    assert [outcome.state for outcome in separate([folder], tmp_path, sources=1, causal=True)] == ["separated"] * 2
    assert report_of(tmp_path / "film")["frames"] == FRAMES
    assert len(find_recordings([folder], mics=True)[0].paths) == 1
