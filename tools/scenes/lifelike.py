"""Lifelike scenes: people take turns, interject, lean and turn their heads, among noises and music."""

from collections.abc import Sequence

import numpy as np
import soxr

from tools.scenes import noises
from tools.scenes.acoustics import Acoustics, Pose
from tools.scenes.corpus import Corpus, Turns
from tools.scenes.effects import RATE, Rng, add, faded, levelled
from tools.scenes.room import MOUTH_HEIGHT, SEAT_DISTANCE, Room, circle, polar
from tools.scenes.scene import PEAK, SELF_NOISE_DB, SENSITIVITY_DB, Scene, amplitude
from tools.scenes.stock import stock_of

LEVEL_DB = 4  # talkers differ by up to this either way, beside what distance does
POSE_S = (1.5, 4)
LEAN = 0.06  # m along each axis, either way
HEAD_DEGREES = 60  # either way from the microphones
STRIDE_S, WALK_DEGREES_PER_S = 0.4, 12
WALL_GAP = 0.25  # m
WORD_S, WORD_AT_S = 0.7, 4.0


class Stage:
    """A room that is filled with sounds one by one, and then recorded.

    Dry sounds are at `effects.RATE`, and of unit loudness. Levels are in dB against a usual talker at the microphones.
    """

    def __init__(self, rng: Rng, room: Room, seconds: float, acoustics: type[Acoustics] = Acoustics) -> None:
        self._rng, self._room, self._acoustics = rng, room, acoustics(room, rng)
        self.seconds, self.dry_frames, self._frames = seconds, round(seconds * RATE), round(seconds * room.rate)
        self._noise = np.zeros((len(room.microphones), self._frames), np.float32)
        self._talkers: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []

    def talk(self, reading: np.ndarray, turns: Turns, seat: np.ndarray, db: float = 0, motion: str = "lively") -> None:
        """Add a talker, who is "still", "lively" or "walking"."""
        dry, said = np.zeros(self.dry_frames, np.float32), 0
        for start, end in turns:
            size = round((end - start) * RATE)
            add(dry, round(start * RATE), faded(reading.take(np.arange(said, said + size), mode="wrap")))
            said += size
        dry, poses = self._at_rate(dry) * amplitude(db), self._poses(seat, motion)
        path = np.array([pose.position for pose in poses]) if motion == "walking" else self._inside(seat)
        self._talkers.append((dry, self._acoustics.hear(dry, poses), path))

    def play(self, dry: np.ndarray, db: float, place: np.ndarray | None = None) -> None:
        """Add a noise or music from one place, by default anywhere that is not beside the microphones."""
        if place is None:
            place = polar(self._rng.uniform(0, 360), self._rng.uniform(1, 3), self._rng.uniform(-0.5, 1))
        heard = self._acoustics.hear(self._at_rate(dry), [Pose(0, self._inside(place))])
        self._noise += heard * (amplitude(db) * dry.std() / (heard[0].std() + 1e-12))

    def ventilate(self, db: float) -> None:
        self._noise += self._acoustics.ventilation(self._frames) * amplitude(db)

    def knock(self, db: float) -> None:
        """Add about a knock a second, from three places."""
        for _ in range(3):
            gate = np.repeat(self._rng.random(self.dry_frames // RATE + 1) < 0.4, RATE)[: self.dry_frames]
            self.play(levelled(noises.knocks(self._rng, self.dry_frames)) * gate, db)

    def record(self, hiss_db: tuple[float, float] = SELF_NOISE_DB) -> Scene:
        """Through microphones that are unequal and a little noisy, at a sensible level."""
        rng, (channels, frames) = self._rng, self._noise.shape
        sensitivity = amplitude(rng.uniform(-SENSITIVITY_DB, SENSITIVITY_DB, (channels, 1)))
        images = np.empty((len(self._talkers), channels, frames), np.float32)
        dry = np.array([dry for dry, _, _ in self._talkers], np.float32).reshape(len(images), frames)
        gains = [np.square(heard).sum(1).max() / (said @ said) for said, heard, _ in self._talkers if said.any()]
        usual = np.float32(np.sqrt(np.median(gains)) if gains else 1)
        for image, (_, heard, _) in zip(images, self._talkers, strict=True):
            np.multiply(heard, sensitivity / usual, out=image)
        hiss = rng.random((channels, frames), np.float32) - np.float32(0.5)
        noise = self._noise * sensitivity + hiss * (12**0.5 * amplitude(rng.uniform(*hiss_db)))
        scale = PEAK / abs(images.sum(0) + noise).max()
        images *= scale
        paths = tuple(path for _, _, path in self._talkers)
        return Scene(self._room.rate, images.mT, (noise * scale).T, self._room, paths, dry)

    def _at_rate(self, dry: np.ndarray) -> np.ndarray:
        if self._room.rate == RATE:
            return dry
        return np.pad(soxr.resample(dry, RATE, self._room.rate), (0, 1))[: self._frames]

    def _inside(self, position: np.ndarray) -> np.ndarray:
        room = self._room
        return np.clip(position, WALL_GAP - room.centre, room.size - WALL_GAP - room.centre)

    def _poses(self, seat: np.ndarray, motion: str) -> list[Pose]:
        rng, azimuth = self._rng, np.degrees(np.arctan2(seat[1], seat[0]))
        if motion == "walking":
            times = np.arange(0, self.seconds, STRIDE_S)
            turned = azimuth + times * rng.uniform(-1, 1) * WALK_DEGREES_PER_S
            places = self._inside(polar(turned, np.hypot(*seat[:2]), seat[2]))
            return list(map(Pose, times, places, turned + 180))
        poses, now, lively = [], 0.0, motion == "lively"
        while now < self.seconds:
            place = self._inside(seat + lively * rng.uniform(-LEAN, LEAN, 3))
            poses.append(Pose(now, place, azimuth + 180 + lively * rng.uniform(-HEAD_DEGREES, HEAD_DEGREES)))
            now += rng.uniform(*POSE_S) if lively else self.seconds
        return poses


def chat(rng: Rng, talkers: int, seconds: float, turn_s: tuple[float, float] = (1.5, 5)) -> list[Turns]:
    """Everyone has a turn, and then anyone may. Turns overlap or leave gaps, and others put in a word."""
    script: list[list[tuple[float, float]]] = [[] for _ in range(talkers)]
    waiting, now, talker = list(rng.permutation(talkers)), rng.uniform(0.2, 1), 0

    def say(who: int, start: float, length: float) -> None:
        start = max([start, *(end for _, end in script[who][-1:])])
        if start < seconds - 0.3:
            script[who].append((start, min(start + length, seconds)))

    while talkers and now < seconds:
        talker = waiting.pop() if waiting else (talker + rng.integers(1, max(2, talkers))) % talkers
        length = rng.uniform(*turn_s)
        say(talker, now, length)
        if talkers > 1 and rng.random() < 0.3:
            say((talker + rng.integers(1, talkers)) % talkers, now + rng.uniform(0, length), rng.uniform(0.3, 0.8))
        now += length + rng.uniform(-min(0.6, length / 2), 0.9)
    return script


def table(rng: Rng, count: int) -> np.ndarray:
    """Mouths all round a table, unevenly: neighbours are at least half of an even share apart."""
    azimuths = rng.uniform(0, 360) + (rng.permutation(count) + rng.uniform(-0.25, 0.25, count)) * 360 / max(1, count)
    return polar(azimuths, rng.uniform(*SEAT_DISTANCE, count), rng.uniform(*MOUTH_HEIGHT, count))


def gathering(
    corpus: Corpus,
    rng: Rng,
    talkers: int | Sequence[Turns],
    *,
    seconds: float = 40,
    microphones: np.ndarray | None = None,
    rt60: float = 0.35,
    rate: int = RATE,
    noises_db: Sequence[float] = (),
    music_db: Sequence[float] = (),
    ventilation_db: float = -20,
    knocks_db: float = -15,
) -> Scene:
    """People round an array, by default 4 microphones 64 mm across. `talkers` is how many chat, or each one's turns."""
    stock = stock_of(corpus)
    stage = Stage(rng, Room.draw(rng, circle(4) if microphones is None else microphones, rate, rt60), seconds)
    script = chat(rng, talkers, seconds) if isinstance(talkers, int) else talkers
    for reading, turns, seat in zip(stock.voices(rng, len(script)), script, table(rng, len(script)), strict=True):
        stage.talk(reading, turns, seat, rng.uniform(-LEVEL_DB, LEVEL_DB))
    for db in noises_db:
        stage.play(stock.noise(rng, stage.dry_frames), db)
    for db in music_db:
        stage.play(stock.music(rng, stage.dry_frames), db)
    stage.ventilate(ventilation_db)
    stage.knock(knocks_db)
    return stage.record()


def twelve(corpus: Corpus, rng: Rng) -> Scene:
    """Twelve people at a table, round 8 microphones 20 cm across."""
    return gathering(corpus, rng, 12, seconds=80, microphones=circle(8, 0.2))


def office(corpus: Corpus, rng: Rng) -> Scene:
    """Four people and two everyday noises."""
    return gathering(corpus, rng, 4, noises_db=rng.uniform(-12, -6, 2))


def kitchen(corpus: Corpus, rng: Rng) -> Scene:
    """One person, music and a noise."""
    return gathering(corpus, rng, 1, seconds=20, noises_db=[-8], music_db=[-4])


def nobody(corpus: Corpus, rng: Rng, seconds: float = 60) -> Scene:
    """Two noises and music, and no talker."""
    return gathering(corpus, rng, 0, seconds=seconds, noises_db=rng.uniform(-8, 0, 2), music_db=[rng.uniform(-8, 0)])


def word(corpus: Corpus, rng: Rng, over_db: float = 5) -> Scene:
    """A fan, and at WORD_AT_S one word from a stranger, `over_db` louder."""
    stage = Stage(rng, Room.draw(rng, circle(4), RATE, 0.35), WORD_AT_S + 2)
    (reading,), size = stock_of(corpus).voices(rng, 1), round(WORD_S * RATE)
    pieces = reading[: min(len(reading) // size, 6) * size].reshape(-1, size)
    said = pieces[abs(pieces).mean(1).argmax()]
    seat, fan_place = table(rng, 2)
    stage.talk(said / said.std(), [(WORD_AT_S, WORD_AT_S + WORD_S)], seat)
    stage.play(levelled(noises.fan(rng, stage.dry_frames)), -over_db, fan_place * 1.5)
    stage.ventilate(-over_db - 15)
    return stage.record()


LIFELIKE = {"twelve": twelve, "office": office, "kitchen": kitchen, "nobody": nobody, "word": word}
