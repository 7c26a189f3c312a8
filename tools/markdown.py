"""Prints a benchmark's results as Markdown."""

from collections.abc import Iterable, Sequence

import numpy as np


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print each row as soon as it is ready. Floats get one decimal, and None or NaN a dash."""
    print(f"{title}\n\n{_line(header)}\n{'|---' * len(header)}|", flush=True)
    for row in rows:
        print(_line(row), flush=True)
    print(flush=True)


def _line(cells: Sequence[object]) -> str:
    return "| " + " | ".join(map(_cell, cells)) + " |"


def _cell(value: object) -> str:
    if value is None or value != value:
        return "–"
    if isinstance(value, float | np.floating):
        return f"{value:z.1f}".replace("-", "−")
    return " ".join(str(value).split()).replace("|", r"\|")
