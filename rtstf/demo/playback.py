"""`rtstf demo --play`."""

from pathlib import Path

import soundfile
import soxr

from rtstf.audio.devices.choice import Device, choose, list_devices, portaudio
from rtstf.errors import Error


def default_speaker() -> Device:
    devices = list_devices()
    try:
        return choose(devices, None, "output")
    except Error as error:
        raise Error("there is no default output device: leave out --play, and open the files in a player") from error


def play(path: Path, speaker: Device) -> None:
    """Play a file's first channel, on both sides where there are two, and wait for its end."""
    audio, rate = soundfile.read(path, dtype="float32", always_2d=True)
    sound = soxr.resample(audio[:, [0] * min(2, speaker.outputs)], rate, speaker.rate)
    library = portaudio()
    try:
        library.play(sound, speaker.rate, device=speaker.index, blocking=True)
    except library.PortAudioError as error:
        raise Error(f"cannot play on '{speaker.name}' ({error}): open the files in a player") from error
