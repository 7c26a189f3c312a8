"""The causal engine: find the sources and separate them, one frame at a time."""

from rtstf.engine.claims import Claims
from rtstf.engine.finder import Finder
from rtstf.engine.pipeline import REVIEW_S, Pipeline
from rtstf.engine.warm import wiring_of
from rtstf.results.profile import Profile
from rtstf.settings.schema import Settings


class Tracker(Pipeline):
    def __init__(self, rate: int, microphones: tuple[int, ...], settings: Settings, profile: Profile | None) -> None:
        super().__init__(rate, microphones, settings)
        self._finder = Finder(rate, len(microphones), settings.engine.listen_ms)
        self._claims = Claims(self._finder.roster, settings, self._framing.hop_s)
        if profile:
            self._warm_up(profile)

    def _step(self, now: float) -> None:
        stream, finder, journal = self._stream, self._finder, self._journal
        flowing = now <= journal.end  # or the input has ended, and its edge is no news
        if news := flowing and finder.listen(stream, self._position):
            journal.note_faults(finder.faults(), now)
        if news or now >= self._review_at:
            self._review_at = now + REVIEW_S
            finder.roster.review(now)
            self._recast(now)
        levels = self._model.demix(stream)
        if self._claims.hear(levels, self._model.voicing, now):
            self._recast(now)
        self._model.emit(stream)
        journal.note_levels(levels, now)
        journal.note_bad_samples(stream.bad_samples, now)

    def _recast(self, now: float) -> None:
        self._follow(self._finder.roster.cast())
        self._journal.note_cast(self._cast, now)

    def _warm_up(self, profile: Profile) -> None:
        profile.check_fits(self._channels, self.settings)
        seats = profile.seats[: self.settings.columns]
        self._finder.wire(wiring_of(profile))
        for seat in seats:
            self._finder.roster.seat(seat.delays_ms, seat.gains, profile.channels.index(seat.channel))
        self._recast(0.0)
        for k, seat in enumerate(seats, 1):
            self._model.recall(k, profile.statistics(seat), profile.bin_hz)
