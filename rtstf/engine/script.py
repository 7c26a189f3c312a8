"""The casts that the causal engine arrived at, read with hindsight."""

from bisect import bisect_left
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rtstf.engine.cast import NO_COLUMN, Cast

Q = dict(hind=1.0, least=2.0, lead=0.3, settle=2.0, spare=3.0)


class Line(NamedTuple):
    time: float
    cast: Cast


def first_break(lines: list[Line], start: float) -> int:
    """The first line, after a scene that starts at `start`, in which a microphone or an output has changed hands."""
    for n in range(1, len(lines)):
        before, after = lines[n - 1].cast, lines[n].cast
        if lines[n].time > start + Q["hind"] + Q["least"]:
            holders = [{(role.column, role.key) for role in c.roles if role.column != NO_COLUMN} for c in (before, after)]
            if before.wiring.microphones != after.wiring.microphones or not holders[0] <= holders[1]:
                return n
    return len(lines)


class Scene:
    """A stretch with one wiring and one set of sources, all known from its start."""

    def __init__(self, lines: list[Line]) -> None:
        last = lines[-1]
        paths: dict[int, list[tuple[float, Cast, int]]] = {role.key: [] for role in last.cast.roles}
        for time, cast in lines:
            if set(last.cast.wiring.microphones) <= set(cast.wiring.microphones):
                cast = cast.rewired(last.cast.wiring)
                for n, role in enumerate(cast.roles):
                    paths.get(role.key, []).append((time, cast, n))
        roles = [r for r in last.cast.roles if r.column != NO_COLUMN or paths[r.key][0][0] < last.time - Q["spare"]]
        self._last, self._paths = replace(last.cast, roles=tuple(roles)), [paths[role.key] for role in roles]

    def cast(self, now: float) -> Cast:
        """Where each source is. The finder lags a little, and its first guesses are rough, so look ahead."""
        delay, gain = np.zeros((2, len(self._paths), len(self._last.wiring)), np.float32)
        steps = []
        for k, path in enumerate(self._paths):
            at = bisect_left(path, max(now + Q["lead"], path[0][0] + Q["settle"]), key=lambda stop: stop[0])
            _, cast, n = path[min(at, len(path) - 1)]
            delay[k], gain[k] = cast.delay[n], cast.gain[n]
            steps.append(cast.steps[n])
        return Cast(self._last.wiring, self._last.roles, delay, gain, steps)
