"""Tables of numbers in text, as spreadsheets and data loggers save them: reading one, and writing its like.

`csv` splits the cells and `np.loadtxt` reads the numbers. Neither knows a title or a total from a sample.
"""

import csv
import json
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from rtstf.analysis import table_roles as roles
from rtstf.errors import Error
from rtstf.stf.transforms import Floats

DELIMITERS = "\t;|,"  # in this order, since a comma may be a decimal sign
JOINT = "\x1f"  # between the cells of a row, which is held as one string to save memory
PROBE_ROWS, PROBE_CHARACTERS = 200, 2**20  # spread over the file: its layout is told from these
MISSING = {"na", "n/a", "#n/a", "null", "none", "?"}
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([., \xa0\u202f'’]\d{3})+")
SUMMARY = re.compile(r"\W*(grand |sub)?(totals?|sum|mean|average|median|min|max|std|sd|count)\b", re.I)


class Table:
    """`values` is `(samples, channels)`. Channels are counted from 1 among the columns of numbers that are no clock."""

    def __init__(self, path: Path, channels: Sequence[int] | None = None) -> None:
        lines, rows, self._delimiter = _read_rows(path)
        probe = _probe(rows)
        numeric = _numeric_columns(probe)
        first, last = _body(rows, probe, numeric)
        self._headings = _headings(rows[:first], numeric)
        body = [k for k in range(first, last) if rows[k] != self._headings]  # joined files repeat their headings
        self._lines, self._rows = [lines[k] for k in body], [rows[k] for k in body]
        self._width = 1 + max(self._headings.count(JOINT), numeric[-1], self._rows[0].count(JOINT))
        self._comma = self._has_decimal_comma(numeric)
        self._interpret(self._numbers(numeric), numeric, channels)

    def _interpret(self, values: Floats, numeric: list[int], channels: Sequence[int] | None) -> None:
        """Find the channels and the samples among the numbers. Time runs along the longer side."""
        self.transposed = len(values) < len(numeric)
        lines, columns = self._lines, [k + 1 for k in numeric]
        if self.transposed:
            values, across, along, kinds = values.T, lines, columns, ("line", "column")
            opening = [row.split(JOINT, numeric[0] + 1)[: numeric[0] + 1] for row in self._rows]
            names, top = [cells[0] * (numeric[0] > 0) for cells in opening], [cells[-1] for cells in opening]
        else:
            across, along, kinds = columns, lines, ("column", "line")
            names, top = _cells(self._headings, numeric), _cells(self._rows[0], numeric)
        if len(values) < roles.FEWEST_SAMPLES:
            raise Error(f"it holds too few samples ({len(values)}): at least {roles.FEWEST_SAMPLES} are needed")
        start = int(not any(names) and roles.is_heading(values, top, f"{kinds[1]} {along[0]}"))
        if start and not self.transposed:
            self._headings = self._rows[0]
        self._samples = slice(*roles.without_totals(values, start))
        values = values[self._samples]

        def called(indices: Sequence[int]) -> str:
            shown = ", ".join(names[k] for k in indices[:8] if names[k]) + ", …" * (len(indices) > 8)
            return roles.spans((across[k] for k in indices), kinds[0]) + f" ({shown})" * any(names[k] for k in indices)

        taken, aside, self.doubt = roles.choose_channels(values, names, channels, called)
        self.values = values.take(taken, axis=1)
        self._copied = [] if self.transposed else sorted({*range(self._width)} - {*np.delete(numeric, aside)})
        self.note = f"took {called(taken)} as channels, and {roles.spans(along[self._samples], kinds[1])} as samples"
        self.note += f"; left out {called(aside)} as times, counts or markers" * bool(aside)

    def write_like(self, path: Path, sources: Floats) -> None:
        """Write `(samples, sources)` in this table's manner, after the text of its times and labels."""
        rows = [""] * sources.shape[1] if self.transposed else self._rows[self._samples]
        copied = [k for k in self._copied if any(_cells(row, [k])[0] for row in rows)]
        with path.open("x", newline="", encoding="utf-8", errors="surrogateescape") as file:
            writer = csv.writer(file, delimiter=self._delimiter, lineterminator="\n")
            if self._headings and not self.transposed:
                names = [f"source_{k + 1}" for k in range(sources.shape[1])]
                writer.writerow([*map(_inert, _cells(self._headings, copied)), *names])
            for row, values in zip(rows, sources.T if self.transposed else sources, strict=True):
                numbers = [f"{x:.12g}".replace(".", "," if self._comma else ".") for x in values.tolist()]
                writer.writerow([*map(_inert, _cells(row, copied)), *numbers])

    def _has_decimal_comma(self, numeric: list[int]) -> bool:
        """Refuse what may be grouped digits: both signs at once, 1,024 and its like alone, or 1.024 beside 512."""
        cells = [cell for row in _probe(self._rows) for cell in _cells(row, numeric)]
        commas, points = ([cell for cell in cells if sign in cell and _is_number(cell)] for sign in ",.")
        columns = (cells[k :: len(numeric)] for k in range(len(numeric)))
        marked = ([cell for cell in column if not cell.lstrip("-").isdigit()] for column in columns)
        grouped = (some for some in marked if 0 < len(some) < len(cells) / len(numeric))
        unsure = next((some for some in grouped if len(some) > 8 and all(map(THOUSANDS.fullmatch, some))), [])
        if unsure := unsure or (commas if points or all(map(THOUSANDS.fullmatch, commas)) else []):
            line = next(line for line, row in zip(self._lines, self._rows, strict=True) if unsure[0] in row)
            raise Error(
                f"{unsure[0]!r} on line {line} is ambiguous, as commas or points may mark thousands here: "
                "save without them"
            )
        return bool(commas)

    def _numbers(self, numeric: list[int]) -> Floats:
        for line, row in zip(self._lines, self._rows, strict=True):
            if row.count(JOINT) >= self._width and any(map(_is_number, (cells := row.split(JOINT))[self._width :])):
                raise Error(f"line {line} has {len(cells)} cells, and the others {self._width}: check its separators")
        if (values := self._parsed(self._rows, numeric)) is not None:
            return values
        bad = _first_bad(range(len(self._rows)), lambda some: self._parsed([self._rows[k] for k in some], numeric))
        column = _first_bad(numeric, lambda some: self._parsed([self._rows[bad]], some))
        (cell,) = _cells(self._rows[bad], [column])
        fault = f"holds {cell[:40]!r}, which is not a finite number" if cell else "is empty"
        raise Error(f"line {self._lines[bad]}, column {column + 1} {fault}: fill it, or remove the row")

    def _parsed(self, rows: Iterable[str], columns: Sequence[int]) -> Floats | None:
        plain = (row.replace("\u2212", "-").replace("\n", " ") for row in rows)
        pointed = (row.replace(".", "!").replace(",", ".") for row in plain) if self._comma else plain
        with suppress(ValueError):
            values = np.loadtxt(pointed, delimiter=JOINT, comments=None, usecols=columns, ndmin=2)
            return values if np.isfinite(values).all() else None
        return None


def _read_rows(path: Path) -> tuple[list[int], list[str], str]:
    """Return the numbers and the cells of the lines that are not empty or comments, and their delimiter.

    Bytes that are no UTF-8 pass through unread, so labels are written back in the encoding that they came in.
    """
    with path.open("rb") as raw:
        encoding = json.detect_encoding(raw.read(4))
    with path.open(encoding=encoding, errors="surrogateescape") as file:
        probe = [line.strip() for line in _probe(file.readlines())]
        size = sum(map(len, probe))
        delimiter = next((d for d in DELIMITERS if 2 * sum(len(line) for line in probe if d in line) > size), " ")
        file.seek(0)
        text = ("" if line.lstrip().startswith("# ") else line for line in file)
        spaced = (" ".join(line.split()) for line in text) if delimiter == " " else text
        reader = csv.reader(spaced, delimiter=delimiter, skipinitialspace=True)
        rows = [(reader.line_num, row) for cells in reader if (row := JOINT.join(cells).rstrip())]  # JOINT is a space
    return [line for line, _ in rows], [row for _, row in rows], delimiter


def _probe(rows: list[str]) -> list[str]:
    count = min(PROBE_ROWS, 8 + PROBE_CHARACTERS // max(map(len, rows), default=1))
    return rows[:: len(rows) // count | 1]


def _cells(row: str, columns: Sequence[int]) -> list[str]:
    cells = row.split(JOINT, columns[-1] + 1) if columns else []
    return [cells[k].strip() if k < len(cells) else "" for k in columns]


def _is_number(cell: str) -> bool:
    try:
        float(cell.replace(",", "").replace("\u2212", "-"))
    except ValueError:
        return cell.strip().lower() in MISSING or bool(THOUSANDS.fullmatch(cell.strip()))
    return True


def _numeric_columns(probe: list[str]) -> list[int]:
    """The columns that hold more numbers than words, unless nearly empty. Long rows count for more than titles do."""
    numbers, words = np.zeros((2, max((row.count(JOINT) + 1 for row in probe), default=0)))
    for row in probe:
        for k, cell in enumerate(cells := row.split(JOINT)):
            (numbers if _is_number(cell) else words)[k] += len(cells) * bool(cell.strip())
    if not (numeric := np.flatnonzero((numbers > words) & (numbers > numbers.max(initial=0) / 10)).tolist()):
        raise Error("it holds no columns of numbers: save one column a channel, one row a sample")
    return list(numeric)


def _body(rows: list[str], probe: list[str], numeric: list[int]) -> tuple[int, int]:
    """Return the span of the rows between the titles, headings and units above, and the totals and notes below."""
    openings = [_cells(row, [0])[0] for row in probe]
    lettered = 2 * sum(cell[:1].isalpha() for cell in openings) > len(probe)
    stamps = [(len(cell), cell) for cell in openings if cell[:1].isdigit()]
    stamped = 2 * len(stamps) > len(probe) and np.mean([*map(tuple.__lt__, stamps, stamps[1:]), True]) > 0.8

    def is_sample(k: int) -> bool:
        cells, (opening,) = _cells(rows[k], numeric), _cells(rows[k], [0])
        named = opening[:1].isalpha() and not (lettered or _is_number(opening) or re.search(r"\d", opening))
        headed = 0 < k < len(rows) / 2 and rows[k - 1].count(JOINT) >= numeric[-1]
        titled = named or (stamped and not opening and not headed)
        return 2 * sum(map(_is_number, cells)) >= len(cells) and not titled and not SUMMARY.match(opening)

    first = next(filter(is_sample, range(len(rows))), 0)
    return first, next(filter(is_sample, reversed(range(len(rows)))), first) + 1


def _headings(above: list[str], numeric: list[int]) -> str:
    """Of the rows just above the samples, the one with the most different names: units repeat theirs."""
    wide = [row for row in above[-3:][::-1] if row.count(JOINT) >= numeric[-1]]
    return max(wide, key=lambda row: len({*_cells(row, numeric)}), default="")


def _first_bad(items: Sequence[int], parsed: Callable[[Sequence[int]], Floats | None]) -> int:
    while len(items) > 1:
        half = len(items) // 2
        items = items[:half] if parsed(items[:half]) is None else items[half:]
    return items[0]


def _inert(cell: str) -> str:
    """Keep a spreadsheet from running a label as a formula."""
    return f"'{cell}" if cell[:1] in tuple("=+-@") and not _is_number(cell) else cell
