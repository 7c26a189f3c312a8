"""Which of ALSA's devices are only a way to a sound server, according to ALSA's own configuration."""

import ctypes
import os
from ctypes import byref, c_char_p, c_void_p
from typing import NamedTuple

from rtstf.audio.devices.choice import Direction
from rtstf.errors import Error

_PASS_THROUGH = ("plug", "asym", "empty")  # plugins that only convert the format, or choose by direction
_DEEPEST = 16  # plugins in a chain, which may also be a circle


class Route(NamedTuple):
    plugin: str  # "pulse" or "pipewire"
    target: str | None  # the server's source or sink that the user named, or None for its default
    server: str | None  # a PulseAudio server other than the usual one


class _Definitions:
    def __init__(self) -> None:
        self._alsa, self._top = ctypes.CDLL("libasound.so.2"), c_void_p()
        self._alsa.snd_config_update_ref(byref(self._top))

    def named(self, table: bytes, name: str) -> c_void_p | None:
        node = c_void_p()
        self._alsa.snd_config_search_definition(self._top, table, os.fsencode(name), byref(node))
        return node or None

    def child(self, parent: c_void_p | None, key: str, table: bytes = b"") -> c_void_p | None:
        """Return what a key holds. With `table`, a name that it holds is looked up there."""
        node = c_void_p()
        if parent:
            self._alsa.snd_config_search(parent, key.encode(), byref(node))
        name = self.text(parent, key) if table else None
        return self.named(table, name) if name else node or None

    def text(self, parent: c_void_p | None, key: str) -> str | None:
        text = c_char_p()
        if node := self.child(parent, key):
            self._alsa.snd_config_get_string(node, byref(text))
        return os.fsdecode(text.value) if text.value else None


def route_to_server(name: str, direction: Direction) -> Route | None:
    """Follow a device's chain of plugins. Return None if it ends anywhere but at PulseAudio or PipeWire."""
    way, variable = ("capture", "PULSE_SOURCE") if direction == "input" else ("playback", "PULSE_SINK")
    definitions, altered_by = _Definitions(), None
    node = definitions.named(b"pcm", name)
    for _ in range(_DEEPEST):
        plugin = definitions.text(node, "type")
        if plugin in ("pulse", "pipewire"):
            break
        if plugin not in _PASS_THROUGH or definitions.child(node, "ttable"):
            altered_by = plugin
        slave = definitions.child(node, way if plugin == "asym" else "slave", b"pcm_slave")
        node = definitions.child(slave, "pcm", b"pcm")
    else:
        return None
    if altered_by:
        raise Error(
            f"'{name}' reaches the sound server through ALSA's {altered_by} plugin, behind which the server could "
            f"swap devices unnoticed: use --{direction} {plugin}, and name the device in {variable}"
        )
    if plugin == "pulse":
        target, server = definitions.text(node, "device"), definitions.text(node, "server")
    else:
        target, server = os.environ.get("PIPEWIRE_NODE") or definitions.text(node, f"{way}_node"), None
    return Route(str(plugin), (None if target == "-1" else target) or os.environ.get(variable) or None, server)
