"""The sound devices that PortAudio sees, and the choice of one by index or name."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from rtstf.errors import Error

Direction = Literal["input", "output"]

_CARD_NUMBER = re.compile(r"\(hw:\d+,")  # ALSA numbers a card anew each time that it is plugged in
_PLUGIN_CHANNELS = 32  # ALSA's software devices claim this many or more, and convert to whatever is asked


@dataclass(frozen=True)
class Device:
    index: int
    name: str
    system: str  # PortAudio's host API
    inputs: int
    outputs: int
    rate: int
    default_for: tuple[Direction, ...] = ()

    def channels(self, direction: Direction) -> int:
        return self.inputs if direction == "input" else self.outputs

    def is_plugin(self, direction: Direction) -> bool:
        """Whether its channel count and rate are only claims, with the real device behind them."""
        return self.system == "ALSA" and "(hw:" not in self.name and self.channels(direction) >= _PLUGIN_CHANNELS


def portaudio() -> Any:
    """Return the sounddevice module. Importing it fixes the list of devices for the life of the process."""
    try:
        import sounddevice
    except OSError as error:
        raise Error("PortAudio is not installed: install libportaudio2 (Debian, Ubuntu) or portaudio") from error
    return sounddevice


def list_devices() -> list[Device]:
    library = portaudio()
    systems = library.query_hostapis()
    directions: tuple[Direction, ...] = ("input", "output")
    return [
        Device(
            found["index"],
            found["name"],
            systems[found["hostapi"]]["name"],
            found["max_input_channels"],
            found["max_output_channels"],
            round(found["default_samplerate"]),
            tuple(d for d in directions if library.default.device[d] == found["index"]),
        )
        for found in library.query_devices()
    ]


def choose(devices: Sequence[Device], query: str | None, direction: Direction) -> Device:
    """Return the device with this index, this name or this in its name; with no query, the default one."""
    usable = [device for device in devices if device.channels(direction)]
    if query is None:
        matches = [device for device in usable if direction in device.default_for]
    elif query.isdecimal() and int(query) < len(devices):
        matches = [device for device in usable if device.index == int(query)]
    else:
        exact = [device for device in usable if device.name.casefold() == query.casefold()]
        matches = exact[:1] or [device for device in usable if query.casefold() in device.name.casefold()]
    if len(matches) > 1:
        names = ", ".join(f"{device.index} '{device.name}'" for device in matches)
        raise Error(f"'{query}' matches several {direction} devices ({names}): give an index or more of the name")
    if not matches:
        missing = f"there is no default {direction} device" if query is None else f"no {direction} device is '{query}'"
        raise Error(f"{missing}: check that it is plugged in and free, and pick one from `rtstf devices`")
    return matches[0]


def choose_again(devices: Sequence[Device], name: str, others: Collection[str], direction: Direction) -> Device:
    """Return the device that was called `name`, under any card number, but never one of the `others` beside it then."""
    for device in devices:
        same = _CARD_NUMBER.sub("", device.name) == _CARD_NUMBER.sub("", name)
        if same and device.channels(direction) and device.name not in others:
            return device
    raise Error(f"'{name}' is not back yet")
