"""The engine's events, gathered into who spoke when."""

from collections import defaultdict
from collections.abc import Iterable

from rtstf.engine.findings import Event

Segment = tuple[float, float]


class Timeline:
    """The engine's events, gathered into who spoke when and what befell the channels."""

    def __init__(self) -> None:
        self.events: list[Event] = []  # the rare ones: neither speech nor movement
        self._spoken: defaultdict[int, list[Segment]] = defaultdict(list)
        self._speaking_since: dict[int, float] = {}

    def add(self, events: Iterable[Event]) -> None:
        for event in events:
            match event:
                case Event(event="speech_started", source=int(source)):
                    self._speaking_since.setdefault(source, event.time)
                case Event(event="speech_ended", source=int(source)):
                    if source in self._speaking_since:
                        self._spoken[source].append((self._speaking_since.pop(source), event.time))
                case _ if event.event != "source_moved":
                    self.events.append(event)

    def segments(self, source: int, duration: float) -> list[Segment]:
        """Return a source's speech within `duration` seconds, in order and without overlap. Open speech ends there."""
        spoken = list(self._spoken[source])
        if source in self._speaking_since:
            spoken.append((self._speaking_since[source], duration))
        last = int(duration * 1000) / 1000
        merged: list[Segment] = []
        for start, end in sorted(spoken):
            start, end = round(max(start, 0.0), 3), min(round(end, 3), last)
            if merged and start <= merged[-1][1]:
                merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
            elif start < end:
                merged.append((start, end))
        return merged
