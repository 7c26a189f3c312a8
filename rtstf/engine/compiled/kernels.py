"""Compile with numba, once for each kernel, and never in mid-stream."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast, get_type_hints

from numba import njit
from numba.core import event

from rtstf.engine.compiled.records import numba_type

F = TypeVar("F", bound=Callable[..., Any])

# Without numba's runtime no kernel can allocate, and no references are counted.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_waiting: list[Any] = []
_lock = threading.Lock()


def inline(function: F) -> F:
    """A small step that only kernels call."""
    return cast(F, njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


def kernel(function: F) -> F:
    """A function that Python may call, with the types that its annotations name. It releases the GIL."""
    dispatcher: Any = njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # no folder is writable, so every run compiles
        dispatcher.enable_caching()
    _waiting.append(dispatcher)
    return cast(F, dispatcher)


class _Notice(event.Listener):
    given = False

    def on_start(self, _: Any) -> None:
        if not self.given:
            self.given = True
            logging.getLogger("rtstf").warning("compiling the engine for this processor; this happens once")

    def on_end(self, _: Any) -> None:
        pass


def compile_kernels() -> None:
    """Load or compile every kernel that has been imported."""
    with _lock, event.install_listener("numba:compile", _Notice()):
        while _waiting:
            hints = get_type_hints(_waiting[0].py_func, include_extras=True)
            _waiting[0].compile(tuple(numba_type(hint) for name, hint in hints.items() if name != "return"))
            _waiting.pop(0).disable_compile()
