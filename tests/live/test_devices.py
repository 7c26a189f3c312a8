"""Choosing devices, and advising on them."""

import shlex
from pathlib import Path

import pytest

from rtstf import Error
from rtstf.audio.devices.choice import Device, choose, choose_again
from rtstf.live.probe import BOARDS, advise
from rtstf.settings import resolve
from rtstf.settings.presets import built_in


def cards(*names):
    return [Device(index, name, "ALSA", 4, 0, 16_000) for index, name in enumerate(names)]


def test_a_device_is_chosen_by_index_whole_name_or_part():
    devices = cards("Array 2", "array", "Scarlett 1820")
    assert [choose(devices, query, "input").index for query in ("2", "Array", "scarl", "1820")] == [2, 1, 2, 2]
    with pytest.raises(Error, match=r"several input devices \(0 'Array 2', 1 'array'\)"):
        choose(devices, "rra", "input")
    with pytest.raises(Error, match="no output device is 'array'"):
        choose(devices, "array", "output")


def test_a_lost_device_is_found_under_a_new_card_number_but_not_taken_for_its_twin():
    lost, twin = "USB Array (hw:1,0)", "USB Array (hw:2,0)"
    assert choose_again(cards(twin, "USB Array (hw:3,0)"), lost, [twin], "input").index == 1
    with pytest.raises(Error):
        choose_again(cards(twin, "USB Array Pro (hw:1,0)"), lost, [twin], "input")


def test_every_array_preset_can_be_advised():
    assert {board.preset for board in BOARDS} == {name for name in built_in() if resolve(name).positions}
    assert all(max(resolve(board.preset).channels) <= board.channels for board in BOARDS)


def test_advice_is_a_command_whatever_the_name():
    name = "ReSpeaker 4 Mic Array (UAC1.0): it's $HOME"
    command = list(advise(name, 6, [1, 2, 3, 4, 5], name))[-1].removeprefix("Run: ")
    assert shlex.split(command) == ["rtstf", "live", "--input", name, "--preset", "respeaker-usb"]
    assert "check the firmware" in "".join(advise(name, 2, [1, 2], name))


def test_the_example_daemon_has_all_that_its_boards_preset_sets():
    example = str(Path(__file__).parents[2] / "docs/examples/room.toml")
    assert resolve(example) == resolve(["respeaker-usb", example])
    assert resolve(example).positions == resolve("respeaker-usb").positions
