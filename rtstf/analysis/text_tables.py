"""Tables of numbers in text, as spreadsheets and data loggers save them: reading one, and writing its like."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np

from rtstf.errors import Error
from rtstf.stf.transforms import Floats

Row = tuple[int, list[str]]  # the line's number, and its cells

DELIMITERS = "\t;|,"  # in this order, since a comma may be a decimal sign
PROBE_LINES, PROBE_BYTES = 200, 2**20  # of the file's start, from which its layout is told
BATCH_CELLS = 2**16
MISSING = {"na", "n/a", "#n/a", "null", "none", "-", "?"}
CLOCK = re.compile(r"(unnamed.*|t|n|#|id|row|(time|date|index|sample|frame|second|epoch)s?(stamp)?([\W_].*)?)", re.I)
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")


@dataclass
class TextTable:
    """`values` holds the columns of numbers. `labels` holds the others, such as times, under their headings."""

    values: Floats
    delimiter: str
    decimal_comma: bool
    headed: bool
    labels: list[tuple[str, list[str]]]

    def write_like(self, path: Path, values: Floats, headings: Sequence[str]) -> None:
        """Write `values` in this table's manner, after its labels."""
        with path.open("x", newline="", encoding="utf-8") as file:
            writer = csv.writer(file, delimiter=self.delimiter, lineterminator="\n")
            if self.headed:
                writer.writerow([*(_inert(heading) for heading, _ in self.labels), *headings])
            for index, row in enumerate(values):
                numbers = [f"{x:.12g}" for x in row.tolist()]
                cells = [x.replace(".", ",") for x in numbers] if self.decimal_comma else numbers
                writer.writerow([*(_inert(column[index]) for _, column in self.labels), *cells])


def read_text_table(path: Path) -> TextTable:
    """Skip titles, comments and empty rows. A cell that is no number in a column of numbers is an error."""
    with path.open("rb") as raw:
        encoding = json.detect_encoding(raw.read(4))
    with path.open(encoding=encoding, errors="replace") as file:
        lines = (("" if line.lstrip().startswith("# ") else line).replace("\u2212", "-") for line in file)
        probe = list(_probe(lines))
        delimiter = _delimiter(probe)
        rows = _rows(chain(probe, lines), delimiter)
        first = list(islice(rows, len(probe)))
        numeric, headings, start = _layout(first)
        table = _filled(
            chain(first[start:], rows), numeric, delimiter, headings, _has_decimal_comma(first[start:], numeric)
        )
    return table


def _probe(lines: Iterator[str]) -> Iterator[str]:
    size = 0
    for count, line in enumerate(lines, 1):
        yield line
        size += len(line)
        if count >= PROBE_LINES or (size > PROBE_BYTES and count > 4):
            return


def _delimiter(probe: Sequence[str]) -> str:
    lines = [line.strip() for line in probe if line.strip()]
    return next((d for d in DELIMITERS if 2 * sum(d in line for line in lines) > len(lines)), " ")


def _rows(lines: Iterator[str], delimiter: str) -> Iterator[Row]:
    if delimiter == " ":
        lines = (" ".join(line.split()) for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            yield reader.line_num, cells


def _is_number(cell: str) -> bool:
    try:
        float(cell.replace(",", ""))
    except ValueError:
        return cell.strip().lower() in MISSING
    return True


def _layout(rows: Sequence[Row]) -> tuple[list[int], list[str] | None, int]:
    """Return the columns that hold numbers, the row of headings if any, and the index of the first row of data."""
    patterns = [tuple(k for k, cell in enumerate(cells) if _is_number(cell)) for _, cells in rows]
    usual = Counter(pattern for pattern in reversed(patterns) if pattern).most_common(1)
    if not usual:
        raise Error("it holds no columns of numbers: save one column a channel, one row a sample")
    numeric = list(usual[0][0])
    for k in set(chain(*patterns[len(patterns) // 2 :])) - set(numeric):  # a channel with gaps is still a channel
        if all(k >= len(cells) or not cells[k].strip() or _is_number(cells[k]) for _, cells in rows[len(rows) // 2 :]):
            numeric = sorted([*numeric, k])
    start = 0
    while start < len(rows) - 1 and _is_preamble(rows[start][1], patterns[start], numeric):
        start += 1
    if start < len(rows) - 1 and _is_numbering(rows[start][1], rows[start + 1][1], numeric):
        start += 1
    headings = next((cells for _, cells in reversed(rows[:start]) if len(cells) > numeric[-1]), None)
    return numeric, headings, start


def _is_preamble(cells: Sequence[str], numbers: Sequence[int], numeric: Sequence[int]) -> bool:
    words = [k for k in numeric if k < len(cells) and cells[k].strip() and k not in numbers]
    held = [k for k in numeric if k in numbers and cells[k].strip() != "-"]  # in a row of units, - is none
    return not held or (bool(words) and words[0] < held[0] and len(held) <= max(len(words), len(numeric) / 2))


def _is_numbering(cells: Sequence[str], below: Sequence[str], numeric: Sequence[int]) -> bool:
    """Whether the columns are headed 0, 1, 2… or 1, 2, 3…, as pandas heads those without names."""
    names = [cells[k].strip() for k in numeric if k < len(cells)]
    names = names[1:] if names and not _is_number(names[0]) else names
    counts = any(names == [str(k + base) for k in range(len(names))] for base in (0, 1))
    whole = all(cell.strip().lstrip("-").isdigit() for cell in below)
    return counts and len(names) > (3 if whole else 1)


def _has_decimal_comma(rows: Sequence[Row], numeric: Sequence[int]) -> bool:
    cells = [(line, row[k].strip()) for line, row in rows for k in numeric if k < len(row)]
    commas = [(line, cell) for line, cell in cells if "," in cell]
    if commas and (any("." in cell for _, cell in cells) or all(THOUSANDS.fullmatch(cell) for _, cell in commas)):
        line, cell = commas[0]
        raise Error(
            f"{cell!r} on line {line} is ambiguous, as commas or points may mark thousands here: save without them"
        )
    return bool(commas)


def _filled(
    rows: Iterator[Row], numeric: list[int], delimiter: str, headings: list[str] | None, comma: bool
) -> TextTable:
    batches: list[Floats] = []
    labels: dict[int, list[str]] = {}
    while batch := list(islice(rows, -(-BATCH_CELLS // len(numeric)))):
        if not batches:
            width = max(len(batch[0][1]), len(headings or ()), numeric[-1] + 1)
            labels = {k: [] for k in set(range(width)).difference(numeric)}
        batches.append(_numbers(batch, numeric, width, comma))
        for k, column in labels.items():
            column += [cells[k] if k < len(cells) else "" for _, cells in batch]
    values, names = np.concatenate(batches), [*(headings or ()), *[""] * width]
    clocks = [c for c, k in enumerate(numeric) if len(values) > len(numeric) and _is_clock(values[:, c], names[k])]
    for c in clocks:
        labels[numeric[c]] = [f"{x:.15g}".replace(".", "," if comma else ".") for x in values[:, c].tolist()]
    values = np.delete(values, clocks, axis=1)
    kept = [(names[k], labels[k]) for k in sorted(labels) if any(labels[k])]
    return TextTable(np.ascontiguousarray(values), delimiter, comma, bool(headings), kept)


def _is_clock(column: Floats, heading: str) -> bool:
    steps = np.diff(column)
    return bool((steps > 0).all() or (CLOCK.fullmatch(heading.strip()) and np.mean(steps >= 0) > 0.9))


def _numbers(batch: Sequence[Row], numeric: Sequence[int], width: int, comma: bool) -> Floats:
    def number(cell: str) -> float:
        return float(cell.translate(swap))

    swap, convert = str.maketrans(",.", ".,"), number if comma else float
    values = np.empty((len(batch), len(numeric)))
    for index, (line, cells) in enumerate(batch):
        if len(cells) > width and any(map(_is_number, cells[width:])):
            raise Error(f"line {line} has {len(cells)} cells, and the others {width}: check its separators")
        try:
            values[index] = [convert(cells[k]) for k in numeric]
        except (ValueError, IndexError):
            raise _bad_cell(line, cells, numeric, swap if comma else {}) from None
    if not np.isfinite(values).all():
        line, cells = batch[int(np.isfinite(values).all(axis=1).argmin())]
        raise _bad_cell(line, cells, numeric, swap if comma else {})
    return values


def _bad_cell(line: int, cells: Sequence[str], numeric: Sequence[int], swap: dict[int, int]) -> Error:
    for k in numeric:
        cell = cells[k].strip() if k < len(cells) else ""
        try:
            if not np.isfinite(float(cell.translate(swap))):
                break
        except ValueError:
            break
    fault = f"holds {cell[:40]!r}, which is not a finite number" if cell else "is empty"
    return Error(f"line {line}, column {k + 1} {fault}: fill it, or remove the row")


def _inert(cell: str) -> str:
    """Keep a spreadsheet from running a label as a formula."""
    return f"'{cell}" if cell[:1] in tuple("=+-@") and not _is_number(cell) else cell
