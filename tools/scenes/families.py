"""The kinds of scene that the figures are measured on. Each is drawn from a corpus by a seed."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from zlib import crc32

import numpy as np

from tools.scenes.corpus import Corpus, Turns, read
from tools.scenes.room import Room, around, circle, convolve, polar, seats, spread
from tools.scenes.scene import Scene, amplitude, at_table, capture, perform

RATE = 16_000
SECONDS = 20
MEETING_SECONDS = 45
TURN_S = (2.5, 5)
HANDOVER_S = (-1, 0.5)  # from the end of one turn to the start of the next: most overlap
NOISE_DB = -5  # against the mean talker
WALK_DEGREES = 90
WALK_STOPS_PER_S = 4  # about 3 cm apart

Rng = np.random.Generator
Family = Callable[[Corpus, Rng], Scene]


def draw(family: Family, corpus: Corpus, name: str, seed: int) -> Scene:
    """Build a scene. Its name enters the draw, so that families do not share rooms and readers."""
    return family(corpus, np.random.default_rng([seed, crc32(name.encode())]))


def throughout(corpus: Corpus, rng: Rng, talkers: int, rate: int = RATE) -> np.ndarray:
    """Dry voices that all speak from start to end."""
    return corpus.voices(rng, [[(0, SECONDS)]] * talkers, SECONDS, rate)


def conversation(rng: Rng, talkers: int, seconds: float, away: dict[int, tuple[float, float]]) -> list[Turns]:
    """Turns in which whoever has waited longest speaks next. Nobody speaks between their times in `away`."""
    script: list[list[tuple[float, float]]] = [[] for _ in range(talkers)]
    waiting, now = list(range(talkers)), 0.3
    while now < seconds - TURN_S[0]:
        end = min(now + rng.uniform(*TURN_S), seconds)
        talker = next(t for t in waiting if t not in away or end <= away[t][0] or now >= away[t][1])
        script[talker].append((now, end))
        waiting.append(waiting.pop(waiting.index(talker)))
        now = end + rng.uniform(*HANDOVER_S)
    return script


def meeting(corpus: Corpus, rng: Rng) -> Scene:
    """Three talkers in turns. One arrives late, and one is silent for a long while."""
    away = {2: (0, 0.25 * MEETING_SECONDS), 0: (0.35 * MEETING_SECONDS, 0.75 * MEETING_SECONDS)}
    return at_table(corpus, rng, conversation(rng, 3, MEETING_SECONDS, away), seconds=MEETING_SECONDS)


def stereo(corpus: Corpus, rng: Rng, talkers: int) -> Scene:
    """A pair 5 to 20 cm apart, with everyone on one side: a pair cannot tell front from back."""
    pair = circle(2, rng.uniform(0.05, 0.2))
    return at_table(corpus, rng, talkers, microphones=pair, azimuths=spread(rng, talkers, 20, 160))


def recorded_noise(corpus: Corpus, rng: Rng, room: Room) -> np.ndarray:
    """A background recording, played from the room's corners."""
    corners = room.corners()
    return sum(map(room.hear, corpus.noise(rng, len(corners), SECONDS, room.rate), corners))


def amid(corpus: Corpus, rng: Rng, talkers: int, noise: Callable[[Corpus, Rng, Room], np.ndarray], db: float) -> Scene:
    """Talkers round four microphones, over a noise at `db` against the mean talker."""
    room = Room.draw(rng, circle(4), RATE)
    sound = noise(corpus, rng, room)
    places = seats(rng, around(rng, talkers))
    return perform(rng, room, throughout(corpus, rng, talkers), places, sound * (amplitude(db) / sound.std()))


def moving(corpus: Corpus, rng: Rng) -> Scene:
    """The first talker sits. The second, standing, walks a quarter circle on the far side."""
    room = Room.draw(rng, circle(4), RATE)
    sitting = rng.uniform(0, 360)
    turn = rng.uniform(60, 300 - WALK_DEGREES) + np.linspace(0, WALK_DEGREES, SECONDS * WALK_STOPS_PER_S + 1)
    walk = polar(sitting + rng.choice([-1, 1]) * turn, rng.uniform(1.2, 1.7), 0.7)
    return perform(rng, room, throughout(corpus, rng, 2), [*seats(rng, np.array([sitting])), walk])


def podcast(corpus: Corpus, rng: Rng) -> Scene:
    """Three talkers round a table, each 20 to 35 cm from a microphone of their own."""
    azimuths = np.array([0, 120, 240]) + rng.uniform(-20, 20, 3)
    room = Room.draw(rng, polar(azimuths, 0.45, 0.2), 48_000)
    mouths = polar(azimuths, 0.45 + rng.uniform(0.2, 0.35, 3), 0.25)
    return perform(rng, room, throughout(corpus, rng, 3, room.rate), mouths)


def panned(corpus: Corpus, rng: Rng) -> Scene:
    """Three dry voices panned left, centre and right, with constant power."""
    angles = np.radians(np.array([15, 45, 75]) + rng.uniform(-6, 6, 3))
    pans = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    return capture(rng, 44_100, throughout(corpus, rng, 3, 44_100)[:, :, None] * pans[:, None])


def coincident(corpus: Corpus, rng: Rng) -> Scene:
    """Two talkers before an XY pair: cardioids at one point, at a right angle."""
    room = replace(Room.draw(rng, circle(2, 0), RATE), facing=(45, 135))
    return perform(rng, room, throughout(corpus, rng, 2), seats(rng, rng.uniform([10, 120], [60, 170])))


def measured(corpus: Corpus, rng: Rng) -> Scene:
    """A real room's responses from up to three positions, on four microphones spread over its array."""
    rooms = corpus.groups("rirs")
    responses = [read(file, RATE) for file in rooms[rng.integers(len(rooms))][:3]]
    channels = np.unique(np.linspace(0, responses[0].shape[1], 4, endpoint=False).astype(int))
    voices = throughout(corpus, rng, len(responses))
    heard = [convolve(voice, response[:, channels]) for voice, response in zip(voices, responses, strict=True)]
    return capture(rng, RATE, np.stack(heard))


def recorded(corpus: Corpus, rng: Rng) -> Scene:
    """The sum of talkers who were recorded one at a time in a real room."""
    sessions = corpus.groups("recorded")
    takes = [read(file, RATE) for file in sessions[rng.integers(len(sessions))]]
    return capture(rng, RATE, np.stack([take[: min(map(len, takes))] for take in takes]))


FAMILIES: dict[str, Family] = {
    "array2": partial(at_table, talkers=2),
    "array3": partial(at_table, talkers=3),
    "hall": partial(at_table, talkers=3, microphones=circle(6, 0.093), rt60=0.6),
    "stereo2": partial(stereo, talkers=2),
    "stereo3": partial(stereo, talkers=3),
    "meeting": meeting,
    "noisy": partial(amid, talkers=2, noise=recorded_noise, db=NOISE_DB),
    "moving": moving,
    "podcast": podcast,
    "panned": panned,
    "measured": measured,
    "recorded": recorded,
}
