"""PulseAudio, and PipeWire in its place, through `pactl`."""

import os
import subprocess

from rtstf.errors import Error

TIMEOUT_S = 3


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
