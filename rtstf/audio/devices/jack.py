"""What PortAudio does not tell of a JACK device: how many frames an xrun cost, and that its ports have gone."""

import ctypes
import ctypes.util
import itertools

from rtstf.errors import Error

_NO_START_SERVER = 1


class JackWitness:
    """A second, inactive client that reads the server's shared memory."""

    def __init__(self, device: str) -> None:
        jack = self._jack = ctypes.CDLL(ctypes.util.find_library("jack"))
        jack.jack_client_open.restype = jack.jack_port_by_name.restype = ctypes.c_void_p
        jack.jack_get_ports.restype = ctypes.POINTER(ctypes.c_char_p)
        self._client = ctypes.c_void_p(jack.jack_client_open(b"rtstf-witness", _NO_START_SERVER, None))
        if not self._client:
            raise Error("the JACK server refused a client: check that it runs")
        names = jack.jack_get_ports(self._client, None, None, ctypes.c_ulong(0))
        ports = itertools.takewhile(bool, names) if names else ()
        self._port = next((port for port in ports if port.startswith(f"{device}:".encode())), b"")
        jack.jack_free(names)
        self.block: int = jack.jack_get_buffer_size(self._client)
        self._due: int | None = None

    def present(self) -> bool:
        return bool(self._jack.jack_port_by_name(self._client, self._port))

    def missed(self, frames: int, overflowed: bool) -> int:
        """Call it in each callback. Return the frames that the server ran since the last one without us."""
        now: int = self._jack.jack_last_frame_time(self._client)
        due = now if self._due is None else self._due
        late = max(0, ctypes.c_int32(now - due).value)  # the count wraps at 32 bits
        self._due = due + late + frames
        return late

    def close(self) -> None:
        self._jack.jack_client_close(self._client)
