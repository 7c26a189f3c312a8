"""Turn the engine's state into findings: events, talkers and faulty channels, in the caller's numbering."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from msgspec.structs import replace

from rtstf.engine.config import Config
from rtstf.engine.findings import Event, Talker
from rtstf.engine.frontend.stft import Framing
from rtstf.engine.localise.doa import PlaneWave
from rtstf.engine.snapshot import Snapshot
from rtstf.engine.tuning import Tuning
from rtstf.engine.voices import NO_COLUMN, Voice

MOST_EVENTS = 4096  # the oldest are dropped if nobody takes them
BAD_RUN_S = 1.0  # bad samples closer together than this make one event
MOVED_DEGREES = 4.0  # between `source_moved` events


def _turned(azimuth: float | None, last: float | None) -> bool:
    return azimuth is not None and last is not None and abs((azimuth - last + 180) % 360 - 180) > MOVED_DEGREES


class Reporter:
    def __init__(self, config: Config, framing: Framing, tuning: Tuning) -> None:
        self.ignored_channels: dict[int, str] = {}
        self.bad_samples, self._bad_at = 0, -math.inf
        self.end = math.inf  # of the input, while silence pushes its last frames out
        self.holders: list[Voice | None] = [None] * config.columns
        self.everyone: list[Voice] = []  # the talkers
        self._config, self._lag_s, self._tuning = config, framing.lag_s, tuning
        self._channels = tuple(microphone + 1 for microphone in config.microphones)
        self._events: deque[Event] = deque(maxlen=MOST_EVENTS)
        self._tracks: Snapshot | None = None
        self._plane_wave: PlaneWave | None = None
        self._azimuths: dict[Voice, float | None] = {}  # now
        self._announced: dict[Voice, float | None] = {}  # and at each one's last event
        self._speaking: dict[Voice, int] = {}  # with the column on which each started

    def events(self) -> list[Event]:
        return [self._events.popleft() for _ in range(len(self._events))]

    def add(self, event: Event) -> None:
        self._events.append(event if event.time <= self.end else replace(event, time=self.end))

    def describe(self, voice: Voice) -> Talker:
        delays, gains = np.full((2, len(self._channels)), math.nan)
        if (tracks := self._tracks) and (n := tracks.first_tracks().get(voice)) is not None:
            selection = tracks.selection
            delays[selection.indices] = tracks.delay[n]
            gains[selection.indices] = 20 * np.log10(abs(tracks.gain[n]) / selection.trims + 1e-6)
        return Talker(
            source=None if voice.column == NO_COLUMN else voice.column + 1,
            talker=voice.talker,
            channel=self._channels[voice.reference],
            azimuth=self._azimuths.get(voice),
            speaking=voice in self._speaking,
            delays_ms=tuple((delays - delays[voice.reference]).tolist()),
            gains_db=tuple((gains - gains[voice.reference]).tolist()),
        )

    def note_tracks(self, tracks: Snapshot, now: float) -> None:
        positions, before, self._tracks = self._config.positions, self._tracks, tracks
        selection, earlier = tracks.selection, (before or tracks).selection
        for m, channel in enumerate(self._channels if selection.lags or earlier.lags else ()):
            if selection.lag(m) != (earlier.lag(m) if before else 0):
                lag_ms = round(1000 * selection.lag(m) / self._config.rate, 1)
                self.add(Event("channel_aligned", now, channel=channel, lag_ms=lag_ms))
        if not positions:
            return
        if not self._plane_wave or not before or tracks.selection != before.selection:
            self._plane_wave = PlaneWave(positions, tracks.selection)
        for voice, n in tracks.first_tracks().items():
            if tracks.labels[n].presence or voice not in self._azimuths:
                azimuth = self._azimuths[voice] = self._plane_wave.azimuth(tracks.delay[n])
                if voice.column != NO_COLUMN and _turned(azimuth, self._announced.get(voice)):
                    self._about(voice, voice.column, "source_moved", now)

    def note_voices(self, voices: Sequence[Voice], holders: list[Voice | None], now: float) -> None:
        """Announce who has taken a column, and who has started or stopped speaking."""
        for voice in [voice for voice in self._speaking if not voice.speaking or voice.kind == "closed"]:
            self._end_speech(voice, now)
        if holders != self.holders:
            for column, (leaver, holder) in enumerate(zip(self.holders, holders, strict=True)):
                if leaver and leaver is not holder:
                    self._about(leaver, column, "source_lost", now)
                if holder and holder is not leaver:
                    self._about(holder, column, "source_found", now)
            self.holders = list(holders)
        for voice in voices:
            if voice.column == NO_COLUMN or voice.kind == "provisional":
                continue
            if voice.talker and voice not in self.everyone:
                self.everyone.append(voice)
                if voice.talker > self._config.columns and self._config.capped:
                    self._about(voice, voice.column, "output_shared", now)
            if voice.speaking and voice not in self._speaking:
                self._speaking[voice] = voice.column
                start = voice.began - self._lag_s - self._tuning.speech_lead_s
                self._about(voice, voice.column, "speech_started", max(start, 0.0))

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
        for voice in list(self._speaking):
            self._end_speech(voice, now)
            voice.speaking, voice.began = False, math.inf
        self.end = math.inf

    def _end_speech(self, voice: Voice, now: float) -> None:
        end = voice.heard - self._lag_s + self._tuning.speech_pad_s
        self._about(voice, self._speaking.pop(voice), "speech_ended", min(max(end, 0.0), now))

    def _about(self, voice: Voice, column: int, event: str, time: float) -> None:
        azimuth = self._announced[voice] = self._azimuths.get(voice)
        self.add(Event(event, time, column + 1, azimuth, talker=voice.talker))
