"""A backlog with a thread behind it, so that no slow output holds up the live loop."""

import threading
import time
from collections.abc import Callable
from typing import Generic

from rtstf.live.outputs.backlog import POLL_S, Backlog, Item, Policy
from rtstf.live.status import Status

MOMENT_S = 0.1  # past the grace of a stop, what a consumer that keeps up still gets for its last items
STALLED_S = 2.0  # at the end of a live input, a consumer that takes nothing for this long is left behind


class Spool(Generic[Item]):
    """Passes items to `deliver`, which may block, and `finish`es after the last. What never arrives is counted.

    Whatever `deliver` raises ends the spool, which keeps it as `error`. That fails the output, unless it is one of
    the `expected` errors, which the owner deals with.
    """

    def __init__(
        self,
        where: str,
        status: Status,
        policy: Policy,
        deliver: Callable[[list[Item]], None],
        finish: Callable[[], None] = lambda: None,
        expected: tuple[type[Exception], ...] = (),
    ) -> None:
        self.error: BaseException | None = None
        self._where, self._status, self._policy, self._expected = where, status, policy, expected
        self._backlog: Backlog[Item] = Backlog(where, status, policy)
        self._thread = threading.Thread(target=self._work, args=(deliver, finish), name=where, daemon=True)
        self._thread.start()

    @property
    def stalled_for(self) -> float:
        return self._backlog.stalled_for

    def put(self, item: Item, size: int) -> None:
        if not self._backlog.put(item, size):
            self._count(size)

    def close(self, *, wait: bool = True) -> bool:
        """Deliver what is left, unless that takes too long. Return whether all was done."""
        self._backlog.close()
        began = time.monotonic()
        while wait and self._thread.is_alive() and not self._out_of_time(time.monotonic() - began):
            self._thread.join(POLL_S)
        self._count(self._backlog.abandon())
        return not self._thread.is_alive()

    def _count(self, lost: int) -> None:
        if not isinstance(self.error, self._expected):
            self._status.drop(self._where, lost)

    def _out_of_time(self, closing_for: float) -> bool:
        policy = self._policy
        if self._status.stopping_for > policy.grace:
            return self.stalled_for > MOMENT_S or closing_for > 2 * MOMENT_S
        return self.stalled_for > (policy.patience if policy.can_wait() else max(STALLED_S, policy.grace))

    def _work(self, deliver: Callable[[list[Item]], None], finish: Callable[[], None]) -> None:
        try:
            try:
                while batch := self._backlog.take():
                    deliver(batch)
            except BaseException as error:
                if not isinstance(error, self._expected):
                    self._status.fail(self._where, error)
                self.error = error
                self._count(self._backlog.abandon())
            finish()
        except Exception as error:
            self._status.fail(self._where, error)
