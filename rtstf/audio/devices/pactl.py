"""PulseAudio, and PipeWire in its place, through `pactl`."""

import os
import re
import subprocess
import time
from typing import NamedTuple

from rtstf.audio.devices.choice import Direction
from rtstf.errors import Error

TIMEOUT_S = 3
WATCH_EVERY_S = 0.5  # each look costs a few ms of CPU

_KINDS = {"input": "source", "output": "sink"}
_STREAMS = {"input": "source-outputs", "output": "sink-inputs"}


def pactl(*arguments: str) -> str:
    try:
        done = subprocess.run(
            ["pactl", *arguments],
            env=os.environ | {"LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=TIMEOUT_S,
            check=False,
            process_group=0,  # Ctrl-C must not end it halfway through tidying up
        )
    except FileNotFoundError as error:
        raise Error("pactl is not installed: install pulseaudio-utils, which serves PipeWire too") from error
    except subprocess.TimeoutExpired as error:
        raise Error("the PulseAudio or PipeWire server does not answer: restart it") from error
    if done.returncode:
        cause = done.stderr.strip().partition("\n")[0]
        raise Error(f"pactl {arguments[0]} failed ({cause}): check that PulseAudio or PipeWire runs for this user")
    return done.stdout.strip()


def listing(kind: str) -> list[list[str]]:
    """Return the fields of each of the server's modules, sources or sinks."""
    return [line.split("\t") for line in pactl("list", "short", kind).splitlines()]


class Endpoint(NamedTuple):
    """One of the server's sources or sinks."""

    name: str
    channels: int
    rate: int


def endpoint(direction: Direction) -> Endpoint | None:
    """Return the device behind ALSA's `pulse` and `default`, if a server runs and has it."""
    kind = _KINDS[direction]
    try:
        name = os.environ.get(f"PULSE_{kind.upper()}") or pactl(f"get-default-{kind}")
        shapes = [re.search(r"(\d+)ch (\d+)Hz", row[3]) for row in listing(f"{kind}s") if row[1:2] == [name]]
    except Error:
        return None
    return Endpoint(name, int(shapes[0][1]), int(shapes[0][2])) if shapes and shapes[0] else None


def pin(direction: Direction, name: str) -> None:
    """Make this process's default a given source or sink."""
    os.environ[f"PULSE_{_KINDS[direction].upper()}"] = name


def wait_for_unplugging(direction: Direction) -> bool:
    """Return True once the device of this process's stream has gone, or False if the server has no such stream.

    The server would move the stream to some other microphone or loudspeaker without a word.
    """
    kind, streams = _KINDS[direction], _STREAMS[direction]
    try:
        entries = pactl("list", streams).split("\n\n")
        ours = next((entry for entry in entries if f'application.process.id = "{os.getpid()}"' in entry), "")
        if not (found := re.search(rf"#(\d+).*?{kind.title()}: (\d+)", ours, re.DOTALL)):
            return False
        stream, device = found.groups()
        while True:
            time.sleep(WATCH_EVERY_S)
            now_on = next((row[1] for row in listing(streams) if row[0] == stream), "")
            if now_on != device and device not in (row[0] for row in listing(f"{kind}s")):
                return True
            device = now_on  # its user may have moved it
    except Error:
        return False
