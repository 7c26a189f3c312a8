"""Presets and options, merged into one checked `Settings`."""

import os
import re
import reprlib
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, reduce
from typing import Any, Literal, get_args, get_origin

import msgspec

from rtstf.errors import UsageError
from rtstf.settings.channels import parse_channels
from rtstf.settings.presets import Key, Layer, load, suggestion
from rtstf.settings.schema import Settings

Preset = str | os.PathLike[str] | Settings
Presets = Preset | Sequence[Preset]

LONGEST_RANGE = 1000  # past every limit on a list

# msgspec's names for types, in the words of someone who writes TOML.
_TYPE_NAMES = {"int": "a whole number", "float": "a number", "bool": "true or false", "str": "text", "array": "a list"}


def resolve(presets: Presets = (), **options: Any) -> Settings:
    """Merge presets, later ones winning, and then the options that are not None. A table is a dict."""
    values: dict[Key, Any] = {}
    origins: dict[Key, Layer] = {}
    for layer in [*map(_layer, presets if isinstance(presets, list | tuple) else [presets]), Layer(options)]:
        given = dict(_entries(layer, layer.values))
        values |= _positions_kept(values, given) | given
        origins |= dict.fromkeys(given, layer)
    settings = _convert(values, origins)
    if fault := _fault_in_positions(settings):
        raise origins["positions",].error(("positions",), fault)
    return settings


def _layer(preset: object) -> Layer:
    if isinstance(preset, Settings):
        return Layer(msgspec.to_builtins(preset))
    if isinstance(preset, Mapping):
        return Layer(preset)
    if isinstance(preset, str | os.PathLike):
        return load(preset)
    raise UsageError(f"{preset!r} is not a preset: give a name, a path or a list of them")


@cache
def _schema(table: type[msgspec.Struct] = Settings) -> dict[Key, Any]:
    """Return the type of every key, those in tables included."""
    types: dict[Key, Any] = {}
    for field in msgspec.structs.fields(table):
        types[field.name,] = field.type
        if _is_table(field.type):
            types |= {(field.name, *key): kind for key, kind in _schema(field.type).items()}
    return types


def _is_table(kind: object) -> bool:
    return isinstance(kind, type) and issubclass(kind, msgspec.Struct)


def _entries(layer: Layer, table: Mapping[str, Any], within: Key = ()) -> Iterator[tuple[Key, Any]]:
    """Yield each value that is set, as plain data, under its key."""
    for name, value in table.items():
        key = (*within, str(name))
        if key not in _schema():
            raise layer.error(key, f"unknown key {'.'.join(key)}: {_nearest(key)}")
        if value is None:
            continue
        if _is_table(_schema()[key]):
            if not isinstance(value, Mapping):
                raise layer.error(key, f"{name} is a table: put its keys under a line [{name}]")
            yield from _entries(layer, value, key)
            continue
        try:
            value = msgspec.to_builtins(value, enc_hook=plain)
            reprlib.repr(value)  # which refuses a number too long to be shown in a message
            if isinstance(value, str) and "\0" in value:
                raise ValueError("no name can hold a NUL character: take it out")
            yield key, parse_channels(value) if key == ("channels",) else value
        except (TypeError, ValueError, RecursionError) as error:
            raise layer.error(key, f"{'.'.join(key)}: {error}") from error


def plain(value: Any) -> object:
    """Let Python callers pass paths, ranges and numpy's arrays and numbers."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, range):
        return list(value[:LONGEST_RANGE])
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} is not a setting: give a number, text or a list")


def _nearest(key: Key) -> str:
    name = suggestion(key[-1], {known[-1] for known in _schema()})
    if name is None:
        return "known keys are " + ", ".join(known[-1] for known in _schema() if known[:-1] == key[:-1])
    tables = [known[:-1] for known in _schema() if known[-1] == name]
    if key[:-1] in tables:
        return f"did you mean {name}?"
    places = (f"in the table [{'.'.join(table)}]" if table else "above the first table" for table in tables)
    return f"did you mean {name}, {' or '.join(places)}?"


def _positions_kept(earlier: dict[Key, Any], later: dict[Key, Any]) -> dict[Key, Any]:
    """Where a later layer picks some of an array's microphones, return the positions of those."""
    old, new, positions = earlier.get(("channels",), ()), later.get(("channels",)), earlier.get(("positions",))
    if new and set(new) < set(old) and isinstance(positions, list | tuple) and len(positions) == len(old):
        return {("positions",): [positions[old.index(channel)] for channel in new]}
    return {}


def _convert(values: dict[Key, Any], origins: dict[Key, Layer]) -> Settings:
    nested: dict[str, Any] = {}
    for key, value in values.items():
        reduce(lambda table, name: table.setdefault(name, {}), key[:-1], nested)[key[-1]] = value
    try:
        return msgspec.convert(nested, Settings, strict=False)  # lax, so that 48000.0 and "48000" are 48000
    except msgspec.ValidationError as error:
        fault, _, path = str(error).partition(" - at `$.")
        key = tuple(re.split(r"[\[`]", path)[0].split("."))
        if key not in values:  # a table's own check of several keys, whose message is ready
            origin = next((origins[k] for k in reversed(origins) if k[:-1] == key), Layer({}))
            raise origin.error(key, fault) from error
        value = reprlib.repr(values[key])
        raise origins[key].error(key, f"{'.'.join(key)} cannot be {value}: {_expected(key, fault)}") from error


def _expected(key: Key, fault: str) -> str:
    kind = _schema()[key]
    if choices := [c for option in (kind, *get_args(kind)) if get_origin(option) is Literal for c in get_args(option)]:
        return "choose from " + ", ".join(map(str, choices))
    wanted = fault.partition(", got")[0].replace("Expected", "expected")
    return re.sub(r"`(\w+)[^`]*`", lambda match: _TYPE_NAMES.get(match[1], match[1]), wanted)


def _fault_in_positions(settings: Settings) -> str | None:
    positions, channels = settings.positions, settings.channels
    if positions is None:
        return None
    if len({len(position) for position in positions}) != 1:
        return "positions: give every microphone [x, y], or every one [x, y, z]"
    if channels and len(channels) != len(positions):
        return f"{len(positions)} positions do not fit {len(channels)} channels: give one position a microphone"
    return None
