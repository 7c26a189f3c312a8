"""A stream on PulseAudio, or on PipeWire in its place, that the server cannot move to another device.

When a device goes, or another becomes the default, these servers move the streams of ALSA's plugins without a word.
Only libpulse can ask for a stream that ends instead. It lives as long as its process.
"""

import ctypes
import os
import threading
from collections.abc import Callable
from ctypes import POINTER, byref, c_char_p, c_int, c_int64, c_size_t, c_uint8, c_uint32, c_void_p
from typing import Any

from rtstf.audio.devices.choice import Direction
from rtstf.audio.devices.pipewire import STAY
from rtstf.errors import Error

SAMPLE_BYTES = 4

# The constants of pulse/def.h and pulse/sample.h.
_NO_AUTOSPAWN, _CONTEXT_READY, _STREAM_READY, _FLOAT32LE, _UNSET = 1, 4, 2, 5, 0xFFFFFFFF
_START_CORKED, _NO_REMIX, _DONT_MOVE, _ADJUST_LATENCY, _EARLY_REQUESTS = 0x1, 0x20, 0x200, 0x2000, 0x4000


class _SampleSpec(ctypes.Structure):
    _fields_ = (("format", c_int), ("rate", c_uint32), ("channels", c_uint8))


class _ChannelMap(ctypes.Structure):
    _fields_ = (("channels", c_uint8), ("positions", c_int * 32))


class _BufferAttributes(ctypes.Structure):
    _fields_ = tuple((name, c_uint32) for name in ("maxlength", "tlength", "prebuf", "minreq", "fragsize"))


class _DeviceInfo(ctypes.Structure):
    """The fields that pa_source_info and pa_sink_info both begin with."""

    _fields_ = (
        ("name", c_char_p),
        ("index", c_uint32),
        ("text", c_char_p),
        ("spec", _SampleSpec),
        ("map", _ChannelMap),
    )


_InfoCallback = ctypes.CFUNCTYPE(None, c_void_p, POINTER(_DeviceInfo), c_int, c_void_p)


class _Handle(c_void_p):
    """A pointer that ctypes hands back whole, where it would turn a plain one into an int."""


class Endpoint:
    """A source or a sink, or with no `name` the default one. Without a server, it raises `OSError`."""

    def __init__(self, direction: Direction, name: str | None, server: str | None) -> None:
        self.direction, self.library = direction, ctypes.CDLL("libpulse.so.0")
        pulse = self.library
        for maker in ("mainloop_new", "mainloop_get_api", "context_new", "proplist_new", "stream_new_with_proplist"):
            getattr(pulse, f"pa_{maker}").restype = _Handle
        pulse.pa_strerror.restype = pulse.pa_stream_get_device_name.restype = c_char_p
        pulse.pa_stream_get_buffer_attr.restype = POINTER(_BufferAttributes)
        pulse.pa_stream_writable_size.restype = ctypes.c_ssize_t
        self._loop = pulse.pa_mainloop_new()
        self.context = pulse.pa_context_new(pulse.pa_mainloop_get_api(self._loop), b"rtstf")
        pulse.pa_context_connect(self.context, server and os.fsencode(server), _NO_AUTOSPAWN, None)
        while 0 < (state := pulse.pa_context_get_state(self.context)) < _CONTEXT_READY:
            self.wait()
        if state != _CONTEXT_READY:
            raise ConnectionError(self.fault())
        self._look_up("source" if direction == "input" else "sink", name)

    def wait(self) -> None:
        """Wait for the server's next message."""
        self.library.pa_mainloop_iterate(self._loop, 1, None)

    def fault(self) -> str:
        return os.fsdecode(self.library.pa_strerror(self.library.pa_context_errno(self.context)))

    def _look_up(self, kind: str, name: str | None) -> None:
        answers: list[tuple[bytes, int, list[int]] | None] = []

        def note(_: int, pointer: Any, *__: int) -> None:
            info = pointer.contents if pointer else None
            answers.append(info and (info.name, info.spec.rate, info.map.positions[: info.map.channels]))

        self._callback = _InfoCallback(note)
        ask = getattr(self.library, f"pa_context_get_{kind}_info_by_name")
        ask(self.context, os.fsencode(name or f"@DEFAULT_{kind.upper()}@"), self._callback, None)
        while not answers and self.library.pa_context_get_state(self.context) == _CONTEXT_READY:
            self.wait()
        if not answers or answers[0] is None:
            wanted = f"{kind} '{name}'" if name else f"default {kind}"
            raise Error(f"the sound server has no {wanted}: plug it in, or see `pactl list short {kind}s`")
        found, self.rate, self.positions = answers[0]
        self.name = os.fsdecode(found)


class PulseStream:
    """The first `channels` of an endpoint, in its own order. `callback` gets or fills blocks of float32.

    `period` is how many seconds of audio the server moves at a time, and `latency` how many it holds before playing.
    """

    def __init__(self, endpoint: Endpoint, channels: int, rate: int, block: int, buffer_s: float) -> None:
        self._endpoint, self._pulse, self._block = endpoint, endpoint.library, block
        pulse, self._size = self._pulse, block * channels * SAMPLE_BYTES
        properties = pulse.pa_proplist_new()
        for key, value in STAY.items():
            pulse.pa_proplist_sets(properties, key.encode(), value.encode())
        spec, layout = _SampleSpec(_FLOAT32LE, rate, channels), _ChannelMap(channels)
        flags, name = _START_CORKED | _DONT_MOVE, os.fsencode(endpoint.name)
        if channels > 1 or endpoint.direction == "input":  # a lone source is left mono, and so plays on every side
            layout.positions[:channels], flags = endpoint.positions[:channels], flags | _NO_REMIX
        stream = self._stream = pulse.pa_stream_new_with_proplist(
            endpoint.context, b"separation", byref(spec), byref(layout), properties
        )
        held = self._size * round(buffer_s * rate / block)
        buffers = byref(_BufferAttributes(_UNSET, held, _UNSET, self._size, self._size))
        if stream and endpoint.direction == "input":
            pulse.pa_stream_connect_record(stream, name, buffers, flags | _ADJUST_LATENCY)
        elif stream:
            pulse.pa_stream_connect_playback(stream, name, buffers, flags | _EARLY_REQUESTS, None, None)
        while stream and 0 < pulse.pa_stream_get_state(stream) < _STREAM_READY:
            endpoint.wait()
        if not stream or not self._is_ready() or pulse.pa_stream_get_device_name(stream) != name:
            raise Error(f"cannot open '{endpoint.name}' ({endpoint.fault()}): check it in the sound server's mixer")
        granted, per_second = pulse.pa_stream_get_buffer_attr(stream).contents, rate * channels * SAMPLE_BYTES
        self.period = (granted.fragsize if endpoint.direction == "input" else granted.minreq) / per_second
        self.latency = 0 if endpoint.direction == "input" else granted.tlength / per_second

    def start(self, callback: Callable[[Any, int], None], finished: Callable[[], None]) -> None:
        """Run on a thread, until the device or the server has gone."""

        def run() -> None:
            pending = bytearray()
            try:
                self._pulse.pa_stream_cork(self._stream, 0, None, None)
                while self._is_ready():
                    if self._endpoint.direction == "input":
                        self._read(pending, callback)
                    else:
                        self._write(callback)
                    self._endpoint.wait()
            finally:
                finished()

        threading.Thread(target=run, daemon=True).start()

    def _is_ready(self) -> bool:
        return bool(self._pulse.pa_stream_get_state(self._stream) == _STREAM_READY)

    def _read(self, pending: bytearray, callback: Callable[[Any, int], None]) -> None:
        data, size = c_void_p(), c_size_t()
        while self._pulse.pa_stream_peek(self._stream, byref(data), byref(size)) == 0 and size.value:
            pending += ctypes.string_at(data, size.value) if data else bytes(size.value)  # no data means a hole
            self._pulse.pa_stream_drop(self._stream)
        while len(pending) >= self._size:
            callback(pending[: self._size], self._block)
            del pending[: self._size]

    def _write(self, callback: Callable[[Any, int], None]) -> None:
        while self._pulse.pa_stream_writable_size(self._stream) > 0:
            callback(samples := bytearray(self._size), self._block)
            self._pulse.pa_stream_write(self._stream, bytes(samples), c_size_t(self._size), None, c_int64(0), 0)
