"""Turn the engine's state into findings: events, talkers and faulty channels, in the caller's numbering."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from msgspec.structs import replace

from rtstf.engine.config import Config
from rtstf.engine.findings import Event, Talker
from rtstf.engine.frontend.stft import Framing
from rtstf.engine.localise.doa import PlaneWave
from rtstf.engine.snapshot import Snapshot
from rtstf.engine.track.activity import Change, VoiceActivity
from rtstf.engine.tuning import Tuning

MOST_EVENTS = 4096  # the oldest are dropped if nobody takes them
BAD_RUN_S = 1.0  # bad samples closer together than this make one event
MOVED_DEGREES = 4.0  # between `source_moved` events


def _turned(azimuth: float | None, last: float | None) -> bool:
    return azimuth is not None and last is not None and abs((azimuth - last + 180) % 360 - 180) > MOVED_DEGREES


class Reporter:
    def __init__(self, config: Config, framing: Framing, tuning: Tuning) -> None:
        self.ignored_channels: dict[int, str] = {}
        self.found: tuple[int, ...] = ()
        self.end = math.inf  # of the input, while silence pushes its last frames out
        self.bad_samples, self._bad_at = 0, -math.inf
        self._channels = tuple(microphone + 1 for microphone in config.microphones)
        self._positions, self._lag_s = config.positions, framing.lag_s
        self._activity = VoiceActivity(config.columns, framing, tuning)
        self._events: deque[Event] = deque(maxlen=MOST_EVENTS)
        self._snapshot: Snapshot | None = None
        self._plane_wave: PlaneWave | None = None
        self._columns: list[int] = []  # of the snapshot's labels
        self._holders: dict[int, int] = {}  # the key of each column's source
        self._azimuths: dict[int, float | None] = {}  # of each column, now
        self._announced: dict[int, float | None] = {}  # and at its last event
        self._talkers: tuple[Talker, ...] | None = ()

    def events(self) -> list[Event]:
        return [self._events.popleft() for _ in range(len(self._events))]

    def add(self, event: Event) -> None:
        self._events.append(event if event.time <= self.end else replace(event, time=self.end))

    @property
    def talkers(self) -> tuple[Talker, ...]:
        if self._talkers is None and self._snapshot:
            self._talkers = tuple(self._talker(self._snapshot, n) for n in self._snapshot.by_column())
        return self._talkers or ()

    def note_tracks(self, snapshot: Snapshot, now: float) -> None:
        if self._positions and (self._snapshot is None or snapshot.selection != self._snapshot.selection):
            self._plane_wave = PlaneWave(self._positions, snapshot.selection)
        self._snapshot, self._columns, self._talkers = snapshot, [label.column for label in snapshot.labels], None
        for column, n in enumerate(snapshot.by_column()):
            key, arrives = snapshot.labels[n].key, self._holders.get(column) != snapshot.labels[n].key
            if arrives and column in self._holders:
                self._note_changes(self._activity.close(column), now)
                self._about(column, "source_lost", now)
            self._holders[column] = key
            azimuth = self._azimuths[column] = self._plane_wave.azimuth(snapshot.delay[n]) if self._plane_wave else None
            if arrives:
                self.found = tuple(range(1, len(self._holders) + 1))
                self._about(column, "source_found", now)
            elif _turned(azimuth, self._announced[column]):
                self._about(column, "source_moved", now)

    def note_levels(self, levels: list[float], now: float) -> None:
        if changes := self._activity.hear(levels, self._columns, now - self._lag_s):
            self._note_changes(changes, now)

    def expect_levels(self, levels: list[float], snapshot: Snapshot) -> None:
        self._activity.expect(levels, [label.column for label in snapshot.labels])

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
        if so_far > self.bad_samples:
            if now > self._bad_at + BAD_RUN_S:
                self.add(Event("bad_samples", now))
            self.bad_samples, self._bad_at = so_far, now

    @contextmanager
    def ending(self, now: float) -> Iterator[None]:
        """The input has ended. Date no event later while its last frames come out, and then end all speech."""
        self.end = now
        yield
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

    def _talker(self, snapshot: Snapshot, n: int) -> Talker:
        label, selected = snapshot.labels[n], list(snapshot.selection.microphones)
        delays, gains = np.full((2, len(self._channels)), math.nan)
        delays[selected], gains[selected] = (
            snapshot.delay[n],
            20 * np.log10(abs(snapshot.gain[n]) / snapshot.selection.trims + 1e-6),
        )
        return Talker(
            source=label.column + 1,
            channel=self._channels[label.reference],
            azimuth=self._azimuths[label.column],
            speaking=self._activity.voices[label.column].speaking,
            delays_ms=tuple((delays - delays[label.reference]).tolist()),
            gains_db=tuple((gains - gains[label.reference]).tolist()),
        )
