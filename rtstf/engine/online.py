"""The causal engine: its stages, in order."""

from rtstf.engine.blocks import Block
from rtstf.engine.config import Config
from rtstf.engine.frontend.selection import Selection
from rtstf.engine.frontend.stage import FrontEnd
from rtstf.engine.localise.localiser import Localiser
from rtstf.engine.snapshot import REVIEW_S, Entry
from rtstf.engine.spatial.model import SpatialModel
from rtstf.engine.track.allocation import Allocation
from rtstf.engine.track.reporter import Reporter
from rtstf.engine.track.tracks import Tracker
from rtstf.engine.tuning import Tuning
from rtstf.engine.warm import Room


class OnlineEngine:
    """Given a `history`, it adds every snapshot of its tracks to that, and makes no audio."""

    def __init__(
        self, config: Config, tuning: Tuning, room: Room | None = None, history: list[Entry] | None = None
    ) -> None:
        self.front = front = FrontEnd(config, tuning)
        framing, selection = front.transform.framing, front.selection
        self.localiser = Localiser(selection, config.rate, front.short.samples.shape[1], front.short_hop, tuning)
        self.tracker = Tracker(selection, tuning)
        self.allocation = Allocation(self.tracker, config, framing.hop_s)
        self.model = SpatialModel(config, framing, tuning)
        self.reporter = Reporter(config, framing, tuning)
        self.latency = framing.latency
        self._history, self._review_at = history, 0.0
        if room:
            self._warm_up(room)

    def process(self, block: Block) -> Block:
        """Turn `(frames, channels)` into `(frames, columns)`, which lag by `latency`."""
        return self.front.transform.run(block, self._step)

    def flush(self) -> Block:
        """Push the last frames out, and end any speech."""
        with self.reporter.ending(self.front.transform.seconds):
            return self.process(self.front.transform.padding())

    def _step(self, now: float) -> None:
        """Deal with the frame that ends `now` seconds into the input."""
        transform, model, reporter = self.front.transform, self.model, self.reporter
        if self._localise(now) or now >= self._review_at:
            self._review_at = now + REVIEW_S
            self.tracker.review(now)
            self._publish(now)
        levels = model.demix(transform.analyse(self.front.selection))
        if self.allocation.hear(levels, model.demixer.voicing, now):
            self._publish(now)
        if self._history is None:
            transform.synthesise(model.outputs())
        reporter.note_levels(levels, now)
        reporter.note_bad_samples(transform.stream.bad_samples, now)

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
                news = True
            if estimate := self.localiser.locate(front.short):
                news |= tracker.observe(estimate, time)
        if news:
            self.reporter.note_faults(front.faults(tracker.owned()), now)
        return news

    def _select(self, selection: Selection) -> None:
        if selection != self.front.selection:
            for stage in self.front, self.localiser, self.tracker:
                stage.select(selection)

    def _publish(self, now: float) -> None:
        snapshot = self.tracker.snapshot()
        self.model.follow(snapshot)
        self.reporter.note_tracks(snapshot, now)
        if self._history is not None:
            self._history.append(Entry(now, snapshot))

    def _warm_up(self, room: Room) -> None:
        self._select(room.selection)
        for seat in room.seats:
            self.tracker.seat(seat.delays_ms, seat.gains, seat.reference)
        self._publish(0.0)
        for k, seat in enumerate(room.seats, 1):
            self.model.demixer.recall(k, seat.statistics, room.bin_hz)
