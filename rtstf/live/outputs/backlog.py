"""The bounded queue between the live loop and whatever may be slower than it."""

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
MOST_ITEMS = 2**15  # each costs a kilobyte whatever its size, which counts where blocks are tiny


@dataclass(frozen=True)
class Policy:
    capacity: int  # in the items' own measure, mostly frames
    can_wait: Callable[[], bool]  # whether a full queue holds up the input, or else drops its oldest items
    patience: float = math.inf  # the seconds without progress after which even such an input goes on
    grace: float = 0.5  # the seconds to finish in, once a stop is asked for
    batch_s: float = 0  # deliver what has gathered, this often, rather than each item at once


class Backlog(Generic[Item]):
    """When it is full it holds up an input that can wait. Otherwise its oldest items go to `spill`, and are counted."""

    def __init__(
        self, where: str, status: Status, policy: Policy, spill: Callable[[Item], None] = lambda _: None
    ) -> None:
        self._where, self._status, self._policy, self._spill = where, status, policy, spill
        self._items: deque[tuple[Item, int]] = deque()
        self._held = self._in_hand = 0  # the size of `_items`, and of what was last taken
        self._taken_at = math.inf
        self._closed = False
        self.changed = threading.Condition()

    @property
    def stalled_for(self) -> float:
        """The seconds that the taker has spent on its last items; negative while it waits for more."""
        return time.monotonic() - self._taken_at

    def put(self, item: Item, size: int) -> bool:
        """Add an item, unless the backlog is closed. Return whether it was added."""
        with self.changed:
            while self._holds(self._policy.capacity):
                if self._policy.can_wait() and self.stalled_for < self._policy.patience:
                    if self._status.stop_reason:
                        break
                    self.changed.wait(POLL_S)
                else:
                    oldest, lost = self._items.popleft()
                    self._held -= lost
                    self._status.drop(self._where, lost)
                    self._spill(oldest)
            if self._closed:
                return False
            self._items.append((item, size))
            self._held += size
            if len(self._items) == 1 or self._holds(self._batch):
                self.changed.notify_all()
            return True

    def take(self) -> list[Item]:
        """Wait for the next item, or the next batch, which has no gap in it. Return nothing after the last."""
        with self.changed:
            self._taken_at, self._in_hand = math.inf, 0
            self.changed.wait_for(lambda: self._items or self._closed)
            self.changed.wait_for(lambda: self._holds(self._batch) or self._closed, self._policy.batch_s)
            batch: list[Item] = []
            while self._items and (not batch or self._in_hand < self._batch):
                item, size = self._items.popleft()
                batch.append(item)
                self._in_hand += size
            self._held -= self._in_hand
            self._taken_at = time.monotonic()
            self.changed.notify_all()
        return batch

    def close(self) -> None:
        """Accept no more. What is left can still be taken."""
        with self.changed:
            self._closed = True
            self.changed.notify_all()

    def abandon(self) -> int:
        """Close, and discard what is left. Return its size, with that of the items in the taker's hand."""
        with self.changed:
            self.close()
            self._items.clear()
            lost, self._held, self._in_hand = self._held + self._in_hand, 0, 0
        return lost

    @property
    def _batch(self) -> float:
        """The size of a full batch, which is small so that it adds little to the memory that the backlog may use."""
        return self._policy.capacity / 8 if self._policy.batch_s else 0

    def _holds(self, size: float) -> bool:
        return self._held >= size or len(self._items) >= MOST_ITEMS
