"""What the parts of a run tell each other across threads: that it must stop, what happened, and what was lost."""

import math
import threading
import time
from collections import Counter
from typing import Any

from rtstf.errors import Error
from rtstf.live.blocks import LiveEvent

REPORT_EVERY_S = 5.0  # an output that keeps dropping gives one event this often, not one a block


class Status:
    def __init__(self) -> None:
        self.stop_reason: str | None = None
        self.failure: Error | None = None  # the first of an output
        self.gave_up = False
        self.load = 0.0  # the share of real time that separating takes
        self.output_delay = 0.0  # seconds from microphone to speaker, apart from the engine's latency
        self._stopped_at = math.inf
        self._lock = threading.Lock()
        self._notes: list[tuple[str, dict[str, Any]]] = []
        self._dropped: Counter[str] = Counter()
        self._unreported: Counter[str] = Counter()
        self._reported_at: dict[str, float] = {}

    def stop(self, reason: str) -> None:
        """Ask the run to end. It takes no lock, so a signal handler may call it."""
        if self.stop_reason is None:
            self._stopped_at, self.stop_reason = time.monotonic(), reason

    @property
    def stopping_for(self) -> float:
        """The seconds since a stop was asked for; negative until then."""
        return time.monotonic() - self._stopped_at

    @property
    def dropped(self) -> dict[str, int]:
        """The frames lost so far, by where."""
        with self._lock:
            return dict(self._dropped)

    def note(self, event: str, **fields: Any) -> None:
        with self._lock:
            self._notes.append((event, fields))

    def device_changed(self, where: str, device: str, present: bool, reason: str | None = None) -> None:
        self.note("device_restored" if present else "device_lost", where=where, device=device, reason=reason)

    def fail(self, where: str, cause: BaseException) -> None:
        error = cause if isinstance(cause, Error) else Error(f"the output '{where}' broke ({cause!r}): restart rtstf")
        self.failure = self.failure or error
        self.note("output_failed", where=where, reason=str(error))

    def give_up(self) -> None:
        """End the run with an output's failure, since the audio has nowhere else to go."""
        self.gave_up = True
        self.stop(str(self.failure))

    def gap(self, frames: int, start: float) -> None:
        """Count input that never came, and that silence stands for from `start` seconds on."""
        with self._lock:
            self._dropped["input"] += frames
        self.note("dropout", where="input", frames=frames, time=start)

    def drop(self, where: str, frames: int) -> None:
        """Count what an output could not take."""
        if frames:
            with self._lock:
                self._dropped[where.partition(" ")[0]] += frames  # clients come and go, so they share one total
                self._unreported[where] += frames

    def events(self, seconds: float, *, final: bool = False) -> list[LiveEvent]:
        """Return the events since the last call, at this time of the audio."""
        if not self._notes and not self._unreported:
            return []
        now = time.monotonic()
        with self._lock:
            notes, self._notes = self._notes, []
            self._reported_at = {where: at for where, at in self._reported_at.items() if now < at + REPORT_EVERY_S}
            for where in [where for where in self._unreported if final or where not in self._reported_at]:
                notes.append(("dropout", {"where": where, "frames": self._unreported.pop(where)}))
                self._reported_at[where] = now
        return [LiveEvent(event, fields.pop("time", seconds), **fields) for event, fields in notes]
