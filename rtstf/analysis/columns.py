"""Plain tables for a terminal."""

from collections.abc import Sequence

from rtstf.text import one_line


def table(headings: Sequence[str], rows: Sequence[Sequence[object]], left: Sequence[int] = (0,)) -> str:
    """Align the columns `left` to the left and the rest to the right. A float gets one decimal, and None a dash."""
    cells = [list(headings), *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(cell.ljust(widths[k]) if k in left else cell.rjust(widths[k]) for k, cell in enumerate(row)).rstrip()
        for row in cells
    )


def _cell(value: object) -> str:
    return "-" if value is None else f"{value:z.1f}" if isinstance(value, float) else one_line(value)
