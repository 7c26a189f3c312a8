"""Real-time blind separation of talkers from any two or more microphones."""

from importlib import import_module
from typing import TYPE_CHECKING

from rtstf.errors import Error, UsageError

if TYPE_CHECKING:
    from rtstf.api import Result, separate
    from rtstf.engine.findings import Event, Talker
    from rtstf.live.listening import listen, utterances
    from rtstf.results.profile import Profile
    from rtstf.separator import Separator

__version__ = "0.2.0"
__all__ = [
    "Error",
    "Event",
    "Profile",
    "Result",
    "Separator",
    "Talker",
    "UsageError",
    "listen",
    "separate",
    "utterances",
]

# Imported on first use, so that `rtstf --help` does not wait for numba.
_HOMES = {
    "Event": "engine.findings",
    "Profile": "results.profile",
    "Result": "api",
    "Separator": "separator",
    "Talker": "engine.findings",
    "listen": "live.listening",
    "separate": "api",
    "utterances": "live.listening",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'rtstf' has no attribute {name!r}")
    return getattr(import_module(f"rtstf.{_HOMES[name]}"), name)
