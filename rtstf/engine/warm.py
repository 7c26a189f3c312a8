"""From the engine's state to a profile, and back."""

import numpy as np

from rtstf.engine.cast import Cast
from rtstf.engine.model import Model
from rtstf.engine.wiring import Wiring
from rtstf.results.profile import Profile, Seat


def profile_of(cast: Cast, model: Model, channels: tuple[int, ...]) -> Profile:
    """`channels` are the caller's numbers for the microphones."""
    seats = tuple(
        Seat(
            channel=channels[cast.roles[n].reference],
            delays_ms=tuple((cast.delay[n] - np.median(cast.delay[n])).tolist()),
            gains=tuple(cast.gain[n].tolist()),
            statistics=model.statistics(n + 1).astype("<f4").tobytes(),
        )
        for n in cast.by_column()
    )
    return Profile(
        channels=channels,
        positions=model.settings.positions,
        wired=tuple(channels[m] for m in cast.wiring.microphones),
        trims=cast.wiring.trims,
        bin_hz=model.framing.bin_hz,
        seats=seats,
    )


def wiring_of(profile: Profile) -> Wiring:
    return Wiring(tuple(map(profile.channels.index, profile.wired)), profile.trims)
