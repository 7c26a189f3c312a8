"""PipeWire without its PulseAudio protocol, which only its ALSA plugin can reach."""

import os
import re
import subprocess
from contextlib import suppress

from rtstf.audio.devices.choice import Direction
from rtstf.audio.devices.pactl import TIMEOUT_S
from rtstf.errors import Error

# What keeps a session manager from linking a stream to anything but its target.
STAY = {"node.dont-reconnect": "true", "node.dont-fallback": "true", "node.dont-move": "true"}


def pin(direction: Direction, name: str | None) -> str:
    """Tie this process's streams to a source or a sink, or else to the present default. Return its name."""
    name = name or _default("source" if direction == "input" else "sink")
    node = name.removesuffix(".monitor")
    properties = STAY | {"stream.capture.sink": str(node != name).lower()}
    os.environ["PIPEWIRE_NODE"] = node
    os.environ["PIPEWIRE_PROPS"] = " ".join(["{", *(f"{key}={value}" for key, value in properties.items()), "}"])
    return name


def _default(kind: str) -> str:
    with suppress(OSError, subprocess.TimeoutExpired):
        told = subprocess.run(["pw-metadata", "0"], capture_output=True, timeout=TIMEOUT_S, check=False).stdout
        if found := re.search(rf"""'default\.audio\.{kind}' value:'{{ ?"name": ?"([^"]+)""", os.fsdecode(told)):
            return found[1]
    raise Error(f"PipeWire does not tell its default {kind}: start pipewire-pulse, or name one in PIPEWIRE_NODE")
