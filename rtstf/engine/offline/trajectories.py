"""The tracks over one stretch of a recording. Each is awake, and in its place, before the causal engine knew of it."""

from bisect import bisect_right
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtstf.engine.frontend.selection import Selection
from rtstf.engine.offline.hindsight import Cast
from rtstf.engine.offline.history import History, Path
from rtstf.engine.snapshot import MOST_TRACKS, REVIEW_S, Label, Motion, Snapshot
from rtstf.engine.tuning import Tuning
from rtstf.engine.voices import Voice

LATE_S = 1.0  # how late the causal engine may notice a fault, or a new talker
SHORTEST_S = 2.0  # of a stretch; a change of microphones sooner than this is taken to hold from its start


def next_stretch(history: History, start: float, end: float) -> tuple[Selection, float]:
    """The microphones from `start` on, and until when they last. One that returns late waits for the next stretch."""
    first = max(0, bisect_right(history.selections, start + LATE_S + SHORTEST_S, key=lambda pair: pair[0]) - 1)
    selection = history.selections[first][1]
    for time, later in history.selections[first + 1 :]:
        if time - LATE_S >= end:
            break
        if not later.covers(selection):
            return selection, time - LATE_S
        if selection.covers(later):
            selection = later
    return selection, end


class Moment(NamedTuple):
    tracks: Snapshot
    doubted: frozenset[int]  # the keys of the tracks whose sound goes to an output only when it is speech
    leader: Voice | None  # who is given speech that is nobody else's


class Trajectories:
    def __init__(
        self, history: History, cast: Cast, selection: Selection, span: tuple[float, float], tuning: Tuning
    ) -> None:
        self._history, self._cast, self._selection, self._tuning = history, cast, selection, tuning
        self._times = times = np.arange(span[0], span[1] + REVIEW_S, REVIEW_S)
        courses = [course for path in self._paths() if (course := self._course(path))]
        leaders = [(time, voice) for time, found in history.leaders if (voice := cast.resolve(found))]
        self._moments = []
        for n, time in enumerate(times):
            labels, motion, delay, gain, doubted = (
                zip(*(course[n] for course in courses), strict=True) if courses else [()] * 5
            )
            signatures = (np.array(rows, np.float32).reshape(-1, len(selection)) for rows in (delay, gain))
            keys = frozenset(label.key for label, doubt in zip(labels, doubted, strict=True) if doubt)
            latest = bisect_right(leaders, time + tuning.lead_s, key=lambda pair: pair[0]) - 1
            leader = leaders[max(latest, 0)][1] if leaders else None
            self._moments.append(Moment(Snapshot(selection, labels, motion, *signatures), keys, leader))

    def at(self, now: float) -> Moment:
        return self._moments[min(int((now - self._times[0]) / REVIEW_S), len(self._moments) - 1)]

    def _paths(self) -> list[Path]:
        """Every voice's own tracks, and then the others that are awake longest in this stretch."""

        def stops_within(path: Path) -> int:
            first, last = path.stops["time"].searchsorted([self._times[0], self._times[-1] + LATE_S])
            return int(last - first)

        others = [
            path for path in self._history.paths.values() if path not in self._cast.of_path and stops_within(path)
        ]
        return [*self._cast.of_path, *sorted(others, key=stops_within, reverse=True)][:MOST_TRACKS]

    def _course(self, path: Path) -> list[tuple[Label, Motion, NDArray[np.float32], NDArray[np.float32], bool]]:
        """What to tell the model of one track, at each time."""
        tuning, times, stops, own = self._tuning, self._times, path.stops, self._cast.of_path.get(path)
        heard = stops["time"]
        following = heard.searchsorted(times - 1.5 * REVIEW_S)
        ahead = np.where(following == 0, tuning.early_birth_s, tuning.early_wake_s)
        awake = (
            (following < len(heard)) & (heard.take(following, mode="clip") < times + ahead) & (stops["presence"].any())
        )
        usable = [n for n, (_, other) in enumerate(self._history.selections) if other.covers(self._selection)]
        known = np.flatnonzero(np.isin(stops["selection"], usable))
        if not len(known) and not own:
            return []
        known = known if len(known) else np.arange(len(stops))
        at = heard[known].searchsorted(np.maximum(times + tuning.lead_s, heard[0] + tuning.rough_s))
        too_far = heard[known].take(at, mode="clip") > np.maximum(times + tuning.lead_s, heard[0]) + tuning.rough_s + 1
        places = stops[known.take(at - too_far * (at > 0), mode="clip")]
        soon = stops["voice"].take(heard.searchsorted(times + ahead), mode="clip").astype(int)
        course = []
        for stop, is_awake, fed, fed_soon in zip(
            places, awake, stops["voice"].take(following, mode="clip").astype(int), soon, strict=True
        ):
            voices = [self._cast.resolve(voice) for voice in path.voices[fed : fed_soon + 1]]
            voice = own or next(filter(None, voices), None)
            selection = self._history.selections[int(stop["selection"])][1]
            label = Label(
                path.key,
                voice,
                int(stop["reference"]),
                float(is_awake and (1 if voice else stop["presence"])),
                bool(own),
            )
            delay, gain = stop["delay"][None, : len(selection)], stop["gain"][None, : len(selection)]
            one = Snapshot(
                selection, (label._replace(reference=own.reference) if own else label,), (), delay, gain
            ).reselected(self._selection)
            doubted = not own or (own.kind == "talker" and own not in voices)
            course.append(
                (one.labels[0], Motion(int(stop["steps"]), bool(stop["learning"])), one.delay[0], one.gain[0], doubted)
            )
        return course
