"""What a live run shows on stderr: meters on a terminal, and plain lines anywhere else."""

import io
import math
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np
from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from rtstf.engine.findings import Event
from rtstf.live.blocks import LiveBlock, StreamInfo
from rtstf.live.outputs.backlog import Policy
from rtstf.live.outputs.spool import Spool
from rtstf.live.outputs.streams import write_all
from rtstf.live.status import Status
from rtstf.results.remarks import SHARING, alignment
from rtstf.text import one_line

REDRAW_S = 0.1
BACKLOG = 1000  # blocks; a terminal that is paused misses the rest
FLOOR_DB = -70.0  # the left end of a meter
METER_CELLS = 30
CHATTER = ("speech_started", "speech_ended", "source_moved")  # too many for a log: they are in --events


def log_line(event: Event) -> str:
    fields = event.as_dict()
    name, seconds = fields.pop("event"), fields.pop("time")
    if "dropped" in fields:
        fields["dropped"] = dropped_text(fields["dropped"])
    details = (
        f"{key}={round(value, 1):g}" if isinstance(value, float) else f"{key}={value!r}"
        for key, value in fields.items()
    )
    line = f"{seconds:.2f} s {name} {' '.join(details)}".rstrip()
    if name == "output_shared":
        line += f": {SHARING}"
    elif name == "channel_aligned":
        line += f": {alignment(fields['channel'], fields['lag_ms'])}"
    return one_line(line)


def dropped_text(dropped: dict[str, int]) -> str:
    return ", ".join(f"{frames} at {where}" for where, frames in dropped.items()) or "none"


def worth_logging(blocks: Iterable[LiveBlock]) -> list[Event]:
    return [event for block in blocks for event in block.events if event.event not in CHATTER]


class Log:
    """A line for each event that an operator would want to know of."""

    where = "log"

    def __init__(self, status: Status) -> None:
        policy = Policy(BACKLOG, lambda: False)
        self._spool: Spool[Event] = Spool(self.where, status, policy, self._deliver, expected=(OSError,))

    def write(self, block: LiveBlock) -> None:
        for event in worth_logging([block]):
            self._spool.put(event, 1)

    def close(self) -> None:
        self._spool.close()

    def _deliver(self, events: list[Event]) -> None:
        write_all(sys.stderr.fileno(), "".join(f"{log_line(event)}\n" for event in events).encode())


class Meters:
    """A meter for each source, under the log."""

    where = "log"

    def __init__(self, stream: StreamInfo, status: Status) -> None:
        self._stream, self._status = stream, status
        raw = io.FileIO(sys.stderr.fileno(), "w", closefd=False)  # see write_all
        console = Console(file=io.TextIOWrapper(raw, sys.stderr.encoding, "replace", write_through=True))
        self._live = Live(console=console, auto_refresh=False, redirect_stdout=False, redirect_stderr=False)
        policy = Policy(BACKLOG, lambda: False, batch_s=REDRAW_S)
        self._spool: Spool[LiveBlock] = Spool(self.where, status, policy, self._draw, self._finish, (OSError,))

    def write(self, block: LiveBlock) -> None:
        if (news := len(worth_logging([block]))) or self._spool.stalled_for < REDRAW_S:  # a paused terminal skips
            recent = block.audio[-round(REDRAW_S * block.rate) :].copy()
            start = block.start + block.frames - len(recent)
            self._spool.put(replace(block, audio=recent, input=block.input[:0].copy(), start=start, settled=None), news)

    def close(self) -> None:
        self._spool.close()

    def _finish(self) -> None:
        with suppress(OSError):  # the terminal has gone
            self._live.stop()

    def _draw(self, blocks: list[LiveBlock]) -> None:
        self._live.start()
        for event in worth_logging(blocks):
            self._live.console.print(Text(log_line(event)), soft_wrap=True)
        last = blocks[-1]
        recent = np.concatenate([block.audio for block in blocks])
        powers = np.square(recent, dtype=np.float64).sum(axis=0) / max(1, len(recent))
        rows = [self._meter(source, power, last) for source, power in enumerate(powers, 1)]
        self._live.update(Group(*rows, self._summary(last)), refresh=True)

    def _meter(self, source: int, power: float, block: LiveBlock) -> Text:
        talker = next((talker for talker in block.talkers if talker.source == source), None)
        name = f"source {source}" if source <= self._stream.sources else "residual"
        level = max(FLOOR_DB, 10 * math.log10(power)) if power else FLOOR_DB
        lit = min(METER_CELLS, round(METER_CELLS * (1 - level / FLOOR_DB)))
        bar = ("█" * lit, "green" if talker and talker.speaking else "dim"), ("·" * (METER_CELLS - lit), "dim")
        if talker is None:  # a free column sounds too, until it is known who has begun to speak on it
            return Text.assemble(f"{name}  ", *bar, f"  {level:3.0f} dB" if lit else "  free" * (name != "residual"))
        place = f"channel {talker.channel}" if talker.azimuth is None else f"{round(talker.azimuth) % 360:3}°"
        who = f"talker {talker.talker}" if talker.talker else "not speech"
        return Text.assemble(f"{name}  ", *bar, f"  {level:3.0f} dB  {place}  {who}")

    def _summary(self, block: LiveBlock) -> Text:
        status = self._status
        minutes, seconds = divmod(int(block.time + block.frames / block.rate), 60)
        latency_ms = self._stream.latency_ms(status.output_delay)
        return Text(
            f"{minutes // 60}:{minutes % 60:02}:{seconds:02}  load {status.load:.1%}  latency {latency_ms:.0f} ms  "
            f"dropped frames: {dropped_text(status.dropped)}"
        )
