"""The casts that the causal engine arrived at, read with hindsight."""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from rtstf.engine import tuning
from rtstf.engine.cast import NO_COLUMN, Cast, Role

LATE_S = 1.0  # how late the causal engine may notice a fault, or a new talker
SHORTEST_S = 2.0  # of a scene; a change sooner than this is taken to hold from its start
LEAD_S = 0.3  # by which signatures trail a walker
ROUGH_S = 2.0  # a source's first signatures are rough for this long
SPARE_S = 3.0  # a spare source that has lasted this long is a noise worth modelling


class Line(NamedTuple):
    time: float
    cast: Cast


def first_break(lines: list[Line], start: float) -> int:
    """The first line, in a scene that starts at `start`, in which a microphone has gone or an output changed hands."""
    for n in range(1, len(lines)):
        before, after = lines[n - 1].cast, lines[n].cast
        kept = _microphones(before) <= _microphones(after) and _holders(before) <= _holders(after)
        if not kept and lines[n].time > start + LATE_S + SHORTEST_S:
            return n
    return len(lines)


def _microphones(cast: Cast) -> set[int]:
    return set(cast.wiring.microphones)


def _holders(cast: Cast) -> set[tuple[int, int]]:
    return {(role.column, role.key) for role in cast.roles if role.proven and role.column != NO_COLUMN}


class _Stop(NamedTuple):
    time: float
    cast: Cast
    row: int


class Scene:
    """A stretch with one wiring and one set of sources, those of its last line, all known from its start."""

    def __init__(self, lines: list[Line]) -> None:
        end, last = lines[-1]
        settled = next((cast for time, cast in lines if time > lines[0].time + LATE_S + SHORTEST_S + ROUGH_S), last)
        if {role.reference for role in last.roles} <= _microphones(settled) < _microphones(last):
            last = last.rewired(settled.wiring)  # a microphone that returned late can wait for the next scene
        paths: dict[int, list[_Stop]] = {role.key: [] for role in last.roles}
        for time, cast in lines:
            if _microphones(last) <= _microphones(cast):
                rewired = cast.rewired(last.wiring)
                for row, role in enumerate(cast.roles):
                    paths.get(role.key, []).append(_Stop(time, rewired, row))

        def matters(role: Role) -> bool:
            lasting = role.presence > tuning.DOUBTFUL and paths[role.key][0].time < end - SPARE_S
            return role.column != NO_COLUMN or role.proven or lasting

        self._wiring, self._roles = last.wiring, tuple(filter(matters, last.roles))
        self._paths = [paths[role.key] for role in self._roles]

    def cast(self, now: float) -> Cast:
        """Where each source is."""
        delay, gain = np.zeros((2, len(self._paths), len(self._wiring)), np.float32)
        progress = []
        for k, path in enumerate(self._paths):
            at = bisect_left(path, max(now + LEAD_S, path[0].time + ROUGH_S), key=lambda stop: stop.time)
            _, cast, row = path[min(at, len(path) - 1)]
            delay[k], gain[k] = cast.delay[row], cast.gain[row]
            progress.append(cast.progress[row])
        return Cast(self._wiring, self._roles, tuple(progress), delay, gain)
