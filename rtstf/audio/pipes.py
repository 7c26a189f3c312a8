"""What only Unix can tell of a pipe. The module itself imports anywhere."""

import struct
from contextlib import suppress

from rtstf.errors import Error

PIPE_BYTES = 1 << 20  # the most that Linux grants anyone; large reads make a fast pipe cheap
SMALLEST_PIPE_BYTES = 1 << 14  # macOS's


def require_unix() -> None:
    try:
        import fcntl  # noqa: F401
        import termios  # noqa: F401
    except ImportError:
        raise Error("live use needs Linux or macOS: on Windows, feed rtstf.Separator from Python, or use WSL") from None


def enlarge(pipe: int) -> int:
    """Make a pipe as large as it may be, and return how many bytes it surely holds."""
    import fcntl

    with suppress(AttributeError, OSError):  # not Linux, or not a pipe
        return fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
    return SMALLEST_PIPE_BYTES


def unread(pipe: int) -> int | None:
    """Return how many bytes wait to be read, or None for a device that does not tell."""
    import fcntl
    import termios

    try:
        return int(struct.unpack("I", fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)))[0])
    except OSError:
        return None


def try_lock(descriptor: int) -> bool:
    """Hold a file or a folder until the descriptor is closed. Return False if someone else holds it."""
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
