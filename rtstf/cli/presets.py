"""`rtstf presets`: list the presets, or show what some of them set."""

import json
from typing import Annotated, Any

from typer import Argument

from rtstf.text import one_line


def presets(
    names: Annotated[
        list[str] | None, Argument(metavar="[NAME_OR_FILE]...", help="Check these, and show their merged settings.")
    ] = None,
) -> None:
    """List the presets, or show some as TOML."""
    from rtstf.settings import resolve
    from rtstf.settings.presets import built_in, load

    if names:
        print("\n".join(_toml(resolve(names).as_preset())))
        return
    found = {name: load(name).values for name in built_in()}
    width = max(map(len, found))
    for title, arrays in ("Ways to separate:", False), ("\nArrays:", True):
        print(title)
        for name, values in found.items():
            if ("channels" in values) == arrays:
                print(f"  {name:{width}}  {one_line(values.get('description', ''))}")


def _toml(settings: dict[str, Any]) -> list[str]:
    """Return the lines of a preset."""
    lines = [f"{key} = {_literal(value)}" for key, value in settings.items() if not isinstance(value, dict)]
    for key, value in settings.items():
        if isinstance(value, dict) and value:
            lines += ["", f"[{key}]", *_toml(value)]
    return lines


def _literal(value: object) -> str:
    """JSON's numbers, strings and lists are TOML's too, but for its escapes of the rarer characters."""
    text = json.dumps(value, ensure_ascii=False)
    return "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in text)
