"""Whether a pipe carries a microphone or a recording."""

STRETCH_S = 2.0  # over which the writer's pace is measured
LONGEST_LOOK_AWAY_S = 1.0  # after longer, the pipe may have been full without our seeing it
SLOWEST, FASTEST = 0.5, 1.5  # times real time: a microphone's pace, with room for a writer that works in bursts
MOST_AHEAD_S, CLOCK_ERROR = 3.0, 0.01  # by which a microphone's audio may get ahead of our clock


class Pace:
    """A writer that has room in its pipe, and still only keeps pace with the clock, is a microphone.

    How long we take over the audio plays no part. It stays a microphone until it runs ahead of the clock.
    """

    def __init__(self) -> None:
        self._stretch = self._last = (0.0, 0.0)  # the time, and the seconds of audio written by then
        self._live_since: tuple[float, float] | None = None

    @property
    def is_live(self) -> bool:
        return self._live_since is not None

    def observe(self, now: float, written: float, *, has_room: bool) -> None:
        if self._live_since:
            since, before = self._live_since
            if written - before > (now - since) * (1 + CLOCK_ERROR) + MOST_AHEAD_S:
                self._live_since = None
        if not has_room or now > self._last[0] + LONGEST_LOOK_AWAY_S:
            self._stretch = now, written
        self._last = now, written
        since, before = self._stretch
        if now >= since + STRETCH_S:
            self._stretch = now, written
            if SLOWEST <= (written - before) / (now - since) <= FASTEST:
                self._live_since = self._live_since or (now, written)
