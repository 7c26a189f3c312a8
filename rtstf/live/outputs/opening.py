"""From the `[live]` table to open outputs, or to the reason why they would not open."""

import logging
import os
import sys
from contextlib import ExitStack, closing
from pathlib import Path

from rtstf.audio.devices.pactl import pactl
from rtstf.audio.files import cannot_write, writing
from rtstf.audio.pcm import named_format
from rtstf.audio.sockets import Address
from rtstf.errors import UsageError
from rtstf.live.loop import LiveLoop, Output
from rtstf.live.outputs.recorder import Recorder
from rtstf.live.outputs.server import Server
from rtstf.live.outputs.speaker import Speaker, open_speaker
from rtstf.live.outputs.streams import EventsFile, StandardOutput
from rtstf.live.outputs.virtual_mics import VirtualMics
from rtstf.settings.live import STANDARD_STREAM
from rtstf.settings.schema import Settings

FEEDBACK_WARNING = "a loudspeaker near the microphones can feed back and howl: use headphones, or keep it low"

log = logging.getLogger("rtstf")


def check_outputs(settings: Settings) -> None:
    """Refuse, before anything is opened, the settings that cannot work."""
    live = settings.live
    named_format(live.format)
    for address in (live.serve, live.serve_events):
        if address is not None:
            Address.parse(str(address))
    if live.rotate and not live.record:
        raise UsageError("--rotate starts new recordings: give --record DIR too")
    if live.output == live.events == STANDARD_STREAM:
        raise UsageError("the audio and the events cannot share standard output: give --events a file")
    if STANDARD_STREAM in (live.output, live.events) and sys.stdout is None:
        raise UsageError("standard output is closed: pipe it into a program or a file")
    if live.output == STANDARD_STREAM and sys.stdout.isatty():
        raise UsageError("--output - writes raw PCM, and this is a terminal: pipe it into a program or a file")
    if live.record:
        _check_writable(live.record, folder=True)
    for file in (live.events, settings.save_profile):
        if file and file != STANDARD_STREAM:
            _check_writable(file, folder=False)
    if live.virtual_mics:
        pactl("info")


def check_speaker(pipeline: LiveLoop) -> str | None:
    """Open the output device without playing, if there is one, and describe it."""
    if pipeline.settings.live.output in (None, STANDARD_STREAM):
        return None
    with closing(open_speaker(pipeline)) as link:
        return f"'{link.device.name}' plays {link.device.channels} channels at {link.device.rate} Hz"


def open_outputs(pipeline: LiveLoop) -> tuple[list[Output], list[Output]]:
    """Return the outputs of audio, the most urgent first, and then those of events."""
    live = pipeline.settings.live
    audio: list[Output] = []
    events: list[Output] = []
    with ExitStack() as on_failure:

        def add(group: list[Output], output: Output) -> None:
            group.append(output)
            on_failure.callback(output.close)

        if live.output not in (None, STANDARD_STREAM):
            add(audio, Speaker(pipeline))
            log.warning(FEEDBACK_WARNING)  # nothing has been played yet
        if live.virtual_mics:
            add(audio, VirtualMics(pipeline))
        if live.record:
            add(audio, recorder := Recorder(pipeline, Path(live.record).expanduser()))
            pipeline.status.note("recording", time=0.0, folder=str(recorder.folder))
        if live.serve is not None:
            add(audio, Server(pipeline, Address.parse(str(live.serve)), "audio"))
        if live.output == STANDARD_STREAM:
            add(audio, StandardOutput(pipeline))
        if live.serve_events is not None:
            add(events, Server(pipeline, Address.parse(str(live.serve_events)), "events"))
        if live.events:
            add(events, EventsFile(pipeline, live.events))
        on_failure.pop_all()
    return audio, events


def _check_writable(name: str, *, folder: bool) -> None:
    path = Path(name).expanduser()
    with writing(path):
        nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
        if nearest.is_dir() != (folder or nearest != path):
            raise cannot_write(path, f"{nearest} is {'a' if nearest.is_dir() else 'not a'} folder")
        if not os.access(nearest, os.W_OK):
            raise cannot_write(path, f"{nearest} is read-only for this user")
