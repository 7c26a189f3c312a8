"""Turn the engine's state into findings: events, talkers and faulty channels, in the caller's numbering."""

import math
from collections import deque

import numpy as np
from msgspec.structs import replace

from rtstf.engine.activity import Activity, Change
from rtstf.engine.cast import Cast
from rtstf.engine.directions import Compass
from rtstf.engine.findings import Event, Talker
from rtstf.engine.transform import Framing
from rtstf.settings.schema import Settings

MOST_EVENTS = 4096  # the oldest are dropped if nobody takes them
BAD_RUN_S = 1.0  # bad samples closer together than this make one event
MOVED_DEGREES = 4.0  # between `source_moved` events


def _turned(azimuth: float | None, last: float | None) -> bool:
    return azimuth is not None and last is not None and abs((azimuth - last + 180) % 360 - 180) > MOVED_DEGREES


class Journal:
    def __init__(self, settings: Settings, channels: tuple[int, ...], framing: Framing) -> None:
        self.ignored_channels: dict[int, str] = {}
        self.found: tuple[int, ...] = ()
        self.end = math.inf  # of the input, while silence pushes its last frames out
        self._channels, self._bad_samples, self._bad_at = channels, 0, -math.inf
        self._positions, self._lag_s = settings.positions, framing.lag_s
        self._activity = Activity(settings.columns, framing)
        self._events: deque[Event] = deque(maxlen=MOST_EVENTS)
        self._cast: Cast | None = None
        self._compass: Compass | None = None
        self._columns: list[int] = []  # of the cast's roles
        self._holders: dict[int, int] = {}  # the key of each column's source
        self._azimuths: dict[int, float | None] = {}  # of each column, now
        self._announced: dict[int, float | None] = {}  # and at its last event
        self._talkers: tuple[Talker, ...] | None = ()

    def events(self) -> list[Event]:
        return [self._events.popleft() for _ in range(len(self._events))]

    def add(self, event: Event) -> None:
        self._events.append(event if event.time <= self.end else replace(event, time=self.end))

    def talkers(self) -> tuple[Talker, ...]:
        if self._talkers is None and self._cast:
            self._talkers = tuple(self._talker(self._cast, n) for n in self._cast.by_column())
        return self._talkers or ()

    def note_cast(self, cast: Cast, now: float) -> None:
        if self._positions and (self._cast is None or cast.wiring != self._cast.wiring):
            self._compass = Compass(self._positions, cast.wiring)
        self._cast, self._columns, self._talkers = cast, [role.column for role in cast.roles], None
        for column, n in enumerate(cast.by_column()):
            key, arrives = cast.roles[n].key, self._holders.get(column) != cast.roles[n].key
            if arrives and column in self._holders:
                self._note_changes(self._activity.close(column), now)
                self._about(column, "source_lost", now)
            self._holders[column] = key
            azimuth = self._azimuths[column] = self._compass.azimuth(cast.delay[n]) if self._compass else None
            if arrives:
                self.found = tuple(range(1, len(self._holders) + 1))
                self._about(column, "source_found", now)
            elif _turned(azimuth, self._announced[column]):
                self._about(column, "source_moved", now)

    def note_levels(self, levels: list[float], now: float) -> None:
        if changes := self._activity.hear(levels, self._columns, now - self._lag_s):
            self._note_changes(changes, now)

    def expect_levels(self, levels: list[float], cast: Cast) -> None:
        self._activity.expect(levels, [role.column for role in cast.roles])

    def note_faults(self, faults: dict[int, str | int], now: float) -> None:
        channels, before = self._channels, self.ignored_channels
        self.ignored_channels = {
            channels[m]: fault if isinstance(fault, str) else f"copy of channel {channels[fault]}"
            for m, fault in faults.items()
        }
        for channel, reason in self.ignored_channels.items():
            if before.get(channel) != reason:
                self.add(Event("channel_ignored", now, channel=channel, reason=reason))
        for channel in sorted(before.keys() - self.ignored_channels.keys()):
            self.add(Event("channel_restored", now, channel=channel))

    def note_bad_samples(self, so_far: int, now: float) -> None:
        if so_far > self._bad_samples:
            if now > self._bad_at + BAD_RUN_S:
                self.add(Event("bad_samples", now))
            self._bad_samples, self._bad_at = so_far, now

    def close(self, now: float) -> None:
        """End all speech, at the end of the input."""
        for column in self._holders:
            self._note_changes(self._activity.close(column), now)
        self.end = math.inf

    def _note_changes(self, changes: list[Change], now: float) -> None:
        for column, speaking, time in changes:
            self._about(column, "speech_started" if speaking else "speech_ended", min(max(time, 0.0), now))
            self._talkers = None

    def _about(self, column: int, event: str, time: float) -> None:
        azimuth = self._announced[column] = self._azimuths[column]
        self.add(Event(event, time, column + 1, azimuth))

    def _talker(self, cast: Cast, n: int) -> Talker:
        role, wired = cast.roles[n], list(cast.wiring.microphones)
        delays, gains = np.full((2, len(self._channels)), math.nan)
        delays[wired], gains[wired] = cast.delay[n], 20 * np.log10(abs(cast.gain[n]) / cast.wiring.trims + 1e-6)
        return Talker(
            source=role.column + 1,
            channel=self._channels[role.reference],
            azimuth=self._azimuths[role.column],
            speaking=self._activity.voices[role.column].speaking,
            delays_ms=tuple((delays - delays[role.reference]).tolist()),
            gains_db=tuple((gains - gains[role.reference]).tolist()),
        )
