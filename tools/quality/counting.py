"""How often the count is right, for one to five talkers and for noise alone."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.signal import butter, sosfilt

from tools.markdown import print_table
from tools.quality.bench import Bench
from tools.scenes.corpus import Corpus
from tools.scenes.families import RATE, SECONDS, Family, Rng, amid, conversation, recorded_noise, throughout
from tools.scenes.room import Room, circle
from tools.scenes.scene import Scene, at_table, perform

SYSTEMS = ["live", "file"]
FAN_DB = -10  # against the talker
BLADE_HZ = 120
SECONDS_EACH = 9  # of a conversation, so that everyone has two turns


def measure(bench: Bench) -> None:
    families: dict[str, Family] = {"1 talker": partial(at_table, talkers=1)}
    families |= {f"{count} at once": partial(at_table, talkers=count) for count in range(2, 6)}
    families |= {f"{count} in turns": partial(in_turns, talkers=count) for count in range(2, 6)}
    families["1 talker by a wall"] = by_a_wall
    families["1 talker and a fan"] = partial(amid, talkers=1, noise=fan, db=FAN_DB)
    for name, noise in (("A fan", fan), ("Hiss", hiss), ("Recorded noise", recorded_noise)):
        families[f"{name} alone"] = partial(alone, noise=noise)

    def rows() -> Iterator[list]:
        for name, scenes in bench.each(families):
            row = [name]
            for system in bench.systems:
                counts = [len(system.run(scene).findings.found) for scene in scenes]
                wrong = [str(count) for count in counts if count != scenes[0].talkers]
                row.append(f"{len(counts) - len(wrong)} of {len(counts)}" + f" (else {', '.join(wrong)})" * bool(wrong))
            yield row

    print_table("Scenes counted right", ["Scenes", *bench.names], rows())


def in_turns(corpus: Corpus, rng: Rng, talkers: int) -> Scene:
    seconds = SECONDS_EACH * talkers
    return at_table(corpus, rng, conversation(rng, talkers, seconds, {}), seconds=seconds)


def by_a_wall(corpus: Corpus, rng: Rng) -> Scene:
    """Talker and microphones both stand half a metre from one wall, whose echo is nearly as loud as the voice."""
    room = Room.draw(rng, circle(4), RATE, rt60=0.4)
    room = replace(room, centre=np.array([0.5, *room.centre[1:]]))
    return perform(rng, room, throughout(corpus, rng, 1), [np.array([0, rng.uniform(1, 1.6), 0.3])])


def fan(_: Corpus, rng: Rng, room: Room) -> np.ndarray:
    """Rushing air and a blade tone, from one corner."""
    time = np.arange(SECONDS * room.rate) / room.rate
    air = sosfilt(butter(1, 400, fs=room.rate, output="sos"), rng.standard_normal(len(time)))
    blades = sum(np.sin(2 * np.pi * BLADE_HZ * harmonic * time) / harmonic for harmonic in range(1, 5))
    return room.hear(air / air.std() + 0.3 * blades, rng.choice(room.corners()))


def hiss(_: Corpus, rng: Rng, room: Room) -> np.ndarray:
    return rng.standard_normal((SECONDS * room.rate, len(room.microphones)))


def alone(corpus: Corpus, rng: Rng, noise) -> Scene:
    scene = amid(corpus, rng, 1, noise, 0)
    return replace(scene, images=scene.images[:0])
