"""`rtstf unmix`, and the files that it reads and writes."""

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


def lines(separator=",", before=lambda k: ""):
    return "".join(before(k) + separator.join(map(str, row)) + "\n" for k, row in enumerate(MIXTURE.tolist()))


TEXTS = {
    "plain": lines(),
    "headings": "Fp1,Fp2,Cz\n" + lines(),
    "numbered": "0,1,2\n" + lines(),
    "pandas": ",0,1,2\n" + lines(before=lambda k: f"{k},"),
    "times": "time (s),a,b,c\n" + lines(before=lambda k: f"{k / 256:.3f},"),
    "dates": "when,a,b,c\n" + lines(before=lambda k: f"2024-01-01 10:{k // 60:02}:{k % 60:02},"),
    "titles": "Session 4,,\nRate,250,\n\n# a comment\na,b,c\n" + lines() + ",,\n\n",
    "european": "sep=;\na;b;c\n" + lines(";").replace(".", ","),
    "units": "a,b,c\n-,uV,uV\n" + lines(),
    "tabs": lines("\t").replace("\n", "\t\r\n"),
    "spaces": lines("   ", lambda k: "  "),
    "quoted": lines('","', lambda k: '"').replace("\n", '"\n'),
    "rows": "".join(f"ch{k}," + ",".join(map(str, row)) + "\n" for k, row in enumerate(MIXTURE.T.tolist())),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("form", TEXTS)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, form, encoding):
    (path := tmp_path / "x.csv").write_bytes(TEXTS[form].encode(encoding))
    np.testing.assert_array_equal(read(path), MIXTURE)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1.5,,2\n" + lines(), "line 1, column 2 is empty"),
        (lines() + "1,oops,2\n", "line 601, column 2 holds 'oops'"),
        (lines() + "1,2,NaN\n", "line 601, column 3 holds 'NaN'"),
        (lines() + "1,2\n", "line 601, column 3 is empty"),
        (lines() + "1,2,3,4\n", "line 601 has 4 cells"),
        ("1,200;3,400\n" * 20, "may mark thousands"),
        ("a,b\n", "no columns of numbers"),
        ("", "no columns of numbers"),
    ],
    ids=lambda value: value[-25:],
)
def test_a_faulty_table_is_refused_by_its_line(tmp_path, text, message):
    (path := tmp_path / "x.csv").write_text(text)
    with pytest.raises(rtstf.Error, match=message):
        read(path)


def test_a_table_comes_back_in_its_own_manner(tmp_path):
    (path := tmp_path / "x.csv").write_text("t;a;b;c\n" + lines(";", lambda k: f"{k / 4};").replace(".", ","))
    written = unmix_file(open_signals(path), tmp_path).sources_file
    assert written.read_text().startswith("t;source_1;source_2;source_3\n0;") and "\n0,25;" in written.read_text()
    assert worst_db(SOURCES, read(written)) > 30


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
    for cure in {"sources": 3}, {"channels": (2, 3, 4)}:
        assert (
            worst_db(SOURCES, read(unmix_file(open_signals(path), tmp_path, overwrite=True, **cure).sources_file)) > 30
        )
