"""Votes, clustered into the places that sound keeps coming from."""

import numpy as np
from numpy.typing import NDArray

from rtstf.engine.compiled.kernels import inline, kernel
from rtstf.engine.compiled.lanes import *
from rtstf.engine.compiled.records import *
from rtstf.engine.tuning import Tuning
from rtstf.engine.votes import TOP_HZ, Ballot, agreement_of

PLACES = 32  # room for the most sources, and three times as many candidates
VOTE = PLACES  # the row that holds the vote being counted
ANCHORS = PLACES + 1  # and from here on, where each place was when it last took a step
GOLDEN = 0.618  # unevenly spaced frequencies, so that no delay aliases onto another


class Places(Record):
    """Each place has a signature. One that is `held` belongs to a source, and is never given up to a new vote."""

    tuning: Tuning
    khz: Floats1  # (WIDTH,): where signatures are compared
    held: Ints
    steps: Ints  # how often it has moved
    mass: Floats1  # evidence for a source of its own; 0 for an empty row
    born: Doubles  # seconds
    heard: Doubles
    delay: Floats2  # (places, slots) in ms
    gain: Floats2  # (places, slots), of unit length
    weight: Floats2  # (places, slots): the votes behind each; 0 for a microphone that has not heard this place
    probes: Floats3  # (places, slots, 2 WIDTH): the signatures at `khz`

    def __init__(self, tuning: Tuning, slots: int) -> None:
        self.tuning = tuning
        self.khz = (np.arange(WIDTH) + np.arange(WIDTH) * GOLDEN % 1) * TOP_HZ / 1000 / WIDTH
        self.held, self.steps = np.zeros((2, PLACES), np.int64)
        self.mass = zeros(PLACES)
        self.born, self.heard = np.zeros((2, PLACES))
        self.delay, self.gain, self.weight = zeros(3, ANCHORS + PLACES, slots)
        self.probes = zeros(ANCHORS + PLACES, slots, 2 * WIDTH)


@kernel
def settle(p: Places, n: int) -> None:
    """Bring a place's length and probe up to date with its delays and gains."""
    norm = 1e-20
    for m in range(p.gain.shape[1]):
        norm += p.gain[n, m] * p.gain[n, m]
    for m in range(p.gain.shape[1]):
        p.gain[n, m] /= np.sqrt(norm)
        complex_row(p.probes, n)[m] = turn(row(p.khz)[0] * p.delay[n, m]) * p.gain[n, m]


@kernel
def distance(p: Places, a: int, b: int) -> float:
    """1 − mean |aᴴb|², on the microphones that have heard a. Scaled to be alike for any number of microphones."""
    size, product, known = p.gain.shape[1], pair(0.0, 0.0), 1e-9
    for m in range(size):
        product += complex_row(p.probes, a)[m] * conj(complex_row(p.probes, b)[m])
        known += p.gain[b, m] * p.gain[b, m] * (p.weight[a, m] > 0)
    return (1 - total(power(product)) / WIDTH / known) * 4 / min(size, 6)


@inline
def _follow(p: Places, n: int, b: Ballot) -> None:
    """Move a place towards the vote. A delay that jumps is ignored, until it has outvoted the old one."""
    tuning, r = p.tuning, b.strongest
    mass = b.mass * (b.mean_khz + 0.1) ** tuning.follow_khz + 1e-9
    offset = p.delay[n, r] - b.delay[r] if p.weight[n, r] else 0.0
    sign = -1.0 if p.gain[n, r] < 0 else 1.0
    for m in range(len(b.gain)):
        step, gain = b.delay[m] + offset - p.delay[n, m], sign * p.gain[VOTE, m]
        weight = p.weight[n, m] * (1 - 1 / tuning.follow)
        if abs(step) > tuning.jump_ms or gain * p.gain[n, m] < 0:
            if p.weight[n, m] > tuning.dissent * mass:
                p.weight[n, m] -= tuning.dissent * mass
                continue
            weight = 0.0
        p.weight[n, m] = weight + mass
        p.delay[n, m] += step * mass / (weight + mass)
        p.gain[n, m] += (gain - p.gain[n, m]) * mass / (weight + mass)
    settle(p, n)
    if distance(p, n, ANCHORS + n) > tuning.moved:
        p.steps[n] += 1
        for m in range(len(b.gain)):
            p.delay[ANCHORS + n, m], p.gain[ANCHORS + n, m] = p.delay[n, m], p.gain[n, m]
        settle(p, ANCHORS + n)


@inline
def _novelty(p: Places, n: int, b: Ballot) -> float:
    """The vote's mass, counting only bins that no other source explains, and low bins, which fit any place, less."""
    novel = fill(0.0)
    for t in range(len(b.points)):
        khz, explained = row(b.khz)[t], fill(0.0)
        for other in range(PLACES):
            if p.held[other] and other != n:
                beam = pair(0.0, 0.0)
                for m in range(len(b.gain)):
                    beam += complex_row(b.points, t)[m] * turn(khz * p.delay[other, m]) * p.gain[other, m]
                explained = maximum(explained, agreement_of(b, beam))
        telling = minimum(khz / p.tuning.novel_khz, 1.0)
        novel += maximum(row(b.agreement)[t] - explained, 0.0) * row(b.onsets)[t] * telling
    return np.sqrt(total(novel)) * (total(novel) / b.weight) ** p.tuning.novel_power + 1e-6


@kernel
def count(p: Places, b: Ballot, now: float, step_s: float) -> int:
    """Add the vote to the nearest place, or to a new one. Return that place if it may be a new source, or else −1."""
    tuning = p.tuning
    for m in range(len(b.gain)):
        p.delay[VOTE, m], p.gain[VOTE, m] = b.delay[m], b.gain[m]
    settle(p, VOTE)
    n, least, lightest = -1, 1.0, -1
    for other in range(PLACES):
        if p.mass[other]:
            p.mass[other] = max(p.mass[other] * (1 - step_s / tuning.mass_s), 1e-6)
            reach = distance(p, other, VOTE) / (tuning.join_held if p.held[other] else tuning.join)
            if reach < least:
                n, least = other, reach
        if not p.held[other] and (lightest < 0 or p.mass[other] < p.mass[lightest]):
            lightest = other
    if n < 0:
        n = lightest
        p.mass[n], p.born[n] = 0.0, now
        for m in range(len(b.gain)):
            p.weight[n, m] = p.gain[n, m] = 0.0
    _follow(p, n, b)
    novelty = _novelty(p, n, b)
    p.mass[n] += novelty
    if novelty > 0.5:
        p.heard[n] = now
    if p.held[n]:
        for other in range(PLACES):
            if p.mass[other] and other != n:
                p.mass[other] = max(p.mass[other] - tuning.leak * novelty, 1e-6)
    return n if not p.held[n] and p.mass[n] > tuning.class_mass else -1


def rewired(old: Places, slots: NDArray[np.intp], factors: NDArray[np.float64]) -> Places:
    """The same places, as another wiring hears them."""
    new = Places(old.tuning, len(slots))
    new.held, new.steps, new.mass, new.born, new.heard = old.held, old.steps, old.mass, old.born, old.heard
    new.delay, new.gain, new.weight = old.delay[:, slots], old.gain[:, slots] * factors, old.weight[:, slots] * (factors > 0)
    for n in range(len(new.gain)):
        settle(new, n)
    return new
