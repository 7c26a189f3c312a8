"""A bounded queue with a thread behind it, so that nothing slow holds up the pipeline."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from rtstf.live.status import Status

Item = TypeVar("Item")

POLL_S = 0.02
MOMENT_S = 0.1  # past the grace of a stop, what a consumer that keeps up still gets for its last items
STALLED_S = 2.0  # at the end of a live source, a consumer that takes nothing for this long is left behind


@dataclass(frozen=True)
class Policy:
    capacity: int  # in the items' own measure, mostly frames
    can_wait: Callable[[], bool]  # whether a full queue holds up the source, or else drops its oldest items
    patience: float = math.inf  # the seconds without progress after which even such a source goes on
    grace: float = 0.5  # the seconds to finish in, once a stop is asked for
    batch_s: float = 0  # deliver all that has gathered, this often, rather than each item at once


class Spool(Generic[Item]):
    """Passes items to `deliver`, which may block, and `finish`es after the last. What never arrives is counted.

    If `deliver` raises `OSError`, the spool keeps that as `error` and takes nothing more.
    """

    def __init__(
        self,
        where: str,
        status: Status,
        policy: Policy,
        deliver: Callable[[list[Item]], None],
        finish: Callable[[], None] = lambda: None,
    ) -> None:
        self.error: OSError | None = None
        self._where, self._status, self._policy = where, status, policy
        self._items: deque[tuple[Item, int]] = deque()
        self._held = self._in_hand = 0  # the size of `_items`, and of what is being delivered
        self._busy_since = math.inf
        self._changed = threading.Condition()
        self._closing, self._hurry = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._work, args=(deliver, finish), name=where, daemon=True)
        self._thread.start()

    @property
    def stalled_for(self) -> float:
        return time.monotonic() - self._busy_since

    def put(self, item: Item, size: int) -> None:
        with self._changed:
            while self._held >= self._policy.capacity and not self.error:
                self._hurry.set()
                if self._policy.can_wait() and self.stalled_for < self._policy.patience:
                    if self._status.stop_reason:
                        break
                    self._changed.wait(POLL_S)
                else:
                    _, oldest = self._items.popleft()
                    self._held -= oldest
                    self._status.drop(self._where, oldest)
            if not self.error:
                self._items.append((item, size))
                self._held += size
                self._changed.notify_all()

    def close(self, *, wait: bool = True) -> bool:
        """Deliver what is left, unless that takes too long. Return whether all was done."""
        with self._changed:
            self._closing.set()
            self._hurry.set()
            self._changed.notify_all()
        began = time.monotonic()
        while wait and self._thread.is_alive() and not self._out_of_time(time.monotonic() - began):
            self._thread.join(POLL_S)
        with self._changed:
            self._status.drop(self._where, self._held + self._in_hand)
            self._items.clear()
            self._held = self._in_hand = 0
        return not self._thread.is_alive()

    def _out_of_time(self, closing_for: float) -> bool:
        policy = self._policy
        if self._status.stopping_for > policy.grace:
            return self.stalled_for > MOMENT_S or closing_for > 2 * MOMENT_S
        return self.stalled_for > (policy.patience if policy.can_wait() else max(STALLED_S, policy.grace))

    def _work(self, deliver: Callable[[list[Item]], None], finish: Callable[[], None]) -> None:
        try:
            while batch := self._next():
                deliver(batch)
                self._busy_since, self._in_hand = math.inf, 0
                if self._policy.batch_s and self._hurry.wait(self._policy.batch_s) and not self._closing.is_set():
                    self._hurry.clear()
        except OSError as error:
            with self._changed:
                self.error, self._held, self._in_hand = error, 0, 0
                self._items.clear()
        finally:
            self._busy_since = time.monotonic()
            finish()

    def _next(self) -> list[Item]:
        with self._changed:
            self._changed.wait_for(lambda: self._items or self._closing.is_set())
            count = len(self._items) if self._policy.batch_s else min(1, len(self._items))
            batch = [self._items.popleft() for _ in range(count)]
            self._in_hand, self._busy_since = sum(size for _, size in batch), time.monotonic()
            self._held -= self._in_hand
            self._changed.notify_all()
        return [item for item, _ in batch]
