"""The separated voices on an output device."""

import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from rtstf.audio.devices.link import TICK_S, DeviceLink, Request
from rtstf.audio.devices.packets import Packet
from rtstf.audio.devices.playout import hold
from rtstf.errors import Error
from rtstf.live.blocks import LiveBlock, StreamInfo
from rtstf.live.status import Status
from rtstf.settings.live import LiveSettings

TAIL_S = 0.1  # of silence after the last block, to push it through the device
MARGIN_S = 0.03  # for a block that is late because the machine is busy; JACK keeps time by itself
MONITORING_S, MONITORING_MARGIN_S = 0.02, 0.003  # an engine this quick is for hearing oneself, where delay matters more


def open_speaker(
    stream: StreamInfo, live: LiveSettings, changed: Callable[[bool, str | None], None] = lambda *_: None
) -> tuple[DeviceLink, float]:
    """Return the device, and the seconds from microphone to speaker, apart from the engine's latency."""
    timing, latency = stream.timing, stream.latency / stream.rate
    margin = 0 if timing.on_jack else MONITORING_MARGIN_S if latency <= MONITORING_S else MARGIN_S
    request = Request(
        direction="output",
        query=str(live.output),
        rate=live.output_rate,
        engine_latency=latency,
        source_rate=stream.rate,
        source_channels=stream.columns,
        source_on_jack=timing.on_jack,
        slack=timing.jitter + margin + live.buffer_ms / 1000,
    )
    link = DeviceLink(request, changed)
    device, locked = link.device, timing.on_jack and link.device.on_jack
    waiting = hold(max(timing.block_s, device.block_s), locked=locked) + request.slack + device.jitter
    return link, waiting if locked else timing.block_s + waiting + device.block_s + device.latency


def fold(audio: NDArray[np.float32], channels: int) -> NDArray[np.float32]:
    """Put source k on channel k, and start again at the first channel when they run out."""
    folded = audio[:, :channels].copy()
    for source in range(channels, audio.shape[1]):
        folded[:, source % channels] += audio[:, source]
    return folded


class Speaker:
    where = "output"

    def __init__(self, stream: StreamInfo, live: LiveSettings, status: Status) -> None:
        self._status, self._rate = status, stream.rate
        self._link, status.output_delay = open_speaker(
            stream, live, lambda present, fault: status.device_changed(self.where, self.name, present, fault)
        )
        self.name = self._link.device.name
        self._size, self._stamp = 1, 0.0  # the longest block so far, and the last one's stamp
        self._link.start()
        while not self._link.receive(TICK_S):
            if self._link.lost:
                self._link.close()
                cause = self._link.fault or "check its sound server and cable"
                raise Error(f"'{self.name}' opens, but plays nothing: {cause}")

    def write(self, block: LiveBlock) -> None:
        if block.last:
            self._play_tail(block.audio)
        elif block.frames:
            self._size = max(self._size, block.frames)
            self._play(block.audio, block.captured)
        self._hear_back()

    def close(self) -> None:
        if self._stamp and not self._status.stop_reason:
            time.sleep(max(0, self._stamp + self._status.output_delay - time.monotonic()))
        self._hear_back()
        self._link.close()

    def _play(self, audio: NDArray[np.float32], stamp: float) -> None:
        self._stamp = stamp
        if not self._link.send(Packet(fold(audio, self._link.device.channels).tobytes(), stamp)):
            self._status.drop(self.where, len(audio))

    def _play_tail(self, audio: NDArray[np.float32]) -> None:
        """Send the engine's last frames as if they had come in real time, or the delay would seem to have grown."""
        if self._stamp and not self._link.lost:
            tail = np.pad(audio, ((0, round(TAIL_S * self._rate)), (0, 0)))
            for start in range(0, len(tail), self._size):
                piece = tail[start : start + self._size]
                self._play(piece, self._stamp + len(piece) / self._rate)

    def _hear_back(self) -> None:
        for report in self._link.receive():
            self._status.drop(self.where, report.lost)
