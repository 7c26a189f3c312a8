"""Presets and options, merged into one checked `Settings`."""

import os
import tomllib
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import msgspec

from rtstf.errors import UsageError
from rtstf.settings.schema import Settings

Preset = str | os.PathLike[str] | Settings
Presets = Preset | Sequence[Preset]


def resolve(presets: Presets = (), **options: Any) -> Settings:
    """Merge presets, later ones winning, and then the options that are not None. A table is a dict."""
    merged: dict[str, Any] = {}
    for layer in [*(presets if isinstance(presets, list | tuple) else [presets]), options]:
        if isinstance(layer, Settings):
            layer = msgspec.to_builtins(layer)
        elif not isinstance(layer, dict):
            built_in = files("rtstf.presets") / f"{layer}.toml"
            layer = tomllib.loads((built_in if built_in.is_file() else Path(layer)).read_text())
        for key, value in layer.items():
            if isinstance(value, dict):
                merged[key] = merged.get(key, {}) | {k: v for k, v in value.items() if v is not None}
            elif value is not None:
                merged[key] = value
    try:
        return msgspec.convert(merged, Settings)
    except msgspec.ValidationError as error:
        raise UsageError(str(error)) from error
