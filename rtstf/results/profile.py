"""What was learned of a fixed room, as plain versioned data."""

import logging
import math
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from rtstf.audio.files import writing
from rtstf.errors import Error, UsageError
from rtstf.limits import MAX_CHANNELS, MAX_SOURCES
from rtstf.results.publishing import check_writable, write_text
from rtstf.settings import plain
from rtstf.settings.schema import Position, Settings

FORMAT = 1
MOST_BYTES = 64_000_000  # over the largest that any settings give
VERSION_WITHIN_BYTES = 2**16

log = logging.getLogger("rtstf")

MOST_WIRED = 8
MOST_EVIDENCE = 1e6  # seconds, in one number of the statistics
ROUNDING = 1e-6  # of a covariance's trace: an eigenvalue may lie this far below 0 unnoticed,
WORST_ROUNDING = 1e-2  # and this far after hours of float32 sums, which is made good
LONE_PEAK = 100  # times the next heaviest bin; the window leaks more than that into a bin's neighbours

Delay = Annotated[float, msgspec.Meta(ge=-512, le=512)]  # ms; the longest window
Gain = Annotated[float, msgspec.Meta(ge=-2, le=2)]  # of a vector of about unit length
Trim = Annotated[float, msgspec.Meta(ge=1 / 200, le=200)]


class Seat(msgspec.Struct, frozen=True):
    """One source, on the profile's `wired` channels."""

    channel: int  # at which it is heard
    delays_ms: tuple[Delay, ...]
    gains: tuple[Gain, ...]  # all 0 if the seat only keeps its output open
    statistics: bytes  # little-endian float32, (bins, wired²); empty if the model keeps none by frequency


class _ProfileVersion(msgspec.Struct):
    rtstf_profile: int


class Profile(msgspec.Struct, frozen=True, kw_only=True):
    """Gives each seat its output from the first word. Get one from `Separator.profile` or `Result.profile`."""

    rtstf_profile: int = FORMAT
    channels: Annotated[tuple[int, ...], msgspec.Meta(max_length=MAX_CHANNELS)]  # the array's microphones, from 1
    positions: tuple[Position, ...] | None
    wired: tuple[int, ...]  # the channels that were in the model
    trims: tuple[Trim, ...]
    bin_hz: Annotated[float, msgspec.Meta(ge=0.5, le=100)]
    seats: Annotated[tuple[Seat, ...], msgspec.Meta(max_length=MAX_SOURCES)]

    def __repr__(self) -> str:
        return f"<Profile of {len(self.seats)} seats on channels {self.channels}>"

    def statistics(self, seat: Seat) -> NDArray[np.float32]:
        """Return a seat's spatial covariances, packed as `(bins, wired²)`. None has an eigenvalue below 0."""
        size = len(self.wired)
        packed = np.frombuffer(seat.statistics, "<f4").reshape(-1, size**2).copy()
        least, traces = _least_eigenvalues(packed, size)
        packed[:, np.arange(1, size + 1) ** 2 - 1] -= np.where(least < -ROUNDING * traces, least, 0)[:, None]
        return packed

    def check_fits(self, channels: tuple[int, ...], settings: Settings) -> None:
        """Refuse a profile that is damaged or of another array. The engine trusts one that has passed."""
        with _damage_to("the profile"):  # one made in Python has had no check of its types and ranges
            _check_agreement(msgspec.convert(msgspec.to_builtins(self, enc_hook=plain), Profile))
        cure = "save a new one with --save-profile"
        if channels != self.channels:
            theirs, ours = (",".join(map(str, numbers)) for numbers in (self.channels, channels))
            raise Error(f"the profile is from another array, with channels {theirs} and not {ours}: {cure}")
        if settings.positions and self.positions and settings.positions != self.positions:
            raise Error(f"the profile is from another array, whose microphones stand elsewhere: {cure}")

    def save(self, path: str | os.PathLike[str], *, inputs: Iterable[Path] = ()) -> None:
        """Write a file no more readable than `inputs`. Only a profile is replaced, and never by an empty one."""
        target = check_savable(path)
        with writing(target):
            if not self.seats and target.exists() and target.stat().st_size:
                log.warning("nobody was heard, so the profile %s is left as it was", path)
            else:
                write_text(target, msgspec.json.encode(self).decode() + "\n", inputs)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        try:
            with Path(path).open("rb") as file:
                text = file.read(MOST_BYTES).decode("utf-8-sig")
            if msgspec.json.decode(text, type=_ProfileVersion).rtstf_profile > FORMAT:
                raise Error(f"the profile {path} is from a newer rtstf: upgrade, or save a new one")
        except OSError as error:
            raise Error(f"cannot read the profile {path}: {error.strerror}; save one with --save-profile") from error
        except (msgspec.MsgspecError, ValueError, RecursionError) as error:
            raise Error(f"{path} is not a profile ({error}): save one with --save-profile") from error
        with _damage_to(f"the profile {path}"):
            profile = msgspec.json.decode(text, type=cls)
            _check_agreement(profile)
        return profile


@contextmanager
def _damage_to(name: str) -> Iterator[None]:
    try:
        yield
    except (msgspec.MsgspecError, ValueError, TypeError, RecursionError) as error:
        raise Error(f"{name} is damaged ({error}): save a new one with --save-profile") from error


def _check_agreement(profile: Profile) -> None:
    """Raise a `ValueError` for what the types and ranges of single fields cannot tell."""
    channels, wired, size = profile.channels, profile.wired, len(profile.wired)
    in_order = tuple(channel for channel in channels if channel in wired)
    if len(set(channels)) < len(channels) or wired != in_order or not 2 <= size == len(profile.trims) <= MOST_WIRED:
        raise ValueError("its channels do not agree")
    if profile.rtstf_profile != FORMAT or len(profile.positions or channels) != len(channels):
        raise ValueError("its version or its positions are wrong")
    for seat in profile.seats:
        if seat.channel not in wired or not len(seat.delays_ms) == len(seat.gains) == size:
            raise ValueError("a seat does not fit its channels")
        if any(seat.gains) and not 0.5 < math.hypot(*seat.gains) < 2:
            raise ValueError("a seat's gains are not of unit length")
        if len(seat.statistics) % (4 * size**2) or not _are_covariances(seat.statistics, size):
            raise ValueError("a seat's statistics are not covariances")
    if profile.seats and not any(any(seat.gains) for seat in profile.seats):
        raise ValueError("all its gains are 0")


def _are_covariances(statistics: bytes, size: int) -> bool:
    """Whether each bin is finite and positive semidefinite, and none stands far above all the others."""
    packed = np.frombuffer(statistics, "<f4").reshape(-1, size**2)
    if not (abs(packed) < MOST_EVIDENCE).all():
        return False
    least, traces = _least_eigenvalues(packed, size)
    next_heaviest, heaviest = np.sort([0, 0, *traces])[-2:]
    return bool((least >= -WORST_ROUNDING * traces - 1e-30).all() and heaviest <= LONE_PEAK * (next_heaviest + 1))


def _least_eigenvalues(packed: NDArray[np.float32], size: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the least eigenvalue and the trace of each Hermitian matrix, packed by rows of its lower triangle."""
    rows, columns = np.tril_indices(size)
    real = rows**2 + 2 * columns
    lower = np.zeros((len(packed), size, size), complex)
    lower[:, rows, columns] = packed[:, real] + 1j * packed[:, real + (rows > columns)] * (rows > columns)
    eigenvalues = np.linalg.eigvalsh(lower)
    return eigenvalues[:, 0], eigenvalues.sum(axis=1)


def check_savable(path: str | os.PathLike[str]) -> Path:
    """Refuse a place where no profile can be saved, or that holds anything else. Return it, with links followed."""
    target = Path(os.path.realpath(path))
    check_writable(target)
    check_writable(target.parent, folder=True)
    with writing(target):
        if os.path.exists(path) and not (target.is_file() and _is_replaceable(target)):  # noqa: PTH110
            raise UsageError(f"{path} is not a profile, and would be replaced: save the profile under another name")
    return target


def _is_replaceable(path: Path) -> bool:
    """Whether a file is empty or a profile, even a damaged one. Tools that sort JSON's keys move the version down."""
    with path.open("rb") as file:
        start = file.read(VERSION_WITHIN_BYTES)
    return not start or bool(re.match(rb'(\xef\xbb\xbf)?\s*\{[^{]*"rtstf_profile"\s*:', start))
