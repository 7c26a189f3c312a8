"""The `rtstf` command. Each command's module imports heavy libraries only once it runs."""

import sys
from importlib import import_module
from importlib.util import find_spec

import typer

from rtstf.errors import Error

COMMANDS = ("demo", "separate", "live", "devices", "presets", "unmix", "analyze", "score")


def main() -> None:
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
    app.callback()(lambda: None)
    for name in COMMANDS:
        if find_spec(f"rtstf.cli.{name}"):
            app.command(name)(getattr(import_module(f"rtstf.cli.{name}"), name))
    try:
        app()
    except Error as error:
        print(f"rtstf: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
