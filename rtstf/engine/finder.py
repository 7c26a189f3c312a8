"""Listen on short frames, for faults in the microphones and for the places that sound comes from."""

import numpy as np

from rtstf.engine.channels import Health, judge, next_wiring, watch
from rtstf.engine.places import count
from rtstf.engine.roster import Roster
from rtstf.engine.transform import Fourier, Stream, backward, cut, forward, window_size
from rtstf.engine.tuning import Tuning
from rtstf.engine.votes import Ballot, vote, weigh
from rtstf.engine.wiring import Wiring, first_wiring
from rtstf.settings.schema import Settings

WINDOW_S = 0.032  # short enough that an onset is mostly direct sound
CHECK_S = 0.032  # between looks at the microphones' health


class Finder:
    def __init__(self, rate: int, microphones: int, settings: Settings, tuning: Tuning) -> None:
        self._rate, self._tuning = rate, tuning
        size = window_size(WINDOW_S * rate)
        self._window = (np.sin(np.arange(size) / size * np.pi) ** 2 * 2 / size).astype(np.float32)
        self._step = int(settings.engine.listen_ms * rate / 1000)
        self._check_every = max(1, round(CHECK_S * rate / self._step))
        self._next, self._looks = size, 0  # where the next frame ends
        self._all = np.arange(microphones, dtype=np.int64)
        self._short = Fourier(microphones, size)
        self.health = Health(microphones, self._step * self._check_every / rate)
        wiring = first_wiring(microphones)
        self.roster = Roster(settings, tuning, wiring)
        self.wire(wiring)

    def listen(self, stream: Stream, position: int) -> bool:
        """Catch up with a stream that has taken in `position` frames. Return whether there is news."""
        news, ballot = False, self._ballot
        while self._next <= position:
            ago, now = position - self._next, self._next / self._rate
            self._next += self._step
            if stream.silence > ago + len(self._window) // 2:
                continue
            cut(stream, self._all, self._window, ago, self._short)
            forward(self._short)
            if self._looks % self._check_every == 0:
                watch(self.health, self._short)
                if judge(self.health) or not self._looks:
                    in_use = {source.reference for source in self.roster.sources}
                    if (wiring := next_wiring(self.health, self.roster.wiring, in_use)) != self.roster.wiring:
                        self.wire(wiring)
                    news, ballot = True, self._ballot
            self._looks += 1
            if weigh(ballot, self._short):
                backward(ballot.correlations)
                vote(ballot)
                place = count(self.roster.places, ballot, now, self._step / self._rate)
                news = (place >= 0 and self.roster.propose(place, now)) or news
        return news

    def wire(self, wiring: Wiring) -> None:
        self.roster.rewire(wiring)
        self.health.wired[:] = np.isin(self._all, wiring.microphones)
        self._ballot = Ballot(self._tuning, wiring, self._rate, len(self._window), self._step / self._rate)
