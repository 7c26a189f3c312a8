"""The engine's events, gathered into who spoke when."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from rtstf.engine.findings import Event

Segment = tuple[float, float]


class Timeline:
    """The engine's events, gathered into who spoke when and what befell the channels.

    With `by_talker`, source k is talker k, whichever column of a stream they were on.
    """

    def __init__(self, *, by_talker: bool = False) -> None:
        self.events: list[Event] = []  # the rare ones: neither speech nor movement
        self._by_talker = by_talker
        self._found: set[int | None] = set()
        self._spoken: defaultdict[int, list[Segment]] = defaultdict(list)
        self._speaking_since: dict[
            tuple[int, int | None], float
        ] = {}  # by source and talker, as a source may be shared

    def add(self, events: Iterable[Event]) -> None:
        for event in events:
            match replace(event, source=event.talker) if self._by_talker and event.talker else event:
                case Event(event="speech_started", source=int(source)):
                    self._speaking_since.setdefault((source, event.talker), event.time)
                case Event(event="speech_ended", source=int(source)):
                    if (start := self._speaking_since.pop((source, event.talker), None)) is not None:
                        self._spoken[source].append((start, event.time))
                case Event(event="source_found" | "source_lost") as change if self._by_talker:
                    if change.event == "source_found" and change.source not in self._found:  # none changes hands
                        self._found.add(change.source)
                        self.events.append(change)
                case _ if event.event != "source_moved":
                    self.events.append(event)

    def segments(self, source: int, duration: float) -> list[Segment]:
        """Return a source's speech within `duration` seconds, in order and without overlap. Open speech ends there."""
        spoken = self._spoken[source] + [(t, duration) for (on, _), t in self._speaking_since.items() if on == source]
        last = int(duration * 1000) / 1000
        merged: list[Segment] = []
        for start, end in sorted(spoken):
            start, end = round(max(start, 0.0), 3), min(round(end, 3), last)
            if merged and start <= merged[-1][1]:
                merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
            elif start < end:
                merged.append((start, end))
        return merged
