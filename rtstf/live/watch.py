"""What is wrong with an input that still delivers: it is mono in disguise, or nothing but digital silence."""

from typing import Any

from numpy.typing import NDArray

from rtstf.audio.distinct import DistinctChannels
from rtstf.audio.pcm import as_float
from rtstf.errors import Error
from rtstf.live.blocks import StreamInfo
from rtstf.live.status import Status

MONO_AFTER_S = 3.0  # of sound: two real microphones differ at once, by their noise
MONO_RECORDING_AFTER_S = 60.0  # but a mixed recording may open on one talker in the centre
SILENT_AFTER_S = 10.0  # of zeros, which no working microphone gives
SILENT = "only digital silence arrives: check the mute switch, the mixer, and the permission to use the microphone"


class InputWatch:
    def __init__(self, stream: StreamInfo, microphones: tuple[int, ...], status: Status) -> None:
        self._stream, self._microphones, self._status = stream, list(microphones), status
        self._distinct: DistinctChannels | None = DistinctChannels(len(microphones))
        self._sounding = self._zeros = 0  # frames of sound so far, and of silence since the last sound
        self._silent = False

    def feed(self, audio: NDArray[Any]) -> None:
        """Take what the input really delivered, without the silence that stands for its gaps."""
        stream, microphones = self._stream, audio[:, self._microphones]
        if not microphones.any():
            self._zeros += len(audio)
            if not self._silent and self._zeros >= SILENT_AFTER_S * stream.rate and not stream.can_wait():
                self._silent = True
                self._status.note("input_silent", where="input", device=stream.device, reason=SILENT)
            return
        if self._silent:
            self._status.note("input_restored", where="input", device=stream.device)
        self._zeros, self._silent = 0, False
        if self._distinct:
            self._distinct.feed(as_float(microphones))
            self._sounding += len(audio)
            patience = MONO_RECORDING_AFTER_S if stream.can_wait() else MONO_AFTER_S
            if self._distinct.certain or self._sounding > patience * stream.rate:
                self.refuse_mono()

    def refuse_mono(self) -> None:
        """Decide on what has been heard so far, once."""
        distinct, self._distinct = self._distinct, None
        try:
            if distinct:
                distinct.check()
        except Error as error:
            raise Error(f"{self._stream.device}: {error}") from error
