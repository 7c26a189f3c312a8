"""Keeps compiled code between runs. An entry that is stale, damaged or cannot be written only costs a compilation.

numba's own cache looks at one source file and at its own version, and trusts whatever it reads.
"""

import hashlib
import pickle
import sys
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

_LINKED = ("llvmlite", "numba", "numpy", "rocket-fft", "scipy")  # compiled code calls into these, or is made by them
_CHECKSUM = 16  # bytes


def cached(dispatcher: Any, package: str) -> Any:
    """Give a numba dispatcher a cache that holds until a library or any source file of `rtstf.<package>` changes."""
    with suppress(RuntimeError):  # no folder is writable, so every run compiles
        dispatcher._cache = _CheckedCache(dispatcher.py_func, _build(package))
    return dispatcher


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest()[:_CHECKSUM].encode()


@cache
def _build(package: str) -> str:
    sources = [path.read_bytes() for path in sorted((Path(__file__).parent / package).rglob("[!.]*.py"))]
    return _digest(b"".join(sources) + repr((sys.version, *map(version, _LINKED))).encode()).decode()


class _CheckedCache(FunctionCache):
    """One file for each signature and processor, in the folder that numba chooses: a checksum, then the code.

    A file that is cut short, or that two processes write at once, fails its checksum and is written again.
    """

    def __init__(self, function: Any, build: str) -> None:
        super().__init__(function)  # type: ignore[no-untyped-call]
        self._build = build

    def _entry(self, signature: Any, codegen: Any) -> Path:
        key = self._index_key(signature, codegen), self._impl.locator.get_source_stamp()  # type: ignore[no-untyped-call]
        return Path(
            self.cache_path, f"{self._impl.filename_base}.{_digest(repr(key).encode()).decode()}.{self._build}.nbc"
        )

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        with suppress(OSError):
            data = self._entry(sig, target_context.codegen()).read_bytes()
            if data[:_CHECKSUM] == _digest(data[_CHECKSUM:]):
                return self._impl.rebuild(target_context, pickle.loads(data[_CHECKSUM:]))
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        for stale in Path(self.cache_path).glob("*.nb[ci]"):
            if not stale.stem.endswith(self._build):
                with suppress(OSError):
                    stale.unlink()
        if self._impl.check_cachable(data):
            code = dumps(self._impl.reduce(data))
            with suppress(OSError):
                self._entry(sig, data.codegen).write_bytes(_digest(code) + code)
