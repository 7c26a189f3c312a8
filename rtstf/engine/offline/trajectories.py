"""The tracks over one stretch of a recording. Each is awake, and in its place, before the causal engine knew of it."""

from bisect import bisect_right
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtstf.engine.frontend.selection import Selection
from rtstf.engine.offline.hindsight import Cast
from rtstf.engine.offline.history import History, Path
from rtstf.engine.snapshot import MOST_TRACKS, REVIEW_S, Label, Snapshot
from rtstf.engine.tuning import Tuning
from rtstf.engine.voices import Voice

LATE_S = 1.0  # how late the causal engine may notice a fault, or a new talker
SHORTEST_S = 2.0  # of a stretch; a change of microphones sooner than this is taken to hold from its start
LEADERS = 16  # that are looked back over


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


class _Course(NamedTuple):
    """One track, at each moment."""

    labels: list[Label]
    doubted: list[bool]
    steps: list[int]
    delay: NDArray[np.float32]
    gain: NDArray[np.float32]


class Trajectories:
    def __init__(
        self, history: History, cast: Cast, selection: Selection, span: tuple[float, float], tuning: Tuning
    ) -> None:
        self._history, self._cast, self._selection, self._tuning = history, cast, selection, tuning
        self._times = np.arange(span[0], span[1] + REVIEW_S, REVIEW_S)
        self._usable = [n for n, (_, other) in enumerate(history.selections) if other.covers(selection)]
        courses = list(map(self._course, self._paths()))
        shape = len(courses), len(self._times), len(selection)
        delay = np.array([course.delay for course in courses], np.float32).reshape(shape)
        gain = np.array([course.gain for course in courses], np.float32).reshape(shape)
        self._moments = []
        for n, time in enumerate(self._times):
            labels, steps = tuple(c.labels[n] for c in courses), tuple(c.steps[n] for c in courses)
            doubted = frozenset(c.labels[n].key for c in courses if c.doubted[n])
            tracks = Snapshot(selection, labels, steps, delay[:, n], gain[:, n])
            self._moments.append(Moment(tracks, doubted, self._leader(time + tuning.lead_s)))

    def at(self, now: float) -> Moment:
        return self._moments[min(int((now - self._times[0]) / REVIEW_S), len(self._moments) - 1)]

    def _leader(self, time: float) -> Voice | None:
        """The talker who last led before a time, or else the first talker."""
        leaders = self._history.leaders
        last = bisect_right(leaders, time, key=lambda pair: pair[0])
        found = (self._cast.resolve(voice) for _, voice in reversed(leaders[max(0, last - LEADERS) : last]))
        return next(filter(None, found), next((voice for voice in self._cast.voices if voice.talker), None))

    def _paths(self) -> list[Path]:
        """Every voice's own tracks, and then the lasting spares. A brief one would only rob a talker."""
        start, end, own = self._times[0], self._times[-1] + LATE_S, self._cast.of_path

        def stops_within(path: Path) -> int:
            first, last = path.stops["time"].searchsorted([start, end])
            return int(np.isin(path.stops["selection"][first:last], self._usable).sum())

        lasting = (path for path in self._history.paths.values() if path.seconds > self._tuning.spare_s)
        others = [path for path in lasting if path not in own and path.overlaps(start, end)]
        return [*own, *sorted(filter(stops_within, others), key=stops_within, reverse=True)][:MOST_TRACKS]

    def _course(self, path: Path) -> _Course:
        tuning, times, stops, own = self._tuning, self._times, path.stops, self._cast.of_path.get(path)
        heard = stops["time"]
        following = heard.searchsorted(times - 1.5 * REVIEW_S)
        horizon = times + np.where(following == 0, tuning.early_birth_s, tuning.early_wake_s)
        coming = stops.take(following, mode="clip")
        presence = coming["presence"] * (following < len(stops)) * (coming["time"] < horizon)
        soon = stops["voice"].take(heard.searchsorted(horizon), mode="clip")
        resolved = list(map(self._cast.resolve, path.voices))
        fed = [resolved[int(first) : int(last) + 1] for first, last in zip(coming["voice"], soon, strict=True)]
        seated = own or self._cast.seated_at(path)
        places = self._places(stops)
        references, delay, gain = self._signatures(places, own)
        labels = [
            Label(path.key, seated or next(filter(None, voices), None), reference, prior, bool(own), bool(own))
            for voices, reference, prior in zip(fed, references, presence.tolist(), strict=True)
        ]
        doubted = [not own or (own.kind == "talker" and own not in voices) for voices in fed]
        return _Course(labels, doubted, places["steps"].astype(int).tolist(), delay, gain)

    def _places(self, stops: NDArray[np.void]) -> NDArray[np.void]:
        """For each moment, the stop that tells best where the track is: a little ahead, but not past a long sleep."""
        usable, tuning = np.isin(stops["selection"], self._usable), self._tuning
        stops = stops[usable] if usable.any() else stops
        wanted = np.maximum(self._times + tuning.lead_s, stops["time"][0] + tuning.rough_s)
        at = stops["time"].searchsorted(wanted).clip(max=len(stops) - 1)
        return np.asarray(stops[at - ((stops["time"][at] > wanted + LATE_S) & (at > 0))])

    def _signatures(
        self, places: NDArray[np.void], own: Voice | None
    ) -> tuple[list[int], NDArray[np.float32], NDArray[np.float32]]:
        """The reference, delays and gains of each stop, on this stretch's microphones."""
        references = np.full(len(places), own.reference) if own else places["reference"].astype(int)
        delay, gain = np.zeros((2, len(places), len(self._selection)), np.float32)
        for number in np.unique(places["selection"]):
            rows = places["selection"] == number
            slots, factors = self._selection.carried_from(self._history.selections[int(number)][1])
            delay[rows], gain[rows] = places["delay"][rows][:, slots], places["gain"][rows][:, slots] * factors
        gain /= np.linalg.norm(gain, axis=1, keepdims=True) + 1e-20
        indices = self._selection.indices
        return np.where(np.isin(references, indices), references, indices[abs(gain).argmax(1)]).tolist(), delay, gain
