"""Listening sockets that are private to their user unless a host is named."""

import os
import socket
import sys
from dataclasses import dataclass
from pathlib import Path

from rtstf.errors import Error, UsageError

LOOPBACK = "127.0.0.1"
MAX_PORT = 65535
_CONNECTIONS = Path("/proc/net/tcp"), Path("/proc/net/tcp6")


@dataclass(frozen=True)
class Address:
    """A Unix socket's path, or else a TCP port. With no host, the port is on loopback and for this user alone."""

    path: Path | None = None
    host: str | None = None
    port: int = 0

    @classmethod
    def parse(cls, text: str) -> "Address":
        if text.startswith("unix:") or ("/" in text and "://" not in text):
            return cls(path=Path(text.removeprefix("unix:")).expanduser())
        host, _, port = text.removeprefix("tcp://").rpartition(":")
        if not port.isdecimal() or int(port) > MAX_PORT:
            raise UsageError(f"'{text}' is no address: give PORT, HOST:PORT, or a socket's path such as ./rtstf.sock")
        if not host and not _CONNECTIONS[0].exists():
            raise UsageError(f"this system cannot keep port {port} private: give a socket's path, or {LOOPBACK}:{port}")
        return cls(host=host.strip("[]") or None, port=int(port))

    def __str__(self) -> str:
        return str(self.path or f"{self.host or LOOPBACK}:{self.port}")


class ListeningSocket:
    def __init__(self, address: Address) -> None:
        try:
            if address.path:
                self.socket = _listen_on_path(address.path)
            else:
                host = address.host or LOOPBACK
                family = socket.AF_INET6 if ":" in host else socket.AF_INET
                self.socket = socket.create_server((host, address.port), family=family)
                address = Address(host=address.host, port=self.socket.getsockname()[1])
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
            raise Error(f"cannot listen on {address} ({cause}): choose another address") from error
        self.address = address

    def admits(self, connection: socket.socket) -> bool:
        """Whether the client may listen. Loopback alone would let in every user of the machine."""
        return bool(self.address.path or self.address.host) or _owner(connection) in (0, os.geteuid())

    def close(self) -> None:
        self.socket.close()
        if self.address.path and self.address.path.is_socket():  # not what has taken its place
            self.address.path.unlink(missing_ok=True)


def _listen_on_path(path: Path) -> socket.socket:
    if path.is_socket():
        with socket.socket(socket.AF_UNIX) as probe:
            try:
                probe.connect(str(path))
            except ConnectionRefusedError:  # left by a run that was killed
                path.unlink()
    listener = socket.socket(socket.AF_UNIX)
    try:
        listener.bind(str(path))
        path.chmod(0o600)  # nobody can connect before `listen`
        listener.listen()
    except OSError:
        listener.close()
        raise
    return listener


def _owner(connection: socket.socket) -> int | None:
    """Return the user at the other end of a loopback connection, from Linux's tables of sockets."""
    theirs, ours = (
        f"{int.from_bytes(socket.inet_aton(host), sys.byteorder):08X}:{port:04X}"
        for host, port in (connection.getpeername(), connection.getsockname())
    )
    for table in filter(Path.exists, _CONNECTIONS):  # a dual-stack client is in the second, with a prefix
        for line in table.read_text().splitlines()[1:]:
            _, local, remote, _, _, _, _, user, _, inode, *_ = line.split()
            if local.endswith(theirs) and remote.endswith(ours) and inode != "0":
                return int(user)
    return None
