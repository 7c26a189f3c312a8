import io

import numpy as np
import pytest
import soundfile

from rtstf import Error
from rtstf.audio.pcm import Layout, as_float, named_format
from rtstf.audio.riff import is_wav, read_header, refuse_container
from tests.live.conftest import RATE, noise, wav_bytes

SUBTYPES = {"u8": "PCM_U8", "S16_LE": "PCM_16", "s24le": "PCM_24", "s32": "PCM_32", "f32le": "FLOAT", "f64": "DOUBLE"}


def header_of(data):
    stream = io.BytesIO(data)
    refuse_container(start := stream.read(12))
    assert is_wav(start)
    return read_header(start, stream.read, "the pipe"), stream.read()


@pytest.mark.parametrize("container", ["WAV", "WAVEX", "RF64"])
@pytest.mark.parametrize("name", SUBTYPES)
def test_streams_decode_as_libsndfile_decodes_them(name, container):
    data = wav_bytes(4 * noise(0.01, 3), SUBTYPES[name], container)
    layout, samples = header_of(data)
    assert (layout.rate, layout.channels, layout.format, layout.size) == (RATE, 3, named_format(name), len(samples))
    expected = soundfile.read(io.BytesIO(data), dtype="float32")[0]
    np.testing.assert_array_equal(as_float(layout.format.decode(samples, 3)), expected)
    assert layout.format.decode(b"", 3).shape == (0, 3)


@pytest.mark.parametrize("name", SUBTYPES)
def test_libsndfile_reads_what_is_encoded_and_integers_clip(name):
    layout, audio = Layout(RATE, 2, named_format(name)), np.asfortranarray(8 * noise(0.01, 2))
    read, rate = soundfile.read(io.BytesIO(layout.wav_header() + layout.format.encode(audio)))
    assert rate == RATE
    expected = audio if layout.format.floating else audio.clip(-1, 1)
    np.testing.assert_allclose(read, expected, rtol=0, atol=2.0 ** (1 - 8 * layout.format.size))


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (wav_bytes(noise(0.01))[:30], "damaged or cut short"),
        (b"RIFF\0\0\0\0WAVEjunk\xff\xff\xff\xff", "damaged or cut short"),
        (wav_bytes(noise(0.01), "ULAW"), "not plain PCM"),
        (wav_bytes(noise(0.01), "PCM_16", "FLAC"), "ffmpeg"),
    ],
    ids=["cut", "huge chunk", "mu-law", "flac"],
)
def test_other_streams_are_refused(data, words):
    with pytest.raises(Error, match=words):
        header_of(data)
