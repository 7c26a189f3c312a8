"""The messages between the daemon and a device's process."""

import socket
import struct
from typing import NamedTuple

_HEADER = struct.Struct("=dqI")
_READ_BYTES = 1 << 18


class Packet(NamedTuple):
    payload: bytes = b""
    stamp: float = 0  # on the monotonic clock, which processes share: when the payload's last frame was captured
    lost: int = 0  # frames that went missing since the packet before

    def encode(self) -> bytes:
        return _HEADER.pack(self.stamp, self.lost, len(self.payload)) + self.payload


class Inbox:
    """Takes whole packets from a socket, and never waits."""

    def __init__(self, connection: socket.socket) -> None:
        self.ended = False
        self._connection = connection
        self._bytes = bytearray()

    def take(self) -> list[Packet]:
        try:
            received = self._connection.recv(_READ_BYTES, socket.MSG_DONTWAIT)
        except BlockingIOError:
            return []
        except ConnectionError:
            received = b""
        self.ended = not received
        self._bytes += received
        packets = []
        while len(self._bytes) >= _HEADER.size:
            stamp, lost, size = _HEADER.unpack_from(self._bytes)
            end = _HEADER.size + size
            if len(self._bytes) < end:
                break
            packets.append(Packet(bytes(self._bytes[_HEADER.size : end]), stamp, lost))
            del self._bytes[:end]
        return packets
