"""A recording whose parts are known."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tools.scenes.corpus import Corpus, Turns
from tools.scenes.room import Room, around, circle, seats

LEVEL_DB = 3  # talkers differ by up to this either way, beside what distance does
SENSITIVITY_DB = 1.5  # and microphones by this
SELF_NOISE_DB = (-50, -35)  # of the microphones, under the mixture
PEAK = 0.5
WARM_UP_S = 2  # a blind separator is given this long to find the talkers
LEVEL_FRAME_S = 0.02
SPEECH_RANGE_DB = 30
SHORTEST_PAUSE_S = 0.3


@dataclass(frozen=True)
class Scene:
    rate: int
    images: np.ndarray  # (talkers, frames, channels): each talker alone, as the microphones hear them
    noise: np.ndarray  # (frames, channels): all else
    room: Room | None = None
    paths: Sequence[np.ndarray] = ()  # each talker's position or stops, as `Room.hear` takes them
    dry: np.ndarray | None = None  # (talkers, frames): what each said, before the room, in a lifelike scene

    @cached_property
    def mix(self) -> np.ndarray:
        """The `(frames, channels)` float32 input of a separator."""
        return np.ascontiguousarray(self.images.sum(axis=0) + self.noise)

    @property
    def talkers(self) -> int:
        return len(self.images)

    @property
    def seconds(self) -> float:
        return len(self.noise) / self.rate

    @property
    def positions(self) -> list[list[float]]:
        """The microphones in mm, as a preset gives them."""
        return (self.room.microphones * 1000).tolist()

    def azimuth(self, talker: int, time: float = 0) -> float:
        """Where a talker is, in degrees counter-clockwise from +x."""
        stops = np.atleast_2d(self.paths[talker])
        x, y = (np.interp(time, np.linspace(0, self.seconds, len(stops)), axis) for axis in stops.T[:2])
        return float(np.degrees(np.arctan2(y, x)) % 360)

    def outcomes(self, outputs: np.ndarray, start: float = WARM_UP_S, end: float | None = None) -> list:
        """Score `(frames, columns)` outputs, aligned with the mixture, between two times in seconds."""
        from rtstf.demo.gain import outcomes  # late, as its library imports PyTorch wherever that is installed

        if len(outputs) != len(self.mix):
            raise ValueError(f"{len(outputs)} frames came out for {len(self.mix)} that went in")
        span = slice(round(start * self.rate), end and round(end * self.rate))
        return outcomes(self.images[:, span], self.mix[span], outputs[span])

    def gain(self, outputs: np.ndarray, start: float = WARM_UP_S, end: float | None = None) -> float:
        """The mean dB of SI-SDR that talkers gain from their best microphone to their output."""
        return float(np.mean([outcome.gain for outcome in self.outcomes(outputs, start, end)]))

    def speech(self, talker: int) -> list[tuple[float, float]]:
        """When a talker's own sound is within SPEECH_RANGE_DB of its 95th-percentile level, with short gaps closed."""
        size = round(LEVEL_FRAME_S * self.rate)
        sound = self.images[talker, : len(self.noise) // size * size]
        power = np.square(sound).reshape(len(sound) // size, -1).mean(axis=1)
        loud = power > np.percentile(power, 95) * 10 ** (-SPEECH_RANGE_DB / 10)
        edges = np.flatnonzero(np.diff(loud, prepend=False, append=False)) * size / self.rate
        starts, ends = edges[::2], edges[1::2]
        pauses = starts[1:] - ends[:-1] >= SHORTEST_PAUSE_S
        return list(zip(starts[np.r_[True, pauses]].tolist(), ends[np.r_[pauses, True]].tolist(), strict=True))

    def cut(self, start: float, end: float) -> "Scene":
        """The part between two times, of a scene where nobody moves."""
        span = slice(round(start * self.rate), round(end * self.rate))
        dry = None if self.dry is None else self.dry[:, span]
        return replace(self, images=self.images[:, span], noise=self.noise[span], dry=dry)

    def pick(self, channels: Sequence[int]) -> "Scene":
        """The same scene on some of its channels, counted from 0."""
        room = self.room and replace(self.room, microphones=self.room.microphones[list(channels)])
        return replace(self, images=self.images.take(channels, 2), noise=self.noise.take(channels, 1), room=room)


def amplitude(decibels: np.ndarray | float) -> np.ndarray:
    return np.float32(10) ** (np.asarray(decibels, np.float32) / 20)


def capture(rng: np.random.Generator, rate: int, images: np.ndarray, background: np.ndarray | float = 0) -> Scene:
    """Record sounds as real microphones would: unequal, a little noisy, and at a sensible level.

    `background` is `(frames, channels)`, where a level of 1 is that of the mean talker.
    """
    talkers, frames, channels = images.shape
    levels = amplitude(rng.uniform(-LEVEL_DB, LEVEL_DB, (talkers, 1, 1)))
    self_noise = amplitude(rng.uniform(*SELF_NOISE_DB))
    sensitivity = amplitude(rng.uniform(-SENSITIVITY_DB, SENSITIVITY_DB, channels))
    images = images * (levels * sensitivity)
    background = background * sensitivity * images.std()
    mix = images.sum(axis=0) + background
    hiss = mix.std() * self_noise * rng.standard_normal((frames, channels), np.float32)
    scale = np.float32(PEAK / np.abs(mix).max())
    return Scene(rate, (images * scale).astype(np.float32), ((background + hiss) * scale).astype(np.float32))


def perform(
    rng: np.random.Generator,
    room: Room,
    voices: np.ndarray,
    paths: Sequence[np.ndarray],
    background: np.ndarray | float = 0,
) -> Scene:
    """Play dry voices in a room, and capture them."""
    images = np.stack([room.hear(voice, path) for voice, path in zip(voices, paths, strict=True)])
    return replace(capture(rng, room.rate, images, background), room=room, paths=tuple(paths))


def at_table(
    corpus: Corpus,
    rng: np.random.Generator,
    talkers: int | Sequence[Turns],
    *,
    seconds: float = 20,
    rate: int = 16_000,
    microphones: np.ndarray | None = None,
    rt60: float = 0.3,
    azimuths: Sequence[float] | None = None,
) -> Scene:
    """Seat talkers round an array, by default 4 microphones 64 mm across.

    `talkers` is how many speak throughout, or each one's turns. The draws do not depend on the microphones, so that one
    seed gives the same room and speech to any array.
    """
    script = [[(0, seconds)]] * talkers if isinstance(talkers, int) else talkers
    room = Room.draw(rng, circle(4) if microphones is None else microphones, rate, rt60)
    places = seats(rng, around(rng, len(script)) if azimuths is None else np.array(azimuths))
    return perform(rng, room, corpus.voices(rng, script, seconds, rate), places)
