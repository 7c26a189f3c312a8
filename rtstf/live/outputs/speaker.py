"""The separated voices on an output device."""

import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from rtstf.audio.devices.link import TICK_S, DeviceLink, Request
from rtstf.audio.devices.packets import Packet
from rtstf.errors import Error
from rtstf.live.blocks import LiveBlock
from rtstf.live.loop import LiveLoop

TAIL_S = 0.1  # of silence after the last block, to push it through the device


def open_speaker(pipeline: LiveLoop, changed: Callable[[bool], None] = lambda _: None) -> DeviceLink:
    live = pipeline.settings.live
    request = Request(
        direction="output",
        query=str(live.output),
        rate=live.output_rate,
        source_rate=pipeline.rate,
        source_channels=pipeline.columns,
        source_on_jack=pipeline.source.on_jack,
        slack=pipeline.source.jitter + live.buffer_ms / 1000,
    )
    return DeviceLink(request, changed)


def fold(audio: NDArray[np.float32], channels: int) -> NDArray[np.float32]:
    """Put source k on channel k, and start again at the first channel when they run out."""
    folded = audio[:, :channels].copy()
    for source in range(channels, audio.shape[1]):
        folded[:, source % channels] += audio[:, source]
    return folded


class Speaker:
    def __init__(self, pipeline: LiveLoop) -> None:
        self._status, self._rate = pipeline.status, pipeline.rate
        self._link = open_speaker(pipeline, lambda present: self._status.device_changed("output", self.name, present))
        self.name = self._link.device.name
        self._size, self._stamp = 1, 0.0  # the longest block so far, and the last one's stamp
        self._link.start()
        while not self._link.receive(TICK_S):
            if self._link.lost:
                self._link.close()
                raise Error(f"'{self.name}' opens, but plays nothing: check its sound server and cable")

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
            self._status.drop("output", len(audio))

    def _play_tail(self, audio: NDArray[np.float32]) -> None:
        """Send the engine's last frames as if they had come in real time, or the delay would seem to have grown."""
        if self._stamp and not self._link.lost:
            tail = np.pad(audio, ((0, round(TAIL_S * self._rate)), (0, 0)))
            for start in range(0, len(tail), self._size):
                piece = tail[start : start + self._size]
                self._play(piece, self._stamp + len(piece) / self._rate)

    def _hear_back(self) -> None:
        for report in self._link.receive():
            self._status.output_delay = report.stamp
            self._status.drop("output", report.lost)
