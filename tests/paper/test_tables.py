"""Tables of text for `unmix`: what is a sample or a channel, what is refused, and what is written back."""

import numpy as np
import pytest

import rtstf
from rtstf.analysis.signals import open_signals
from rtstf.analysis.unmixing import unmix_file
from tests.conftest import run_rtstf
from tests.paper.test_soft import worst_db
from tests.paper.test_unmix import MIXTURE, SOURCES, read


def lines(separator=",", before=lambda k: ""):
    return "".join(before(k) + separator.join(map(str, row)) + "\n" for k, row in enumerate(MIXTURE.tolist()))


def row(values):
    return ",".join(f"{x:.2f}" for x in values) + "\n"


def full(values):
    return ",".join(map(str, values)) + "\n"


def dated(k):
    return f"2024-01-01 10:{k // 60:02}:{k % 60:02},"


TOTAL, MEAN = row(MIXTURE.sum(axis=0)), row(MIXTURE.mean(axis=0))
TEXTS = {
    "plain": lines(),
    "headings": "Fp1,Fp2,Cz\n" + lines(),
    "numbered": "0,1,2\n" + lines(),
    "pandas": ",0,1,2\n" + lines(before=lambda k: f"{k},"),
    "times": "time (s),a,b,c\n" + lines(before=lambda k: f"{k / 256:.3f},"),
    "dates": "when,a,b,c\n" + lines(before=dated),
    "titles": "Session 4,,\nRate,250,\n\n# a comment\na,b,c\n" + lines() + ",,\n\n",
    "european": "sep=;\na;b;c\n" + lines(";").replace(".", ","),
    "units": "a,b,c\n-,uV,uV\n" + lines(),
    "tabs": lines("\t").replace("\n", "\t\r\n"),
    "spaces": lines("   ", lambda k: "  "),
    "quoted": lines('","', lambda k: '"').replace("\n", '"\n'),
    "rows": "".join(f"ch{k}," + ",".join(map(str, row)) + "\n" for k, row in enumerate(MIXTURE.T.tolist())),
    "rows under titles": "Session 4\nRate,250\nGain,2\nSite,Oslo\n" + "".join(map(full, MIXTURE.T)),
    "rows under times": "".join(map(full, [np.arange(600) / 256, *MIXTURE.T])),
    "rows with totals": "".join(full([*channel, channel.sum()]) for channel in MIXTURE.T),
    "total": "a,b,c\n" + lines() + TOTAL,
    "total and mean": lines() + "\n" + TOTAL + MEAN,
    "total on top": "a,b,c\n" + TOTAL + lines(),
    "named total": "when,a,b,c\n" + lines(before=dated) + "Summe," + TOTAL + "Mittel," + MEAN,
    "total among labels": lines(before=lambda k: "rest,") + "Mean," + MEAN + "Total," + TOTAL,
    "total without a time": lines(before=lambda k: f"{k / 256:.3f},") + "," + TOTAL,
    "total of the times too": lines(before=lambda k: f"{k},") + f"{sum(range(600))}," + TOTAL,
    "total beside a counter": lines(before=lambda k: f"{k % 256},") + "88," + TOTAL,
    "footnote": lines() + "Exported by the logger, version 2\n",
    "wavelengths": "450,550,650\n" + lines(),
    "timed wavelengths": "nm,450.5,532,650\n" + lines(before=lambda k: f"{k},"),
    "wrapping counter": lines(before=lambda k: f"{k % 256},"),
    "rounded clock": lines(before=lambda k: f"{k / 256:.2f},"),
    "named marker": "Marker,a,b,c\n" + lines(before=lambda k: f"{k // 100 % 3},"),
    "sparse marker": "x,a,b,c\n" + lines(before=lambda k: "," if k % 99 else "7,"),
    "joined": "a,b,c\n" + lines().replace("\n", "\na,b,c\n", 1),
    "broken headings": '"a\n(uV)","b\n(uV)","c\n(uV)"\n' + lines(),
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
        ("7,2,4\n" + lines(), "line 1 may hold headings or the first sample"),
        ("512;3.400\n1.024;980\n" * 20, "may mark thousands"),
        ("1 200;3 400\n" * 20, "line 1, column 1 holds '1 200'"),
        ("t,a,b,c\n" + lines(before=lambda k: f"{k or ''},"), "line 2, column 1 is empty"),
        ("about 1.5,2.5,3.5\n" + lines(), "line 1, column 1 holds 'about 1.5'"),
        ("5\n", "too few samples"),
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
    assert written.read_text().startswith("t;source_1;source_2;source_3\n0,0;") and "\n0,25;" in written.read_text()
    assert worst_db(SOURCES, read(written)) > 30


@pytest.mark.parametrize("marker", [lambda k: k // 100 % 3, lambda k: k % 4, lambda k: k % 50 / 7, lambda k: -k])
def test_a_column_that_may_be_a_marker_is_refused_until_the_channels_are_named(tmp_path, marker):
    (path := tmp_path / "x.csv").write_text("t,x,a,b,c\n" + lines(before=lambda k: f"{k},{marker(k)},"))
    with pytest.raises(rtstf.Error, match=r"column 2 \(x\) may be .* give --channels 2-4, or 1-4"):
        unmix_file(open_signals(path), tmp_path)
    np.testing.assert_array_equal(read(path, channels=(2, 3, 4)), MIXTURE)
    assert read(path, channels=(1, 2, 3, 4)).shape == (600, 4)


def test_mixed_square_waves_are_signals_from_their_first_sample(tmp_path):
    waves = np.sign(np.sin(np.outer(np.arange(600) + 0.5, [0.05, 0.13]))) @ [[1, 2], [3, -1]]
    np.savetxt(path := tmp_path / "x.csv", waves, "%d", ",")
    assert open_signals(path).doubt is None
    np.testing.assert_array_equal(read(path), waves)


def test_times_and_labels_come_back_byte_for_byte_and_what_was_taken_is_said(tmp_path):
    def before(k):
        return f"{1_700_000_000_123_456_789 + k * 3_906_250},Ruhe über 5 µV,"

    text = "Séance 4\nns,état,a,b,c\n" + lines(before=before) + "Total,," + TOTAL
    (path := tmp_path / "x.csv").write_bytes(text.encode("cp1252"))
    said = run_rtstf("unmix", path, "-o", tmp_path).stderr
    assert "took columns 3-5 (a, b, c) as channels, and lines 3-602 as samples; left out column 1 (ns)" in said
    heading, *rows = (tmp_path / "x/sources.csv").read_text("cp1252").splitlines()
    assert (heading, len(rows)) == ("ns,état,source_1,source_2,source_3", 600)
    assert all(line.startswith(before(k)) for k, line in enumerate(rows))


def test_one_row_a_channel_comes_back_as_one_row_a_source(tmp_path):
    (path := tmp_path / "x.csv").write_text(TEXTS["rows"])
    written = unmix_file(open_signals(path), tmp_path).sources_file
    assert worst_db(SOURCES, np.loadtxt(written, delimiter=",").T) > 30
