"""A private PipeWire server with WirePlumber, its PulseAudio protocol, and its own ALSA plugin as ALSA's default."""

import shutil
from pathlib import Path

from tools.rigs import pulse_server
from tools.rigs.daemon import wait_for

# Debian's pipewire-alsa cannot be installed beside pulseaudio, so .ci/run unpacks it here.
UNPACKED = Path("/opt/pipewire-alsa")

ALSA = """
pcm_type.pipewire.lib "{plugin}"
pcm.!pipewire {{ type pipewire }}
pcm.!default {{ type pipewire }}
"""
# WirePlumber's policies, without the parts that look for hardware or need D-Bus.
POLICIES = """
load_module("metadata")
device_defaults.enable()
stream_defaults.enable()
load_script("suspend-node.lua")
"""


def plugin() -> Path | None:
    found = (root.glob("usr/lib*/**/alsa-lib/libasound_module_pcm_pipewire.so") for root in (UNPACKED, Path("/")))
    return next((path for paths in found for path in paths), None)


def missing() -> str | None:
    """Return what this machine lacks for the rig."""
    if not all(map(shutil.which, ("pipewire", "pipewire-pulse", "wireplumber"))):
        return "needs PipeWire (Debian: pipewire pipewire-pulse wireplumber)"
    return pulse_server.missing() if plugin() else f"needs pipewire-alsa, installed or unpacked in {UNPACKED}"


class PipeWireServer(pulse_server.PulseServer):
    """The same devices as `PulseServer`."""

    def __init__(self, rate: int = 16_000, output_rate: int = 44_100) -> None:
        super().__init__(rate, output_rate)
        self.env |= {
            "PIPEWIRE_REMOTE": "pipewire-0",
            "PIPEWIRE_RUNTIME_DIR": str(self._socket.parent),
            "XDG_STATE_HOME": str(self.folder),
        }
        self.alsa = ALSA.format(plugin=plugin())
        self.configure_alsa("")
        for name, text in {
            "wireplumber/main.lua.d/90-enable-all.lua": POLICIES,
            "wireplumber/bluetooth.lua.d/90-enable-all.lua": "",
            "pipewire/pipewire.conf.d/rig.conf": f"context.properties = {{ default.clock.rate = {rate} }}",
            "pipewire/pipewire-pulse.conf.d/rig.conf": (
                f'pulse.properties = {{ server.address = [ "unix:{self._socket}" ] }}'
            ),
        }.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)

    def start(self) -> None:
        self._socket.unlink(missing_ok=True)
        self._serve(["pipewire"])
        wait_for(lambda: self._run(["pw-cli", "info", "0"]), "the PipeWire server")
        self._serve(["wireplumber"])
        self._serve(["pipewire-pulse"])
        wait_for(lambda: self.pactl("info") and "default" in self._run(["pw-metadata"]), "WirePlumber")
        self.pactl("load-module", "module-null-sink", self._headphones)
        self.plug_room()
        self.prefer("source", "room.monitor")
        self.prefer("sink", "headphones")

    def record_both(self):
        """Start recording the first channels of the room and of the headphones, side by side and on one clock."""
        self.pactl("load-module", "module-null-sink", f"sink_name=meter rate={self.rate} channels=2")
        for sink, side in (("room", "FL"), ("headphones", "FR")):
            link = ["pw-link", f"{sink}:monitor_FL", f"meter:playback_{side}"]
            wait_for(lambda link=link: self._run(link) or link[2] in self._run(["pw-link", "--links"]), "a link")
        return self.record("meter.monitor", 2)
