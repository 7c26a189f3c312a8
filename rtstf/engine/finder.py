"""Listen on short frames, for faults in the microphones and for the places that sound comes from."""

import numpy as np

from rtstf.engine.channels import Health, faults, judge, next_wiring, watch
from rtstf.engine.places import count
from rtstf.engine.roster import Roster
from rtstf.engine.transform import Fourier, Stream, backward, cut, forward, window_size
from rtstf.engine.votes import Ballot, vote, weigh
from rtstf.engine.wiring import Wiring, first_wiring

WINDOW_S = 0.032  # short enough that an onset is mostly direct sound
CHECK_S = 0.032  # between looks at the microphones' health
DEAF_LOOKS = 3  # after a change of wiring, when every bin seems an onset


class Finder:
    def __init__(self, rate: int, microphones: int, listen_ms: float) -> None:
        size = window_size(WINDOW_S * rate)
        self._window = (np.sin(np.arange(size) / size * np.pi) ** 2 * 2 / size).astype(np.float32)
        self._rate, self._step = rate, int(listen_ms * rate / 1000)
        self._check_every = max(1, round(CHECK_S * rate / self._step))
        self._next, self._looks = size, 0  # where the next frame ends, and how many came before
        self._all = np.arange(microphones, dtype=np.int64)
        self._short = Fourier(microphones, size)
        self._health = Health(microphones, self._step * self._check_every / rate)
        self.roster = Roster(first_wiring(microphones))
        self.wire(self.roster.wiring)

    def listen(self, stream: Stream, position: int) -> bool:
        """Catch up with a stream that has taken in `position` frames. Return whether there is news."""
        news = False
        while self._next <= position:
            ago, now = position - self._next, self._next / self._rate
            self._next += self._step
            if (silent := stream.silence - ago) > len(self._window) // 2:
                self._ballot.pass_silence(silent / self._rate)
            else:
                cut(stream, self._all, self._window, ago, self._short)
                forward(self._short)
                news |= self._looks % self._check_every == 0 and self._check_health()
                self._looks += 1
                news |= self._vote(now)
        return news

    def faults(self) -> dict[int, str | int]:
        return faults(self._health, self.roster.owned())

    def wire(self, wiring: Wiring) -> None:
        self.roster.rewire(wiring)
        self._health.wired[:] = np.isin(self._all, wiring.microphones)
        self._ballot = Ballot(wiring, self._rate, len(self._window), self._step / self._rate)
        self._deaf_until = self._looks and self._looks + DEAF_LOOKS

    def _check_health(self) -> bool:
        watch(self._health, self._short)
        if not judge(self._health) and self._looks:
            return False
        roster = self.roster
        wiring = next_wiring(self._health, roster.wiring, {s.reference for s in roster.sources}, roster.owned())
        if wiring != roster.wiring:
            self.wire(wiring)
        return True

    def _vote(self, now: float) -> bool:
        ballot = self._ballot
        if not weigh(ballot, self._short) or self._looks <= self._deaf_until:
            return False
        backward(ballot.correlations)
        vote(ballot)
        place = count(self.roster.places, ballot, now)
        return place >= 0 and self.roster.propose(place, now)
