"""Readiness and watchdog notification, as sd_notify(3) describes it."""

import os
import socket
import time
from contextlib import suppress

from rtstf.live.blocks import LiveBlock
from rtstf.live.outputs.console import log_line

LONGEST_PING_S = 1.0
STATUS_EVENTS = (
    "started",
    "device_lost",
    "device_restored",
    "input_silent",
    "input_restored",
    "output_failed",
    "output_restored",
)


class Systemd:
    """Feeds the watchdog from the live loop itself, which goes on while a device is lost but not if it hangs."""

    where = "systemd"

    def __init__(self, address: str) -> None:
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        timeout = os.environ.get("WATCHDOG_USEC", "")
        self._every = min(LONGEST_PING_S, int(timeout) / 3e6) if timeout.isdecimal() else None
        self._pinged = 0.0

    def write(self, block: LiveBlock) -> None:
        for event in block.events:
            if event.event in STATUS_EVENTS:
                self._send(("READY=1\n" if event.event == "started" else "") + f"STATUS={log_line(event)}")
        if block.last:
            self._send("STOPPING=1")
        if self._every is not None and time.monotonic() > self._pinged + self._every:
            self._pinged = time.monotonic()
            self._send("WATCHDOG=1")

    def close(self) -> None:
        self._socket.close()

    def _send(self, message: str) -> None:
        with suppress(OSError):
            self._socket.sendto(message.encode(), self._address)
