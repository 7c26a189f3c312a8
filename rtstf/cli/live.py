"""`rtstf live`."""

import logging
import os
import signal
from typing import Annotated

from typer import Option

from rtstf.audio.pipes import require_unix
from rtstf.cli import options
from rtstf.text import one_line, show_log


def live(
    input_: Annotated[
        str | None,
        Option("--input", metavar="NAME", help="A device's index or part of its name, or - for WAV or PCM on stdin."),
    ] = None,
    output: Annotated[
        str | None, Option(metavar="NAME", help="Play source k on a device's channel k, or - for PCM on stdout.")
    ] = None,
    sources: options.Sources = None,
    record: Annotated[str | None, Option(metavar="DIR", help="Record the input and the sources under DIR.")] = None,
    rotate: Annotated[float | None, Option(metavar="S", help="Start new recordings every S seconds.")] = None,
    events: Annotated[
        str | None, Option(metavar="FILE", help="Add the events to FILE as JSON Lines, or - for stdout.")
    ] = None,
    serve: Annotated[
        str | None, Option(metavar="ADDRESS", help="Serve the sources as WAV on PORT, HOST:PORT or a socket's path.")
    ] = None,
    serve_events: Annotated[str | None, Option(metavar="ADDRESS", help="Serve the events in the same way.")] = None,
    virtual_mics: Annotated[
        bool, Option("--virtual-mics", help="Publish each source as a PulseAudio or PipeWire input.")
    ] = False,
    virtual_mic_name: Annotated[
        str | None, Option(metavar="NAME", help="Call those inputs NAME_1, NAME_2, …  rtstf by default.")
    ] = None,
    duration: Annotated[float | None, Option(metavar="S", help="Stop after S seconds of audio.")] = None,
    rate: Annotated[int | None, Option(metavar="HZ", help="The input's rate. Raw PCM needs it.")] = None,
    input_channels: Annotated[int | None, Option(metavar="N", help="The input's channels. Raw PCM needs it.")] = None,
    format_: Annotated[
        str | None,
        Option("--format", metavar="FORMAT", help="Of PCM: u8, s16le (default), s24le, s32le, f32le or f64le."),
    ] = None,
    output_rate: Annotated[int | None, Option(metavar="HZ", help="The rate of --output and --serve.")] = None,
    buffer_ms: Annotated[
        float | None, Option(metavar="MS", help="Delay an output device this much more, against dropouts.")
    ] = None,
    check: Annotated[bool, Option("--check", help="Try the settings against the devices, and exit.")] = False,
    preset: options.Preset = None,
    channels: options.Channels = None,
    max_sources: options.MaxSources = None,
    filter_: options.Filter = None,
    max_reduction: options.MaxReduction = None,
    residual: options.Residual = None,
    profile: options.Profile = None,
    save_profile: options.SaveProfile = None,
    quiet: options.Quiet = False,
) -> None:
    """Separate a device or a pipe as it plays, to speakers, files and other programs."""
    require_unix()
    # Until outputs are open there is nothing to finish, and the compiler may swallow an exception.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: os._exit(0))

    from rtstf.settings import resolve

    settings = resolve(
        preset or (),
        sources=sources,
        channels=channels,
        max_sources=max_sources,
        filter=filter_,
        max_reduction=max_reduction,
        residual=residual,
        profile=profile,
        save_profile=save_profile,
        live={
            "input": input_,
            "input_channels": input_channels,
            "rate": rate,
            "format": format_,
            "output": output,
            "output_rate": output_rate,
            "buffer_ms": buffer_ms,
            "record": record,
            "rotate": rotate,
            "events": events,
            "serve": serve,
            "serve_events": serve_events,
            "virtual_mics": virtual_mics or None,
            "virtual_mic_name": virtual_mic_name,
            "duration": duration,
            "quiet": quiet or None,
        },
    )

    show_log(logging.ERROR if settings.live.quiet else logging.WARNING)

    from rtstf.live import daemon

    if check:
        for line in daemon.check(settings):
            if not settings.live.quiet:
                print(one_line(line))
    else:
        daemon.run(settings)
