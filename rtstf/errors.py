"""The errors that a caller can cause. Each message is one line: the cause, then the cure."""


class Error(Exception):
    """An input, a device or a disk failed."""

    exit_code = 1


class UsageError(Error):
    """Wrong usage, or a bad preset."""

    exit_code = 2
