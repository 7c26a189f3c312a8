"""Presets as people type them."""

import inspect
import sys
from pathlib import Path
from subprocess import run

import numpy as np
import pytest

from rtstf import Error, UsageError
from rtstf.cli.separate import separate
from rtstf.settings import resolve
from rtstf.settings.presets import built_in
from tests.conftest import run_rtstf

CLEAN = 'sources = 2\nchannels = "2-5"\n\n[engine]\nmemory_s = 4\n'


@pytest.fixture
def preset(tmp_path):
    def written(text):
        (path := tmp_path / "mine.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return written


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        CLEAN.replace("= 2", "= 2.0"),
        CLEAN.replace("= 2", '= "2"'),
        CLEAN.replace('"2-5"', "[2, 3.0, 4, 5]"),
        CLEAN.replace('"2-5"', '"2, 3 – 5"'),
    ],
    ids=["crlf", "bom", "float", "quoted", "list", "spaces"],
)
def test_other_spellings_give_the_same_settings(preset, text):
    assert resolve(preset(text)) == resolve(sources=2, channels=(2, 3, 4, 5), engine={"memory_s": 4})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nmax-sources = 3", "line 2: unknown key max-sources: did you mean max_sources"),
        ("sources = 2\n[engine]\nmemory = 8", "line 3: .*did you mean memory_s"),
        ("memory_s = 8", r"line 1: .*in the table \[engine\]"),
        ("[engine]\nsources = 2", "line 2: .*above the first table"),
        ("# a note\nsources = 17", "line 2: sources cannot be 17: .*16"),
        ("sources = 2.5", "line 1: .*whole number"),
        ("\r\n\r\nfilter = 'lin'", "line 3: .*choose from mask, linear"),
        ("sources = 2\nfilter = mask\n", "line 2: 'filter = mask' is not TOML"),
        ("engine = 3", "line 1: engine is a table"),
        ("channels = [0, 1]", "line 1: .*count from 1"),
        ("channels = '1-4'\npositions = [\n[0, 0],\n[1, 0]]", "line 2: 2 positions do not fit 4 channels"),
        ("positions = [[0, 0], [nan, 0]]", "line 1: positions cannot be"),
        ("\n# café".encode("cp1252"), "line 2: .*UTF-8"),
    ],
)
def test_a_fault_is_named_by_its_line(preset, text, message):
    with pytest.raises(UsageError, match=f"mine.toml, {message}"):
        resolve(["default", preset(text)])


@pytest.mark.parametrize("channels", ["", "a", "5-2", "1,1", "3", "1-999999", "-1,2", "1.5,2"])
def test_a_bad_list_of_channels_is_refused(channels):
    with pytest.raises(UsageError, match="channels: "):
        resolve(channels=channels)


def test_later_presets_win_key_by_key_and_options_win_last(preset):
    settings = resolve(["low-latency", preset(CLEAN)], sources=3, filter=None)
    assert (settings.sources, settings.engine.memory_s) == (3, 4)
    assert settings.engine.latency_ms == resolve("low-latency").engine.latency_ms != resolve().engine.latency_ms


def test_python_may_pass_numpy_values_ranges_and_paths():
    given = resolve(
        sources=np.int64(2), channels=range(1, 3), positions=np.eye(2), max_reduction=np.float64(6), profile=Path("p")
    )
    assert given == resolve(sources=2, channels="1-2", positions=[[1, 0], [0, 1]], max_reduction=6, profile="p")


def test_some_of_a_boards_channels_keep_their_positions():
    assert resolve("respeaker-usb", channels="5,3").positions == ((0, 32), (0, -32))


def test_channels_and_positions_must_fit_the_input():
    assert resolve("respeaker-usb").microphones(6) == (1, 2, 3, 4)
    with pytest.raises(Error, match="channel 5 is asked for, and the input has 4"):
        resolve("respeaker-usb").microphones(4)
    with pytest.raises(Error, match="places 2 microphones, and the input has 3"):
        resolve(positions=[[0, 0], [1, 0]]).microphones(3)


def test_only_the_straight_arrays_are_lines():
    assert [name for name in built_in() if resolve(name).in_a_line] == ["kinect-360", "ps3-eye"]


@pytest.mark.parametrize(
    ("name", "first", "radius", "start", "step"),
    [("respeaker-6mic", 0, 46.3, 120, 60), ("uma-8", 1, 43, 90, -60), ("respeaker-4mic", 0, 40.5, 180, -90)],
)
def test_round_boards_are_the_circles_that_their_makers_describe(name, first, radius, start, step):
    points = np.array(resolve(name).positions)[first:] @ [1, 1j]
    np.testing.assert_allclose(
        points, radius * np.exp(1j * np.radians(start + step * np.arange(len(points)))), atol=0.01
    )


def test_every_option_of_separate_can_stand_in_a_preset():
    settings = resolve()
    options = {name.rstrip("_") for name in inspect.signature(separate).parameters} - {"inputs", "preset"}
    assert options <= {*settings.__struct_fields__, *settings.separate.__struct_fields__}


def test_the_command_lists_presets_and_shows_them_as_a_preset(preset):
    listing = run_rtstf("presets").stdout
    assert all(f"  {name} " in listing and resolve(name).description in listing for name in built_in())
    assert resolve(preset(run_rtstf("presets", "uma-8", "light").stdout)) == resolve(["uma-8", "light"])
    assert "did you mean light?" in run_rtstf("presets", "ligth", code=2).stderr


@pytest.mark.parametrize("arguments", [["--help"], ["presets"], ["separate", "--help"]])
def test_quick_commands_import_nothing_heavy(arguments):
    script = "import atexit, sys, rtstf.cli; atexit.register(lambda: print(*sys.modules)); rtstf.cli.main()"
    modules = run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True).stdout.split()
    assert "typer" in modules
    assert not {"numpy", "numba", "scipy", "rich"} & set(modules)
