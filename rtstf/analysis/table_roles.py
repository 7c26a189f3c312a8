"""Which numbers of a table are no signal: headings, totals, clocks, counters and markers.

`values` is `(samples, columns)` throughout.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby

import numpy as np

from rtstf.errors import Error, UsageError
from rtstf.stf.transforms import Floats

CLOCK = re.compile(r"(unnamed.*|t|n|#|id|row|(time|date|index|sample|frame|second|epoch)s?(stamp)?([\W_].*)?)", re.I)
MARKER = re.compile(r"mark|event|trig|stim|label|class|status|trial|condition", re.I)
RARE = 0.01  # of the samples: a trait of the first row that fewer of them share sets it apart
FEWEST_SAMPLES = 4
FOOTER_ROWS = 8  # searched for a total, which means and the like may follow
TOTAL_TOLERANCE = 0.02  # for totals that were rounded, or summed before the samples were
FEW_LEVELS = 16


def is_heading(values: Floats, cells: Sequence[str], place: str) -> bool:
    """Whether the first row, whose text is `cells`, names the columns by number, as 0, 1, 2 or 450, 550, 650 do."""
    signal = ((np.diff(values, axis=0) < 0).mean(axis=0) > 0.1) | (np.ptp(values[1:], axis=0) == 0)  # not the clocks
    top, rest = values[0, signal], values[1:-1, signal]
    if len(top) < 2 or len(np.unique(top)) < len(top):
        return False
    steps, (low, high) = np.diff(top), (rest.min(axis=0), rest.max(axis=0))
    digits = all(cell.isdigit() for cell, kept in zip(cells, signal, strict=True) if kept)
    whole = digits and (rest % 1 == 0).all(axis=1).mean() < RARE
    even = digits and steps[0] > 0 and (steps == steps[0]).all() and (len(top) > 2 or top[1] <= 2)
    even = even and (np.diff(rest) == steps).all(axis=1).mean() < RARE
    far = (digits or (steps > 0).all()) and (np.abs(top - (low + high) / 2) > high - low).all()
    traits = int(whole) + int(even) + int(far) + int(even and len(top) > 2 and top[-1] <= len(top))
    if traits == 1:
        raise Error(f"{place} may hold headings or the first sample: put names in its place, or before it")
    return traits > 1


def without_totals(values: Floats, start: int) -> tuple[int, int]:
    """Return the span of the samples from `start` on, less a row of sums before them, or after them with its sequel."""

    def is_total(row: Floats, rest: Floats) -> bool:
        """Not in every column, since clocks and markers have none. A total within the samples' range does no harm."""
        summed = np.isclose(row, rest.sum(axis=0), rtol=TOTAL_TOLERANCE, atol=0) & (row != 0)
        return bool(
            summed.sum() > max(1, len(row) / 3)
            and (summed & ((row > rest.max(axis=0)) | (row < rest.min(axis=0)))).any()
        )

    ends = range(max(start + FOOTER_ROWS, len(values) - FOOTER_ROWS), len(values))
    end = next((k for k in ends if is_total(values[k], values[start:k])), len(values))
    return start + bool(ends and is_total(values[start], values[start + 1 : end])), end


def choose_channels(
    values: Floats, names: Sequence[str], wanted: Sequence[int] | None, called: Callable[[Sequence[int]], str]
) -> tuple[list[int], list[int], str | None]:
    """Return the columns to take, those that are times or markers, and a refusal if some may be either."""
    steps = np.diff(values, axis=0)
    rises, holds = (steps > 0).mean(axis=0), (steps == 0).mean(axis=0)
    clocks = [k for k, n in enumerate(names) if rises[k] == 1 or (CLOCK.fullmatch(n) and rises[k] + holds[k] > 0.9)]
    numbered = sorted({*range(len(names))} - {*clocks})
    if wanted and max(wanted) > len(numbered):
        raise UsageError(f"it has no channel {max(wanted)}: pick among 1 to {len(numbered)}, its {called(numbered)}")
    odd = {k: _oddness(values[:, k], steps[:, k], names[k]) for k in numbered}
    if all(odd.values()):  # no column varies freely, so the signals themselves are stepped
        odd = {k: kind.replace("doubtful", "") for k, kind in odd.items()}
    taken = [numbered[c - 1] for c in wanted] if wanted else [k for k in numbered if odd[k] != "plain"]
    aside = sorted({*clocks, *filter(odd.get, numbered)} - {*taken})
    if wanted or not (doubtful := [k for k in taken if odd[k]]):
        return taken, aside, None
    less, more = (spans(c + 1 for c, k in enumerate(numbered) if odd[k] in kinds) for kinds in ([""], ["", "doubtful"]))
    doubt = f"{called(doubtful)} may be markers or counts, not signals: give --channels {less}, or {more} to unmix them"
    return taken, aside, doubt


def _oddness(column: Floats, steps: Floats, name: str) -> str:
    """Say "plain" for a counter that wraps, a rounded clock or a named marker, "doubtful" for their likes, or ""."""
    moves, whole = steps[steps != 0], (column % 1 == 0).all()
    if not len(moves):
        return "plain" * bool(MARKER.search(name))  # or else a dead channel, which has a refusal of its own
    regular = np.isclose(moves, np.median(moves), rtol=0.5).mean() > 0.9  # a ramp, which may wrap
    stepped = len(moves) < len(steps) / 10 or (whole and len(np.unique(column)) <= FEW_LEVELS)
    if regular and np.median(moves) > 0 and len(moves) > FEW_LEVELS and (whole or moves.min() > 0):
        return "plain"
    if MARKER.search(name) and (stepped or whole):
        return "plain"
    return "doubtful" * bool(regular or stepped or moves.min() > 0 or moves.max() < 0)


def spans(numbers: Iterable[int], noun: str = "") -> str:
    """Return "2-4,7", or "columns 2-4,7". Long lists show only their ends."""
    runs = [[number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    parts = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    if not noun:
        return ",".join(parts)
    return f"{noun}{'s' * (sum(map(len, runs)) != 1)} " + ",".join([*parts[:4], "…", parts[-1]] if parts[8:] else parts)
