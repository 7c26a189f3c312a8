"""`rtstf unmix`, and the files that it reads and writes."""

import io
import struct
import zipfile

import numpy as np
import pytest
import scipy.io
import soundfile

import rtstf
from rtstf.analysis.signals import open_signals
from rtstf.analysis.unmixing import unmix_file
from tests.conftest import run_rtstf
from tests.paper.test_soft import panned, worst_db

SOURCES = np.random.default_rng(0).laplace(size=(600, 3)) ** 3
MIXTURE = np.round(SOURCES @ np.random.default_rng(1).normal(size=(3, 3)), 4)


def read(path, **options):
    return np.concatenate(list(open_signals(path, **options).blocks()))


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("suffix", [".npy", ".npz", ".mat"])
def test_an_array_comes_back_in_its_own_shape(tmp_path, suffix, transposed):
    path, array = tmp_path / f"x{suffix}", MIXTURE.T if transposed else MIXTURE
    save, load = {
        ".npy": (lambda: np.save(path, array), np.load),
        ".npz": (lambda: np.savez(path, x=array, rate=250), lambda p: np.load(p)["sources"]),
        ".mat": (
            lambda: scipy.io.savemat(path, {"EEG": {"data": array, "srate": 250, "positions": np.eye(3)}}),
            lambda p: scipy.io.loadmat(p)["sources"],
        ),
    }[suffix]
    save()
    sources = load(unmix_file(open_signals(path), tmp_path).sources_file)
    assert sources.shape == array.shape
    sources = sources.T if transposed else sources
    np.testing.assert_allclose(sources @ np.loadtxt(tmp_path / "x/mixing.csv", delimiter=",").T, MIXTURE, atol=1e-9)
    assert worst_db(SOURCES, sources) > 30


def test_two_like_matrices_need_a_name(tmp_path):
    scipy.io.savemat(path := tmp_path / "x.mat", {"X": MIXTURE, "S": SOURCES})
    with pytest.raises(rtstf.Error, match=r"--variable, of X \(600×3\), S"):
        read(path)
    np.testing.assert_array_equal(read(path, variable="X"), MIXTURE)


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".mat", ".wav"])
@pytest.mark.parametrize("content", [b"", b"hello", b"neither an array nor audio\n" * 20], ids=len)
def test_a_file_of_another_kind_is_refused(tmp_path, suffix, content):
    (path := tmp_path / f"x{suffix}").write_bytes(content)
    with pytest.raises(rtstf.Error, match=f"x{suffix}"):
        read(path)


def claiming(shape):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": shape})
    return file.getvalue() + bytes(64)


@pytest.mark.parametrize("shape", [(2**30, 4), (2**31 - 1, 2**20), (2**70, 2)], ids=str)
@pytest.mark.parametrize("suffix", [".npy", ".npz"])
def test_an_array_that_claims_a_huge_shape_is_refused(tmp_path, suffix, shape):
    (path := tmp_path / f"x{suffix}").write_bytes(claiming(shape))
    if suffix == ".npz":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("x.npy", claiming(shape))
    with pytest.raises(rtstf.Error, match=f"cannot read .*x{suffix}"):
        read(path)


@pytest.mark.parametrize(("version", "kind"), [("4", float), ("5", float), ("5", object)])
def test_a_mat_file_that_claims_a_huge_shape_is_refused(tmp_path, version, kind):
    scipy.io.savemat(path := tmp_path / "x.mat", {"x": MIXTURE.astype(kind)}, format=version)
    path.write_bytes(path.read_bytes().replace(struct.pack("<2i", 600, 3), struct.pack("<2i", 2**28, 4), 1))
    with pytest.raises(rtstf.Error, match="claims the shape"):
        read(path)


def test_loud_sources_are_not_clipped(tmp_path):
    sources, _ = panned(2, samples=8000)
    mixture = sources @ [[1, 0.9], [-0.9, -1]]
    soundfile.write(path := tmp_path / "x.flac", mixture := mixture / np.abs(mixture).max() * 0.99, 8000, "PCM_24")
    written = unmix_file(open_signals(path), tmp_path, sources=2).sources_file
    assert written.name == "sources.flac"
    np.testing.assert_allclose(
        read(written) @ np.loadtxt(tmp_path / "x/mixing.csv", delimiter=",").T, mixture, atol=1e-5
    )


def test_the_command_counts_panned_sources_and_overwrites_only_when_asked(tmp_path):
    sources, mixing = panned(3)
    soundfile.write(path := tmp_path / "song.wav", sources @ mixing.T, 8000)
    assert "Transform: time-frequency" in run_rtstf("unmix", path, "-o", tmp_path).stdout
    written = tmp_path / "song/sources.wav"
    assert worst_db(sources, read(written)) > 8
    assert "--overwrite" in run_rtstf("unmix", path, "-o", tmp_path, "-n", 2, code=1).stderr
    assert soundfile.info(written).channels == 3
    done = run_rtstf("unmix", path, "-o", tmp_path, "-n", 4, "--method", "er", "--overwrite", "--quiet")
    assert (done.stdout, soundfile.info(written).channels) == ("", 4)


def test_damage_to_a_recording_is_told_even_when_quiet(tmp_path):
    sources, mixing = panned(2)
    soundfile.write(path := tmp_path / "x.flac", sources @ mixing.T / np.abs(sources).max() / 2, 8000)
    data = path.read_bytes()
    path.write_bytes(data[: len(data) // 3] + b"\xaa" * 16 + data[len(data) // 3 + 16 :])
    said = run_rtstf("unmix", path, "-o", tmp_path, "-n", 2, "--quiet").stderr
    assert said.count("x.flac") == 1 and "damage" in said
    assert soundfile.info(tmp_path / "x/sources.flac").frames == len(sources)


def test_the_input_is_never_replaced(tmp_path):
    (tmp_path / "sources").mkdir()
    np.save(path := tmp_path / "sources/sources.npy", MIXTURE)
    with pytest.raises(rtstf.Error, match="would replace the input"):
        unmix_file(open_signals(path), tmp_path, overwrite=True)


def test_a_refusal_writes_nothing_and_its_cure_works(tmp_path):
    np.save(path := tmp_path / "x.npy", MIXTURE[:, [0, 1, 2, 0]])
    with pytest.raises(rtstf.Error, match=r"x.npy: the 4 channels have rank 3.*-n 3"):
        unmix_file(open_signals(path), tmp_path / "out")
    assert not (tmp_path / "out").exists()
    for sources, channels in (3, None), (None, (2, 3, 4)):
        done = unmix_file(open_signals(path, channels=channels), tmp_path, sources=sources, overwrite=True)
        assert worst_db(SOURCES, read(done.sources_file)) > 30
