"""Compiled code is kept between runs, and whatever is wrong with the cache only makes it compile again."""

import importlib
import os
import resource

import pytest
from numba import config, njit

from rtstf import cache


def double(x):
    return 2 * x


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path))
    yield tmp_path
    cache._build.cache_clear()


def compiles(value=21):
    """Whether a new run would have to compile `double`."""
    cache._build.cache_clear()
    dispatcher = cache.cached(njit(double), "stf")
    assert dispatcher(value) == 2 * value
    return not dispatcher.stats.cache_hits


def entries(folder):
    return sorted(folder.glob("*/*"))


def test_each_signature_compiles_once(folder):
    assert [compiles(1), compiles(0.5), compiles(2), compiles(1.5)] == [True, True, False, False]


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda data: data[:-100], lambda data: data[:999] + bytes([data[999] ^ 1]) + data[1000:]],
    ids=["empty", "cut short", "one bit"],
)
def test_a_damaged_entry_is_replaced(folder, damage):
    compiles()
    (entry,) = entries(folder)
    entry.write_bytes(damage(entry.read_bytes()))
    assert [compiles(), compiles()] == [True, False]


@pytest.mark.parametrize("library", ["rocket-fft", "llvmlite", "numba", "numpy", "scipy"])
def test_an_upgrade_compiles_again_and_removes_the_old_entries(folder, tmp_path_factory, monkeypatch, library):
    compiles()
    (old,) = entries(folder)
    old.with_name("kernels.scan-22.py311.nbi").touch()  # as numba's own cache leaves
    site = tmp_path_factory.mktemp("site")
    (site / f"{library.replace('-', '_')}-99.dist-info").mkdir()
    (next(site.iterdir()) / "METADATA").write_text(f"Name: {library}\nVersion: 99\n")
    monkeypatch.syspath_prepend(site)
    importlib.invalidate_caches()
    assert [compiles(), compiles()] == [True, False]
    assert len(entries(folder)) == 1


def test_an_edit_anywhere_in_the_package_compiles_again(folder, tmp_path_factory, monkeypatch):
    root = tmp_path_factory.mktemp("rtstf")
    monkeypatch.setattr(cache, "__file__", os.fspath(root / "cache.py"))
    (root / "stf" / "inner").mkdir(parents=True)
    compiles()
    (root / "stf" / "inner" / "step.py").write_text("GAIN = 2\n")
    assert [compiles(), compiles()] == [True, False]


def test_a_disk_that_fills_stops_nothing(folder):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        first = compiles()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [first, compiles(), compiles()] == [True, True, False]
