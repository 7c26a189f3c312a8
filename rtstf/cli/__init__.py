"""The `rtstf` command. Each command's module imports heavy libraries only once it runs."""

import atexit
import gc
import signal
import sys
from typing import Annotated, Any

import typer

from rtstf import __version__
from rtstf.cli import analyze, demo, devices, live, presets, score, separate, unmix
from rtstf.errors import Error, UsageError
from rtstf.text import complain, show_log

COMMANDS = (
    demo.demo,
    separate.separate,
    live.live,
    devices.devices,
    presets.presets,
    unmix.unmix,
    analyze.analyze,
    score.score,
)


def _overview(
    context: typer.Context, version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False
) -> None:
    """Separate talkers from any two or more microphones, live or from files."""
    if version or context.invoked_subcommand is None:
        print(f"rtstf {__version__}" if version else context.get_help())
        raise typer.Exit


class _StandardOutput:
    """Keeps a full disk or a closed pipe from ending the work half done. The failure is told afterwards."""

    failure: OSError | None = None

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        stream.reconfigure(errors="backslashreplace")  # a name that the terminal cannot spell is no failure

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._attempt(self._stream.write, text)
        return len(text)

    def flush(self) -> None:
        self._attempt(self._stream.flush)

    def _attempt(self, step: Any, *arguments: str) -> None:
        try:
            if not self.failure:
                step(*arguments)
        except OSError as error:
            self.failure = error


def main() -> None:
    app = typer.Typer(
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,  # plain help starts in half the time
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )
    app.callback(invoke_without_command=True)(_overview)
    for command in COMMANDS:
        app.command()(command)
    atexit.register(gc.freeze)  # collecting numba's objects on the way out is a fifth of a short run
    show_log()
    for name in "SIGTERM", "SIGHUP":  # unwind as for Ctrl-C, so that drafts are deleted
        if (number := getattr(signal, name, None)) and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
    sys.stdout = output = sys.stdout and _StandardOutput(sys.stdout)
    try:
        code = app(prog_name="rtstf", standalone_mode=False)  # typer turns Ctrl-C into a silent 130
        if output:
            output.flush()
            if output.failure:
                raise Error(f"cannot write to standard output ({output.failure.strerror}): send it somewhere else")
        sys.exit(code)
    except MemoryError:
        complain("memory ran out: give a shorter input, or fewer channels")
        sys.exit(Error.exit_code)
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        fault = " ".join(error.format_message().split())
        complain(f"{fault.rstrip('.')} (see `{context.command_path if context else 'rtstf'} --help`)")
        sys.exit(UsageError.exit_code)
    except Error as error:
        complain(error)
        sys.exit(error.exit_code)
