"""From the `[live]` table to open outputs."""

import logging
from contextlib import ExitStack
from pathlib import Path

from rtstf.audio.sockets import Address
from rtstf.live.blocks import Output, StreamInfo
from rtstf.live.outputs.recorder import Recorder
from rtstf.live.outputs.server import Server
from rtstf.live.outputs.speaker import Speaker, open_speaker
from rtstf.live.outputs.streams import EventsFile, StandardOutput
from rtstf.live.outputs.virtual_mics import VirtualMics
from rtstf.live.status import Status
from rtstf.settings.live import STANDARD_STREAM, LiveSettings
from rtstf.settings.schema import Settings

FEEDBACK_WARNING = "a loudspeaker near the microphones can feed back and howl: use headphones, or keep it low"

log = logging.getLogger("rtstf")


def check_speaker(stream: StreamInfo, live: LiveSettings) -> str | None:
    """Open the output device without playing, if there is one, and describe it."""
    if live.output in (None, STANDARD_STREAM):
        return None
    link, delay = open_speaker(stream, live)
    link.close()
    return (
        f"'{link.device.name}' plays {link.device.channels} channels at {link.device.rate} Hz, "
        f"{stream.latency_ms(delay):.0f} ms behind the microphones"
    )


def open_outputs(stream: StreamInfo, settings: Settings, status: Status) -> tuple[list[Output], list[Output]]:
    """Return the outputs of audio, the most urgent first, and then those of events."""
    live = settings.live
    audio: list[Output] = []
    events: list[Output] = []
    with ExitStack() as on_failure:

        def add(group: list[Output], output: Output) -> None:
            group.append(output)
            on_failure.callback(output.close)

        if live.output not in (None, STANDARD_STREAM):
            add(audio, Speaker(stream, live, status))
            log.warning(FEEDBACK_WARNING)  # nothing has been played yet
        if live.virtual_mics:
            add(audio, VirtualMics(stream, live.virtual_mic_name, status))
        if live.record:
            add(audio, recorder := Recorder(stream, Path(live.record).expanduser(), settings, status))
            status.note("recording", time=0.0, folder=str(recorder.folder))
        if live.serve is not None:
            add(audio, Server(stream, Address.parse(str(live.serve)), "audio", live, status))
        if live.output == STANDARD_STREAM:
            add(audio, StandardOutput(stream, live, status))
        if live.serve_events is not None:
            add(events, Server(stream, Address.parse(str(live.serve_events)), "events", live, status))
        if live.events:
            add(events, EventsFile(stream, live.events, status))
        on_failure.pop_all()
    return audio, events
