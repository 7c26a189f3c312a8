"""Scenes of every kind at random, for training: any array, room, company and noise."""

from dataclasses import replace

import numpy as np

from tools.scenes.acoustics import Acoustics, Studio
from tools.scenes.corpus import Turns
from tools.scenes.effects import Rng, levelled, log_uniform, wander
from tools.scenes.lifelike import Stage, chat, table
from tools.scenes.noises import fan
from tools.scenes.room import Room, circle, polar
from tools.scenes.scene import Scene
from tools.scenes.stock import Stock

TALKERS = {0: 34, 1: 22, 2: 17, 3: 11, 4: 8, 5: 3, 6: 2, 8: 2, 12: 1}  # and how often, in per cent
NOISES = {0: 22, 1: 42, 2: 28, 3: 8}
NOISES_ALONE = {1: 20, 2: 35, 3: 35, 4: 10}  # or any sound that rises out of another would be taken for a word
MICROPHONES = {2: 30, 3: 12, 4: 42, 6: 10, 8: 6}


def pick(rng: Rng, odds: dict):
    """One of the keys, as often as its value says."""
    weights = np.array(list(odds.values()))
    return list(odds)[rng.choice(len(odds), p=weights / weights.sum())]


def anything(stock: Stock, rng: Rng, seconds: float, rate: int) -> Scene:
    count = pick(rng, TALKERS)
    seats = table(rng, count) * [*[log_uniform(rng, 0.5, 1.8)] * 2, 1]
    if count > 1 and rng.random() < 0.15:  # side by side
        seats[1] = seats[0] + polar(rng.uniform(0, 360), 0.55, 0)
    size = rng.uniform((3, 3, 2.4), (10, 8, 3.6))
    centre = np.append(size[:2] * rng.uniform(0.3, 0.7, 2), rng.uniform(0.7, 1.2))
    seats = np.clip(seats, 0.4 - centre, size - 0.4 - centre)
    room = Room(size, centre, log_uniform(rng, 0.15, 0.8), _array(rng, seats), rate)
    stage = Stage(rng, room, seconds, pick(rng, {Acoustics: 94, Studio: 6}))
    script = _script(rng, count, seconds)
    longest = max([3, *(sum(end - start for start, end in turns) for turns in script)])
    for reading, turns, seat in zip(stock.voices(rng, count, longest), script, seats, strict=True):
        stage.talk(reading, turns, seat, rng.uniform(-5, 5), pick(rng, {"lively": 65, "still": 31, "walking": 4}))
    _disturb(stock, rng, stage, seats)
    scene = stage.record(pick(rng, {(-55, -32): 80, (-100, -55): 20}))
    if rng.random() < 0.06:
        limit = np.percentile(abs(scene.mix[::7]), rng.uniform(97, 99.9))
        return replace(scene, noise=scene.noise + np.clip(scene.mix, -limit, limit) - scene.mix)
    return scene


def _array(rng: Rng, seats: np.ndarray) -> np.ndarray:
    if 2 <= len(seats) <= 8 and rng.random() < 0.15:  # a microphone each
        reach = np.linalg.norm(seats, axis=1, keepdims=True)
        return seats * (1 - rng.uniform(0.15, 0.35, reach.shape) / reach)
    count, width = pick(rng, MICROPHONES), log_uniform(rng, 0.04, 0.3)
    line = polar(rng.uniform(0, 360), np.linspace(-width, width, count) / 2, 0)
    scattered = rng.uniform(-width, width, (count, 3)) * [1, 1, 0.3]
    return [circle(count, width), line, scattered][pick(rng, {0: 55, 1: 30, 2: 15})]


def _script(rng: Rng, count: int, seconds: float) -> list[Turns]:
    kind = pick(rng, {"chat": 40, "words": 50, "together": 10 * (count <= 3)})
    if kind == "together":
        return [[(rng.choice([0, rng.uniform(0, seconds / 2)]), seconds)] for _ in range(count)]
    if kind == "chat":
        longest = float(np.clip(2 * seconds / max(1, count), 2, 5))
        return chat(rng, count, seconds, (longest / 4, longest))
    slots = np.arange(0, seconds - 2, 2)
    starts = (np.sort(rng.permutation(slots)[: rng.integers(1, 2 + len(slots) // 2)]) for _ in range(count))
    return [[(at, at + rng.uniform(0.3, 1.2)) for at in each + rng.uniform(0, 0.8)] for each in starts]


def _disturb(stock: Stock, rng: Rng, stage: Stage, seats: np.ndarray) -> None:
    """Noises, which may come and go, and may be where someone sits."""
    frames = stage.dry_frames
    loudest = rng.uniform(-14, 5) if rng.random() < 0.8 or not len(seats) else rng.uniform(-40, -15)
    for n in range(pick(rng, NOISES if len(seats) else NOISES_ALONE)):
        kind = pick(rng, {"noise": 46, "music": 38, "fan": 16})
        dry = levelled(fan(rng, frames)) if kind == "fan" else getattr(stock, kind)(rng, frames)
        if rng.random() < 0.3:
            dry = dry * np.clip(rng.uniform(3, 60) * (wander(rng, frames, 0.3) + 0.3), 0, 1)
        beside = len(seats) and rng.random() < 0.12
        place = seats[rng.integers(len(seats))] + rng.normal(0, 0.1, 3) if beside else None
        stage.play(dry, loudest - bool(n) * 12 * rng.random() ** 2, place)
    if rng.random() < 0.8:
        stage.ventilate(loudest - rng.uniform(2, 25))
    if rng.random() < 0.4:
        stage.knock(rng.uniform(-25, -3))
