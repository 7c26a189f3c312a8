"""The causal engine's tracks over a stretch of a recording, read with hindsight."""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from rtstf.engine.snapshot import NO_COLUMN, Entry, Label, Snapshot
from rtstf.engine.tuning import Tuning

LATE_S = 1.0  # how late the causal engine may notice a fault, or a new talker
SHORTEST_S = 2.0  # of a stretch; a change sooner than this is taken to hold from its start


def first_break(entries: list[Entry], start: float) -> int:
    """The first entry after `start` in which a microphone has gone or an output changed hands."""
    for n in range(1, len(entries)):
        before, after = entries[n - 1].tracks, entries[n].tracks
        kept = _microphones(before) <= _microphones(after) and _holders(before) <= _holders(after)
        if not kept and entries[n].time > start + LATE_S + SHORTEST_S:
            return n
    return len(entries)


def _microphones(snapshot: Snapshot) -> set[int]:
    return set(snapshot.selection.microphones)


def _holders(snapshot: Snapshot) -> set[tuple[int, int]]:
    return {(label.column, label.key) for label in snapshot.labels if label.proven and label.column != NO_COLUMN}


class _Stop(NamedTuple):
    time: float
    snapshot: Snapshot
    row: int


class Trajectories:
    """A stretch with one selection and one set of tracks, those of its last entry, all known from its start."""

    def __init__(self, entries: list[Entry], tuning: Tuning) -> None:
        self._tuning = tuning
        end, last = entries[-1]
        settled = next(
            (snapshot for time, snapshot in entries if time > entries[0].time + LATE_S + SHORTEST_S + tuning.rough_s),
            last,
        )
        if {label.reference for label in last.labels} <= _microphones(settled) < _microphones(last):
            last = last.reselected(settled.selection)  # a microphone that returned late can wait for the next stretch
        paths: dict[int, list[_Stop]] = {label.key: [] for label in last.labels}
        for time, snapshot in entries:
            if _microphones(last) <= _microphones(snapshot):
                reselected = snapshot.reselected(last.selection)
                for row, label in enumerate(snapshot.labels):
                    paths.get(label.key, []).append(_Stop(time, reselected, row))

        def matters(label: Label) -> bool:
            lasting = label.presence > tuning.doubtful and paths[label.key][0].time < end - tuning.spare_s
            return label.column != NO_COLUMN or label.proven or lasting

        self._wiring, self._roles = last.selection, tuple(filter(matters, last.labels))
        self._paths = [paths[label.key] for label in self._roles]

    def at(self, now: float) -> Snapshot:
        """Where each track is."""
        delay, gain = np.zeros((2, len(self._paths), len(self._wiring)), np.float32)
        motion = []
        for k, path in enumerate(self._paths):
            at = bisect_left(
                path, max(now + self._tuning.lead_s, path[0].time + self._tuning.rough_s), key=lambda stop: stop.time
            )
            _, snapshot, row = path[min(at, len(path) - 1)]
            delay[k], gain[k] = snapshot.delay[row], snapshot.gain[row]
            motion.append(snapshot.motion[row])
        return Snapshot(self._wiring, self._roles, tuple(motion), delay, gain)
