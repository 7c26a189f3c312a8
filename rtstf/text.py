"""Users' text, made fit for a terminal."""

import logging
import sys


def one_line(text: object) -> str:
    """Return `text` with line breaks, terminal escapes and undecodable bytes spelled out, as `repr` spells them."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))


def counted(number: int, noun: str) -> str:
    """Return "1 source" or "2 sources"."""
    return f"{number} {noun}{'' if number == 1 else 's'}"


def complain(message: object) -> None:
    """Print one line on stderr."""
    print(f"rtstf: {one_line(message)}", file=sys.stderr)


class _Complaints(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            complain(record.getMessage())
        except OSError:  # a closed stderr must not stop the audio
            self.handleError(record)


def show_log(level: int = logging.WARNING) -> None:
    """Show the "rtstf" logger on stderr from `level` up. Commands do this; the library leaves logging alone."""
    logger = logging.getLogger("rtstf")
    logger.handlers = [_Complaints()]
    logger.propagate = False
    logger.setLevel(level)
