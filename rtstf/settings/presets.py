"""Finding and reading presets, and pointing at a line in one."""

import json
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from importlib.resources import files
from pathlib import Path
from typing import Any

from rtstf.errors import UsageError

Key = tuple[str, ...]  # a key, after the tables that hold it

MAX_REPORT_BYTES = 2**26  # room for the report of a very long recording
MAX_PRESET_BYTES = 2**20
LIVE_OUTPUTS = ("output", "record", "rotate", "events", "serve", "serve_events", "virtual_mics")
MAX_DOTS = 500  # in a line; tomllib takes quadratic time and memory over a dotted key


@dataclass(frozen=True)
class Layer:
    """One preset, or the caller's options."""

    values: Mapping[str, Any]
    name: str = ""
    text: str = ""

    def error(self, key: Key, fault: str) -> UsageError:
        """Return an error that says where `key` was set."""
        line = self._line(key)
        place = f"{self.name}, line {line}" if line else self.name
        return UsageError(f"preset {place}: {fault}" if place else fault)

    def _line(self, key: Key) -> int | None:
        """Return the line that sets `key`, or else the one that opens its table."""
        table: Key = ()
        lines: dict[Key, int] = {}
        for number, line in enumerate(self.text.split("\n"), 1):
            if match := re.match(r"\s*(?:\[+([^\]#,]+)\]|([^=#\[]+)=)", line):
                names = tuple(name.strip(" \t\"'") for name in (match[1] or match[2]).split("."))
                if match[1]:
                    table, names = names, ()
                for end in range(len(table + names)):
                    lines.setdefault((table + names)[: end + 1], number)
        return lines.get(key) or lines.get(key[:-1])


def built_in() -> list[str]:
    """Return the names of the presets that come with rtstf."""
    names = (entry.name for entry in files("rtstf.presets").iterdir())
    return sorted(name.removesuffix(".toml") for name in names if name.endswith(".toml"))


def suggestion(word: str, known: Iterable[str]) -> str | None:
    nearest = get_close_matches(word.lower(), list(known), n=1)
    return nearest[0] if nearest else None


def load(preset: str | os.PathLike[str]) -> Layer:
    """Read a built-in preset by its name, a TOML file, or the settings in a report.json."""
    name = os.fspath(preset)
    if isinstance(preset, str) and preset in built_in():
        text = (files("rtstf.presets") / f"{preset}.toml").read_text("utf-8")
    elif name.lower().endswith(".json"):
        return _replay(name)
    else:
        text = _read(name, MAX_PRESET_BYTES)
    try:
        if any(line.count(".") > MAX_DOTS and not line.lstrip().startswith("#") for line in text.split("\n")):
            raise RecursionError
        return Layer(tomllib.loads(text), name, text)
    except RecursionError as error:
        raise UsageError(f"preset {name} is nested too deeply: a preset holds keys, and tables of keys") from error
    except tomllib.TOMLDecodeError as error:
        fault, _, place = str(error).rpartition(" (at ")
        lines = text.rstrip().split("\n")
        number = min(int(at[1]), len(lines)) if (at := re.match(r"line (\d+)", place)) else len(lines)
        raise UsageError(
            f"preset {name}, line {number}: {lines[number - 1].strip()[:60]!r} is not TOML ({fault}): "
            'write key = 1.5, key = true or key = "text"'
        ) from error
    except ValueError as error:
        raise UsageError(f"preset {name} holds a number that is too long: shorten it") from error


def _replay(name: str) -> Layer:
    """Return a report's settings, less those that would write anywhere but where the new run is told to."""
    text = _read(name, MAX_REPORT_BYTES)
    try:
        values = dict(json.loads(text)["settings"])
        run = dict(values.get("separate", {})) | dict.fromkeys(["output", "overwrite", "list", "scheduler"])
        live = dict(values.get("live", {})) | dict.fromkeys(LIVE_OUTPUTS)
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise UsageError(f"preset {name} is not a report.json of rtstf: write presets in TOML") from error
    return Layer(values | {"save_profile": None, "separate": run, "live": live}, name)


def _read(name: str, most_bytes: int) -> str:
    try:
        with Path(name).open("rb") as file:
            data = file.read(most_bytes + 1)
    except FileNotFoundError as error:
        nearest = suggestion(name, built_in())
        cure = f"did you mean {nearest}?" if nearest else "`rtstf presets` lists them"
        raise UsageError(f"no preset or file is named {name}: {cure}") from error
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise UsageError(f"cannot read the preset {name} ({cause}): give a name or a TOML file") from error
    if len(data) > most_bytes:
        raise UsageError(f"{name} is too large to be a preset: give a name or a TOML file")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(f"preset {name}, line {line}: this is not UTF-8 text: save it as UTF-8") from error
