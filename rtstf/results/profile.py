"""What was learned of a fixed room, as plain versioned data."""

import logging
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from rtstf.audio.files import writing
from rtstf.errors import Error, UsageError
from rtstf.limits import MAX_SOURCES
from rtstf.results.publishing import check_writable, write_text
from rtstf.settings.schema import Settings

FORMAT = 1
MOST_BYTES = 64_000_000  # over the largest that any settings give
VERSION_WITHIN_BYTES = 2**16

log = logging.getLogger("rtstf")

Finite = Annotated[float, msgspec.Meta(ge=-1e3, le=1e3)]
Positive = Annotated[float, msgspec.Meta(ge=1e-3, le=1e3)]


class Seat(msgspec.Struct, frozen=True):
    """One source, on the profile's `wired` channels."""

    channel: int  # at which it is heard
    delays_ms: tuple[Finite, ...]
    gains: tuple[Finite, ...]
    statistics: bytes  # little-endian float32, (bins, wired²); empty if the model keeps none by frequency


class _ProfileVersion(msgspec.Struct):
    rtstf_profile: int


class Profile(msgspec.Struct, frozen=True, kw_only=True):
    """Gives each seat its output from the first word. Get one from `Separator.profile` or `Result.profile`."""

    rtstf_profile: int = FORMAT
    channels: tuple[int, ...]  # the array's microphones, from 1
    positions: tuple[tuple[float, ...], ...] | None
    wired: tuple[int, ...]  # the channels that were in the model
    trims: tuple[Positive, ...]
    bin_hz: Positive
    seats: Annotated[tuple[Seat, ...], msgspec.Meta(max_length=MAX_SOURCES)]

    def __post_init__(self) -> None:
        size = len(self.wired)
        in_order = [channel for channel in self.channels if channel in self.wired]
        if not 2 <= size <= 8 or list(self.wired) != in_order or len(self.trims) != size:
            raise ValueError("its channels do not agree")
        for seat in self.seats:
            if seat.channel not in self.wired or not len(seat.delays_ms) == len(seat.gains) == size:
                raise ValueError("a seat does not fit its channels")
            if not (abs(self.statistics(seat)) < 1e6).all():
                raise ValueError("a seat's statistics are out of range")

    def __repr__(self) -> str:
        return f"<Profile of {len(self.seats)} seats on channels {self.channels}>"

    def statistics(self, seat: Seat) -> NDArray[np.float32]:
        return np.frombuffer(seat.statistics, "<f4").reshape(-1, len(self.wired) ** 2)

    def check_fits(self, channels: tuple[int, ...], settings: Settings) -> None:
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
            return msgspec.json.decode(text, type=cls)
        except OSError as error:
            raise Error(f"cannot read the profile {path}: {error.strerror}; save one with --save-profile") from error
        except (msgspec.MsgspecError, ValueError) as error:
            raise Error(f"{path} is not a profile ({error}): save one with --save-profile") from error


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
