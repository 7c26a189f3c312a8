"""`--serve` and `--serve-events`: the audio and the events, to any number of clients that may come, stall and go."""

import select
import socket
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal

from rtstf.audio.pcm import Encoder, Layout
from rtstf.audio.sockets import Address, ListeningSocket
from rtstf.engine.findings import Event
from rtstf.live.blocks import LiveBlock, StreamInfo
from rtstf.live.outputs.backlog import Policy
from rtstf.live.outputs.spool import Spool
from rtstf.live.outputs.streams import BACKLOG_EVENTS, PcmStream, json_lines, output_layout
from rtstf.live.status import Status
from rtstf.settings.live import LiveSettings

Kind = Literal["audio", "events"]

MAX_CLIENTS = 32  # each costs a thread and a backlog
BACKLOG_S = 5.0  # of audio for each client, after which its oldest is dropped
PATIENCE_S = 3.0  # a client that takes nothing for this long no longer holds up a recording that is piped in
EVICT_AFTER_S = 60.0  # and after this long it is disconnected
SEND_BUFFER_BYTES = 1 << 16  # the kernel's default grows to minutes of stale audio
ACCEPT_POLL_S = 0.1


class _Client:
    def __init__(
        self, name: str, connection: socket.socket, stream: StreamInfo, layout: Layout | None, status: Status
    ) -> None:
        """With no `layout`, it gets the events."""
        self.name, self._connection = name, connection
        policy = Policy(round(BACKLOG_S * stream.rate) if layout else BACKLOG_EVENTS, stream.can_wait, PATIENCE_S)
        self.spool: Spool[Any]
        if layout:
            pcm = PcmStream(name, status, policy, Encoder(stream.rate, layout), connection.sendall, layout.wav_header())
            self.spool, self.write = pcm.spool, pcm.write
        else:
            self.spool = Spool(name, status, policy, self._send_events, expected=(OSError,))
            self.write = self._queue_events

    def close(self, *, wait: bool) -> None:
        self.spool.close(wait=wait)
        with suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)  # wakes a thread that is stuck in sending
        self._connection.close()

    def _queue_events(self, block: LiveBlock) -> None:
        if block.events:
            self.spool.put(block.events, len(block.events))

    def _send_events(self, batches: list[tuple[Event, ...]]) -> None:
        self._connection.sendall(json_lines(event for events in batches for event in events))


class Server:
    def __init__(self, stream: StreamInfo, address: Address, kind: Kind, live: LiveSettings, status: Status) -> None:
        self.where: str = f"{kind}-server"
        self._stream, self._status, self._kind = stream, status, kind
        self._layout = output_layout(stream, live) if kind == "audio" else None
        self._listener = ListeningSocket(address)
        self._clients: list[_Client] = []
        self._arrivals: deque[socket.socket] = deque()
        self._served = 0
        self._started: Event | None = None
        self._closed = False
        self._status.note("listening", time=0.0, where=kind, address=str(self._listener.address))
        threading.Thread(target=self._accept, name=f"serve {kind}", daemon=True).start()

    def write(self, block: LiveBlock) -> None:
        while self._arrivals:
            self._welcome(self._arrivals.popleft(), block)
        for client in list(self._clients):
            if client.spool.error or client.spool.stalled_for > EVICT_AFTER_S:
                self._clients.remove(client)
                client.close(wait=False)
                self._status.note("client_left", where=client.name, reason=None if client.spool.error else "stalled")
            else:
                client.write(block)
        self._started = self._started or next((event for event in block.events if event.event == "started"), None)

    def close(self) -> None:
        self._closed = True
        self._listener.close()
        for connection in list(self._arrivals):
            connection.close()
        for client in self._clients:
            client.close(wait=True)

    def _welcome(self, connection: socket.socket, block: LiveBlock) -> None:
        self._served += 1
        client = _Client(f"{self._kind}-client {self._served}", connection, self._stream, self._layout, self._status)
        self._clients.append(client)
        self._status.note("client_connected", where=client.name, time=block.time)
        if self._kind == "events" and self._started:  # it has missed how the run began
            news = {event.source for event in block.events if event.event == "source_found"}
            seated = (t for t in block.talkers if t.source and t.source not in news)
            found = [Event("source_found", block.time, t.source, t.azimuth, talker=t.talker) for t in seated]
            client.write(replace(block, events=(self._started, *found)))

    def _accept(self) -> None:
        listening = self._listener.socket
        while not self._closed:
            try:
                if select.select([listening], [], [], ACCEPT_POLL_S)[0]:
                    self._screen(listening.accept()[0])
            except (OSError, ValueError):  # closed meanwhile, out of descriptors, or a client that gave up
                time.sleep(ACCEPT_POLL_S)

    def _screen(self, connection: socket.socket) -> None:
        full = len(self._clients) + len(self._arrivals) >= MAX_CLIENTS
        if full or not self._listener.admits(connection):
            reason = f"{MAX_CLIENTS} clients are connected" if full else "it belongs to another user"
            self._status.note("client_refused", where=self._kind, reason=reason)
            connection.close()
            return
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SEND_BUFFER_BYTES)
        if connection.family != socket.AF_UNIX:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._arrivals.append(connection)
