"""Files as other programs write them."""

import io
import struct

import numpy as np
import pytest
import soundfile

from rtstf import Error
from rtstf.audio import libsndfile
from rtstf.audio.pcm import as_float
from rtstf.audio.reading import AudioFile
from rtstf.audio.riff import PcmDecoder, read_header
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
    rounding = 1e-5 if suffix == "mp3" else 1e-6  # soundfile has another MP3 decoder
    np.testing.assert_allclose(read(whole, size=7000), expected, atol=rounding)
    assert not whole.truncated

    path.write_bytes(path.read_bytes()[: path.stat().st_size * 7 // 10])
    cut = AudioFile(path)
    audio = read(cut)
    assert cut.truncated
    assert 25_000 < len(audio) == cut.frames < 45_000
    np.testing.assert_allclose(audio, expected[: len(audio)], atol=rounding)


@pytest.mark.parametrize("size", [0, 0x7FFFF000, 0x80000000, 0xFFFFFFFF], ids=["killed", "sox", "arecord", "ffmpeg"])
def test_a_header_that_was_never_finished_is_not_a_truncation(tmp_path, size):
    (path := tmp_path / "piped.wav").write_bytes(wav_header(size) + SAMPLES.tobytes())
    file = AudioFile(path)
    np.testing.assert_array_equal(read(file) * 32768, SAMPLES)
    np.testing.assert_array_equal(read(file, start=1000) * 32768, SAMPLES[1000:])
    assert not file.truncated


@pytest.mark.parametrize("updated", [False, True])
@pytest.mark.parametrize(
    "form",
    [
        ("PCM_16", "FILE", "AIFF"),
        ("PCM_24", "LITTLE", "AIFF"),
        ("FLOAT", "FILE", "CAF"),
        ("PCM_16", "LITTLE", "CAF"),
        ("PCM_24", "FILE", "AU"),
        ("ULAW", "FILE", "WAV"),
        ("PCM_16", "BIG", "WAV"),
        ("PCM_24", "FILE", "W64"),
        ("FLOAT", "FILE", "RF64"),
    ],
    ids="-".join,
)
def test_a_killed_writers_file_of_any_kind_is_read_to_its_end(tmp_path, form, updated):
    with soundfile.SoundFile(finished := tmp_path / "finished", "w", 16_000, 2, *form) as file:
        file.write(noise()[:1024])
        if updated:
            libsndfile.command(file, libsndfile.UPDATE_HEADER_NOW)
        file.write(noise()[1024:])
        (killed := tmp_path / "killed").write_bytes(finished.read_bytes())
    np.testing.assert_array_equal(read(AudioFile(killed)), load(finished))
    np.testing.assert_array_equal(read(AudioFile(killed), start=3000), load(finished)[3000:])


@pytest.mark.parametrize("suffix", ["aiff", "caf"])
def test_tags_after_other_formats_are_not_audio(tmp_path, suffix):
    with soundfile.SoundFile(path := tmp_path / f"a.{suffix}", "w", 16_000, 1, "PCM_24") as file:
        file.write(noise(4001, 1))
        file.title = "A meeting, told after the audio"
    assert b"A meeting" in path.read_bytes()[-200:]
    assert len(read(AudioFile(path))) == 4001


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


def piped(data, size):
    """Decode a WAV as `rtstf live` does, from a pipe that gives `size` bytes at a time."""
    stream = io.BytesIO(data)
    decoder, parts = PcmDecoder(read_header(stream.read(12), stream.read, "the pipe")), []
    while not decoder.ended:
        more = stream.read(size)
        parts.append(as_float(decoder.decode(more, last=not more)))
    return np.concatenate(parts)


def chunk(name, body):
    return struct.pack("<4sI", name, len(body)) + body


def counted_in(wav, extra):
    """Append to a WAV, and count that in its RIFF size."""
    return wav[:4] + struct.pack("<I", len(wav) + len(extra) - 8) + wav[8:] + extra


BYTES = SAMPLES.tobytes()
WHOLE = wav_header(len(BYTES)) + BYTES
S24 = (SAMPLES.astype("<i4") << 8) + 1
PAUSED = np.vstack([SAMPLES[:1024], np.zeros((100_000, 2), "<i2"), SAMPLES])
FORMS = {
    "the first block's size": (wav_header(4096) + BYTES, SAMPLES),
    "a stale size, then silence": (wav_header(4096) + PAUSED.tobytes(), PAUSED),
    "a stale size, then audio that spells a word": (wav_header(0) + b"word\4\0\0\0", [[28535, 25714], [4, 0]]),
    "a size of 0": (wav_header(0) + BYTES, SAMPLES),
    "ffmpeg's size": (wav_header(2**32 - 1) + BYTES, SAMPLES),
    "an unknown chunk after": (counted_in(WHOLE, chunk(b"umid", bytes(24))), SAMPLES),
    "an uncounted LIST": (WHOLE + chunk(b"LIST", b"INFO"), SAMPLES),
    "ID3v2": (WHOLE + b"ID3\3" + bytes(60), SAMPLES),
    "ID3v1": (WHOLE + b"TAGMeeting".ljust(128), SAMPLES),
    "padding": (WHOLE + bytes(2000), SAMPLES),
    "an odd chunk before": (WHOLE[:36] + chunk(b"note", b"abc") + b"\0" + WHOLE[36:], SAMPLES),
    "an odd chunk without its pad": (WHOLE[:36] + chunk(b"note", b"abc") + WHOLE[36:], SAMPLES),
    "24 low in 32": (wav_header(S24.nbytes, bits=24, sample_bytes=4) + S24.tobytes(), S24 / 256),
    "24 high in 32": (wav_header(S24.nbytes, bits=24, sample_bytes=4) + (S24 << 8).tobytes(), S24 / 256),
    "64 bits": (wav_header(4 * len(BYTES), bits=64, sample_bytes=8) + (SAMPLES.astype("<i8") << 48).tobytes(), SAMPLES),
}


@pytest.mark.parametrize("name", FORMS)
def test_a_file_and_a_pipe_give_all_the_audio_and_nothing_else(tmp_path, name):
    data, expected = FORMS[name]
    (path := tmp_path / "take.wav").write_bytes(data)
    for audio in read(AudioFile(path)), piped(data, 7), piped(data, 2**20):
        np.testing.assert_array_equal(audio * 32768, expected)


def test_a_stale_header_and_a_second_wav_are_told(tmp_path, caplog):
    (path := tmp_path / "take.wav").write_bytes(wav_header(4096) + BYTES)
    assert "counts 4096 of its 16000 bytes" in next(AudioFile(path).faults())
    path.write_bytes(2 * WHOLE)
    assert "a second WAV" in next(AudioFile(path).faults())
    assert len(piped(2 * WHOLE, 1000)) == len(SAMPLES)
    assert "a second WAV" in caplog.text


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "is empty"),
        (b"Dear diary, " * 20, "not in an audio format"),
        (wav_header(100)[:36], "damaged or cut short"),
        (wav_header(100, channels=10_000) + bytes(100), "10000 channels.*--channels"),
    ],
    ids=["empty", "text", "cut header", "10,000 channels"],
)
def test_a_refusal_names_the_file_and_the_cause(tmp_path, contents, cause):
    (path := tmp_path / "bad.wav").write_bytes(contents)
    with pytest.raises(Error, match=f"bad.wav.*{cause}"):
        AudioFile(path)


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
