"""Compile with numba: once for each kernel, as its module is imported, and so never in mid-stream."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast, get_type_hints

from numba import njit
from numba.core import event

from rtstf.cache import cached
from rtstf.engine.simd.options import CHECKED
from rtstf.engine.simd.records import numba_type

F = TypeVar("F", bound=Callable[..., Any])

# Without numba's runtime no kernel can allocate, and no references are counted.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False, "boundscheck": CHECKED}
_INLINE: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True}
DISPATCHERS: list[Any] = []  # of the kernels; they own the machine code


class _Notice(event.Listener):
    given = False

    def on_start(self, _: Any) -> None:
        if not self.given:
            self.given = True
            logging.getLogger("rtstf").warning("compiling the engine for this processor; this happens once")

    def on_end(self, _: Any) -> None:
        pass


_NOTICE = _Notice()


def inline(function: F) -> F:
    """A step that only kernels call."""
    return cast(F, njit(**_OPTIONS, **_INLINE)(function))


def kernel(function: F) -> F:
    """A function that only Python calls. It releases the GIL.

    The arguments must have exactly the annotated types. Nothing checks them, since numba's dispatcher would cost as
    much as the smaller kernels do.
    """
    dispatcher = cached(njit(nogil=True, **_OPTIONS)(function), "engine")
    hints = get_type_hints(function, include_extras=True)
    with event.install_listener("numba:compile", _NOTICE):
        entry = dispatcher.compile(tuple(numba_type(hint) for name, hint in hints.items() if name != "return"))
    DISPATCHERS.append(dispatcher)
    return cast(F, entry)
