"""`rtstf devices`: list the sound devices, or listen to one and judge its channels."""

from typing import Annotated

from typer import Option

from rtstf.errors import Error, UsageError
from rtstf.text import one_line


def devices(
    test: Annotated[
        str | None,
        Option(metavar="NAME", help="Listen to this input, and say which channels work and which preset fits."),
    ] = None,
    duration: Annotated[float | None, Option(metavar="S", help="How long to listen. 4 seconds by default.")] = None,
    rate: Annotated[int | None, Option(metavar="HZ", help="The rate to listen at.")] = None,
    input_channels: Annotated[int | None, Option(metavar="N", help="The channels to listen to.")] = None,
) -> None:
    """List the sound devices, or test one."""
    if test is not None:
        from rtstf.live.probe import probe

        for line in probe(test, duration, rate, input_channels):
            print(one_line(line), flush=True)
    elif (duration, rate, input_channels) != (None, None, None):
        raise UsageError("--duration, --rate and --input-channels belong to a test: give --test NAME too")
    else:
        _list()


def _list() -> None:
    from rtstf.audio.devices.choice import list_devices

    found = list_devices()
    if not found:
        raise Error("there are no sound devices: plug one in or start a sound server, or use `rtstf live --input -`")
    print("index  inputs  outputs    rate  name")
    for device in found:
        remarks = [device.system.partition(" ")[0], *(f"default {direction}" for direction in device.default_for)]
        inputs, outputs = ("any" if device.is_plugin(way) else device.channels(way) for way in ("input", "output"))
        print(
            one_line(
                f"{device.index:5}  {inputs:>6}  {outputs:>7}  {device.rate:6}  {device.name} ({', '.join(remarks)})"
            )
        )
