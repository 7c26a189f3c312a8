"""The causal engine: its stages, in order."""

from collections.abc import Callable

from rtstf.engine.blocks import Block
from rtstf.engine.config import Config
from rtstf.engine.frontend.selection import Selection
from rtstf.engine.frontend.stage import FrontEnd
from rtstf.engine.localise.localiser import Localiser
from rtstf.engine.snapshot import REVIEW_S, Snapshot
from rtstf.engine.spatial.model import SpatialModel
from rtstf.engine.track.activity import follow_activity
from rtstf.engine.track.census import Census
from rtstf.engine.track.columns import Columns
from rtstf.engine.track.recording import TalkerStreams
from rtstf.engine.track.reporter import Reporter
from rtstf.engine.track.tracks import Tracker
from rtstf.engine.tuning import Tuning
from rtstf.engine.voices import Voice
from rtstf.engine.warm import Room

Observer = Callable[[Snapshot, Voice | None, float], None]  # the tracks, who is given the background, and the time


class OnlineEngine:
    """Given an `observer`, it tells that of its tracks, and makes no audio."""

    def __init__(
        self, config: Config, tuning: Tuning, room: Room | None = None, observer: Observer | None = None
    ) -> None:
        self.front = front = FrontEnd(config, tuning)
        framing, selection = front.transform.framing, front.selection
        self.localiser = Localiser(selection, config.rate, front.short.samples.shape[1], front.short_hop, tuning)
        self.tracker = Tracker(selection, tuning)
        self.model = SpatialModel(config, framing, tuning)
        self.census = Census(self.tracker, config, self.model.detector.step_s, tuning)
        self.columns = Columns(config)
        self.reporter = Reporter(config, framing, tuning)
        self.streams = TalkerStreams(front.transform) if config.by_talker else None
        self.latency = framing.latency
        self._tuning, self._observer, self._review_at = tuning, observer, 0.0
        if room:
            self._warm_up(room)

    def process(self, block: Block) -> Block:
        """Turn `(frames, channels)` into `(frames, columns)`, which lag by `latency`."""
        return self.front.transform.run(block, self._step)

    def flush(self) -> Block:
        """Push the last frames out, settle whose they are, and end any speech."""
        transform = self.front.transform
        with self.reporter.ending(transform.seconds):
            voices = self.process(transform.padding())
            self.census.conclude()
            self._announce(self.census.voices, transform.seconds)
        return voices

    def _step(self, now: float) -> None:
        """Deal with the frame that ends `now` seconds into the input."""
        transform, model, census = self.front.transform, self.model, self.census
        if self._localise(now) or now >= self._review_at:
            self._review(now)
        model.demix(transform.analyse(self.front.selection))
        verdicts, awake = model.judge(), model.awake
        if verdicts and census.hear(awake, verdicts, model.likeness, now):
            self._review_at = now
            self.reporter.note_tracks(self.tracker.snapshot(), now)
        routes = census.routes(awake)
        if verdicts:
            for voice in census.voices:
                follow_activity(voice, now, self._tuning)
            self._announce(routes, now)
        if not self._observer:
            transform.synthesise(model.outputs(routes, census.voices), model.routes.rows, self.columns.of_row)
        if self.streams:
            self.streams.add(census.voices)
        self.reporter.note_bad_samples(transform.stream.bad_samples, now)

    def _localise(self, now: float) -> bool:
        """Check, localise and track the short frames. Return whether there is news."""
        front, tracker, news = self.front, self.tracker, False
        for time, silent_s in front.short_frames():
            if now > self.reporter.end:  # the edge of the input is no onset, and no fault
                continue
            if silent_s:
                self.localiser.pass_silence(silent_s)
                continue
            if front.check_health():
                self._select(front.best_selection(tracker.references(), tracker.owned()))
                self.reporter.note_faults(front.faults(tracker.owned()), now)
                news = True
            if estimate := self.localiser.locate(front.short):
                news |= tracker.observe(estimate, time)
            if estimate := self.localiser.locate_pooled():
                news |= tracker.observe(estimate, time, urgent=self.census.searching)
        return news

    def _select(self, selection: Selection) -> None:
        if selection != self.front.selection:
            for stage in self.front, self.localiser, self.tracker:
                stage.select(selection)

    def _review(self, now: float) -> None:
        """Bring the other stages up to date with the tracker."""
        self._review_at = now + REVIEW_S
        self.tracker.review(now)
        self.census.review()
        tracks, leader = self.tracker.snapshot(), self.census.leader()
        self.model.follow(tracks)
        self.model.hear_background_at(leader.reference if leader else self.tracker.common)
        self.reporter.note_tracks(tracks, now)
        if self._observer:
            self._observer(tracks, leader, now)

    def _announce(self, sounding: list[Voice | None] | list[Voice], now: float) -> None:
        self.columns.allocate(sounding)
        self.reporter.note_voices(self.census.voices, self.columns.holders, now)

    def _warm_up(self, room: Room) -> None:
        self._select(room.selection)
        for seat in room.seats:
            self.census.seat(seat)
        self._review(0.0)
        for k, seat in enumerate(room.seats, 1):
            self.model.demixer.recall(k, seat.statistics, room.bin_hz)
        self._announce(self.census.voices[: len(self.columns.holders)], 0.0)
