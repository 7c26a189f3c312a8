"""The causal engine: find the sources and separate them, one frame at a time."""

from rtstf.engine.channels import faults
from rtstf.engine.finder import Finder
from rtstf.engine.pipeline import Pipeline
from rtstf.engine.profile import Profile
from rtstf.engine.tuning import Tuning
from rtstf.engine.warm import wiring_of
from rtstf.settings.schema import Settings

REVIEW_S = 0.125  # between updates of the model's signatures


class Tracker(Pipeline):
    def __init__(self, rate: int, microphones: tuple[int, ...], settings: Settings, profile: Profile | None) -> None:
        super().__init__(rate, microphones, settings, Tuning())
        self._finder = Finder(rate, len(microphones), settings, self._tuning)
        self._review_at = 0.0
        if profile:
            self._warm_up(profile)

    def _step(self, now: float) -> None:
        stream, finder, journal = self._stream, self._finder, self._journal
        if news := finder.listen(stream, self._position):
            journal.note_faults(faults(finder.health), now)
        if news or now >= self._review_at:
            self._review_at = now + REVIEW_S
            finder.roster.review(now)
            self._recast(now)
            journal.note_bad_samples(stream.bad_samples, now)
        model = self._model
        levels = model.demix(stream)
        if finder.roster.hear(levels, model.voicing, self._framing.hop_s, now):
            self._recast(now)
        model.emit(stream)
        journal.note_levels(levels, now)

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
