"""`rtstf.Separator`: the causal engine, behind checks of what callers give it."""

import os
from typing import Any

from numpy.typing import ArrayLike

from rtstf.engine.blocks import Block, as_array, as_block, whole
from rtstf.engine.tracker import Tracker
from rtstf.errors import Error
from rtstf.limits import check_stream
from rtstf.results.profile import Profile
from rtstf.settings import Presets, resolve
from rtstf.settings.schema import Settings

ProfileSource = Profile | str | os.PathLike[str] | None


def load_profile(given: ProfileSource, settings: Settings) -> Profile | None:
    """The profile that the caller gave, or else the one that the settings name."""
    given = settings.profile if given is None else given
    if given is None or isinstance(given, Profile):
        return given
    if isinstance(given, str | os.PathLike):
        return Profile.load(given)
    raise Error(f"a {type(given).__name__} is not a profile: give a Profile, or the path of a saved one")


class Separator(Tracker):
    """Separates a stream as it arrives.

    `channels` is the width of the blocks, also when a preset picks some of them. Without `sources`, the talkers are
    counted, and the output has `max_sources` columns. `preset` is a name, a path or a list of them, and `options`
    are a preset's keys, such as `filter="linear"`. One thread at a time may use a separator.
    """

    def __init__(
        self,
        rate: int,
        channels: int,
        sources: int | None = None,
        preset: Presets = "default",
        *,
        profile: ProfileSource = None,
        **options: Any,
    ) -> None:
        settings = resolve(preset, sources=sources, **options)
        self.rate, self.channels = whole("rate", rate), whole("number of channels", channels)
        self.columns = settings.columns
        check_stream(self.rate, len(settings.channels) if settings.channels else self.channels)
        super().__init__(self.rate, settings.microphones(self.channels), settings, load_profile(profile, settings))

    def process(self, block: ArrayLike) -> Block:
        """Turn `(frames, channels)` into `(frames, columns)` float32, for any number of frames."""
        samples = as_array(block)
        if samples.shape[1] != self.channels:
            cure = "pass its transpose" if len(samples) == self.channels else "make a Separator for that many channels"
            raise Error(f"the block has the shape {samples.shape}, and must be (frames, {self.channels}): {cure}")
        return self._run(as_block(samples))

    def flush(self) -> Block:
        """Return the last `latency` frames, as if that much silence had followed, and end any speech."""
        return self._flush()
