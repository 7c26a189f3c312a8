"""`rtstf live` as a process: signals, the console and systemd around one live loop."""

import gc
import os
import signal
import sys
from contextlib import closing

from rtstf.live.inputs import open_input
from rtstf.live.loop import LiveLoop
from rtstf.live.outputs.checks import check_outputs
from rtstf.live.outputs.console import Log, Meters
from rtstf.live.outputs.opening import check_speaker, open_outputs
from rtstf.live.outputs.systemd import Systemd
from rtstf.live.status import Status
from rtstf.settings.schema import Settings

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
SWITCH_INTERVAL_S = 0.0005  # how long another thread can keep the loop from the GIL; Python's own is a whole block


def run(settings: Settings) -> None:
    check_outputs(settings)
    status = Status()
    with closing(open_input(settings, status)) as source:
        loop = LiveLoop(source, settings, status)
        for number in STOP_SIGNALS:
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                signal.signal(number, lambda received, _: status.stop(signal.Signals(received).name))
        outputs, observers = open_outputs(loop.stream, settings, status)
        if not settings.live.quiet and sys.stderr is not None:
            observers.append(Meters(loop.stream, status) if sys.stderr.isatty() else Log(status))
        if address := os.environ.get("NOTIFY_SOCKET"):
            observers.append(Systemd(address))
        gc.freeze()  # with numba loaded, a full collection takes a dozen blocks
        sys.setswitchinterval(SWITCH_INTERVAL_S)
        loop.run(outputs, observers)
    if status.failure and (status.gave_up or not status.stop_reason):
        raise status.failure


def check(settings: Settings) -> list[str]:
    """Try the settings against the devices, without recording or playing, and return what would run."""
    check_outputs(settings)
    status = Status()
    with closing(open_input(settings, status)) as source:
        stream = LiveLoop(source, settings, status).stream
        speaker = check_speaker(stream, settings.live)
    microphones = ", ".join(str(index + 1) for index in settings.microphones(source.channels))
    return [
        f"'{source.name}' gives {source.channels} channels at {source.rate} Hz; the microphones are {microphones}",
        *([speaker] if speaker else []),
        f"The settings fit: {stream.columns} outputs, {stream.latency_ms():g} ms behind the input",
    ]
