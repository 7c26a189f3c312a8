"""Votes, clustered into the places that sound keeps coming from."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rtstf.engine import tuning
from rtstf.engine.compiled.kernels import inline, kernel
from rtstf.engine.compiled.lanes import WIDTH, complex_row, conj, fill, maximum, minimum, pair, power, row, total, turn
from rtstf.engine.compiled.records import Doubles, Floats1, Floats2, Floats3, Ints, Record, zeros
from rtstf.engine.votes import TOP_HZ, Ballot

PLACES = 32  # room for the most sources, and three times as many candidates
VOTE = PLACES  # the row that holds the vote being counted
ANCHORS = PLACES + 1  # and from here on, where each place was when it last took a step
FREE, HELD, KEPT = 0, 1, 2  # a candidate; a source's place; a seat from a profile, where nobody has been heard yet
CONFIRMATIONS = 6  # agreeing votes, before a microphone that was wired in later counts in distances
LEAST_KNOWN = 0.25  # places whose energy is mostly at the other microphones are far apart
LEAST_MASS = 1e-6  # of a place that is in use
GOLDEN = 0.618  # unevenly spaced frequencies, so that no delay aliases onto another


class Places(Record):
    """Each place has a signature. Only one that is FREE is ever given up to a new vote."""

    khz: Floats1  # (WIDTH,): where signatures are compared
    held: Ints
    steps: Ints  # how often it has moved
    mass: Floats1  # evidence for a source of its own; 0 for an empty row
    proof: Floats1  # the part of it that is not from steady sound
    born: Doubles  # seconds
    heard: Doubles
    delay: Floats2  # (places, slots) in ms
    gain: Floats2  # (places, slots), of unit length
    weight: Floats2  # (places, slots): the votes behind each
    unsure: Floats2  # (places, slots): agreeing votes still wanted from a microphone that was wired in later
    probes: Floats3  # (places, slots, 2 WIDTH): the signatures at `khz`

    def __init__(self, slots: int) -> None:
        self.khz = (np.arange(WIDTH) + np.arange(WIDTH) * GOLDEN % 1) * TOP_HZ / 1000 / WIDTH
        self.held, self.steps = np.zeros((2, PLACES), np.int64)
        self.mass, self.proof = zeros(2, PLACES)
        self.born, self.heard = np.zeros((2, PLACES))
        self.delay, self.gain, self.weight, self.unsure = zeros(4, ANCHORS + PLACES, slots)
        self.probes = zeros(ANCHORS + PLACES, slots, 2 * WIDTH)

    def keep(self, n: int, delay: Sequence[float], gain: Sequence[float]) -> None:
        """Keep a place for a seat where nobody has been heard."""
        self.delay[n], self.gain[n], self.weight[n] = delay, gain, np.not_equal(gain, 0)
        self.held[n], self.mass[n], self.proof[n], self.heard[n] = KEPT, LEAST_MASS, 0, -np.inf
        settle(self, n)

    def release(self, n: int) -> None:
        self.held[n], self.mass[n] = FREE, 0

    def unheard_by(self, slots: NDArray[np.intp]) -> list[int]:
        """The places that these microphones hardly hear."""
        return np.flatnonzero((self.gain[:PLACES, slots] ** 2).sum(1) < 1 - tuning.ALONE**2).tolist()

    def rewired(self, slots: NDArray[np.intp], factors: NDArray[np.float64]) -> "Places":
        """The same places, as another wiring hears them."""
        new, kept = Places(len(slots)), factors > 0
        new.held, new.steps, new.mass, new.proof = self.held, self.steps, self.mass, self.proof
        new.born, new.heard = self.born, self.heard
        new.delay[:], new.gain[:] = self.delay[:, slots], self.gain[:, slots] * factors
        new.weight[:] = self.weight[:, slots] * kept
        in_use = new.gain[:PLACES].any(1, keepdims=True)
        new.unsure[:PLACES] = np.where(kept, self.unsure[:PLACES, slots], CONFIRMATIONS * in_use)
        for n in range(len(new.gain)):
            settle(new, n)
        return new


@inline
def _settle(p: Places, n: int) -> None:
    """Bring a place's length and probe up to date with its delays and gains."""
    norm = 1e-20
    for m in range(p.gain.shape[1]):
        norm += p.gain[n, m] * p.gain[n, m]
    for m in range(p.gain.shape[1]):
        p.gain[n, m] /= np.sqrt(norm)
        complex_row(p.probes, n)[m] = turn(row(p.khz)[0] * p.delay[n, m]) * p.gain[n, m]


@inline
def _distance(p: Places, a: int, b: int) -> float:
    """1 − mean |aᴴb|², on the microphones that have heard both. Scaled to be alike for any number of microphones."""
    size, product, of_a, of_b = p.gain.shape[1], pair(0.0, 0.0), 1e-9, 1e-9
    for m in range(size):
        if not p.unsure[a, m] + p.unsure[b, m]:
            product += complex_row(p.probes, a)[m] * conj(complex_row(p.probes, b)[m])
            of_a, of_b = of_a + p.gain[a, m] * p.gain[a, m], of_b + p.gain[b, m] * p.gain[b, m]
    return (1 - total(power(product)) / WIDTH / max(of_a * of_b, LEAST_KNOWN)) * 4 / min(size, 6)


@inline
def _follow(p: Places, n: int, b: Ballot, trust: float) -> None:
    """Move a place towards the vote. A delay that jumps is ignored, until it has outvoted the old one."""
    r = 0
    for m in range(len(b.gain)):  # the delays are aligned at the strongest microphone that knows the place
        if (p.unsure[n, m], -abs(b.gain[m])) < (p.unsure[n, r], -abs(b.gain[r])):
            r = m
    mass = trust * b.precision + 1e-9
    offset = p.delay[n, r] - b.delay[r] if p.weight[n, r] else 0.0
    sign = -1.0 if p.gain[n, r] * b.gain[r] < 0 else 1.0
    for m in range(len(b.gain)):
        step, gain = b.delay[m] + offset - p.delay[n, m], sign * p.gain[VOTE, m]
        weight = p.weight[n, m] * (1 - trust / tuning.FOLLOW_VOTES)
        if abs(step) > tuning.JUMP_MS or gain * p.gain[n, m] < 0:
            if p.unsure[n, m]:
                p.unsure[n, m] = CONFIRMATIONS
            elif p.weight[n, m] > tuning.DISSENT * mass:
                p.weight[n, m] -= tuning.DISSENT * mass
                continue
            weight = 0.0
        p.weight[n, m], p.unsure[n, m] = weight + mass, max(p.unsure[n, m] - 1, 0.0)
        p.delay[n, m] += step * mass / (weight + mass)
        p.gain[n, m] += (gain - p.gain[n, m]) * mass / (weight + mass)
    _settle(p, n)
    if _distance(p, n, ANCHORS + n) > tuning.STEP:
        p.steps[n] += 1
        for m in range(len(b.gain)):
            p.delay[ANCHORS + n, m], p.gain[ANCHORS + n, m] = p.delay[n, m], p.gain[n, m]
        _settle(p, ANCHORS + n)


@inline
def _novelty(p: Places, n: int, b: Ballot) -> tuple[float, float]:
    """The vote's evidence, from the bins that no other source explains, and the share of it above steady noise."""
    novel, risen = fill(1e-12), fill(0.0)
    for t in range(len(b.points)):
        khz, fit = row(b.khz)[t], fill(0.0)
        for other in range(PLACES):
            if p.held[other] == HELD and other != n:
                beam = pair(0.0, 0.0)
                for m in range(len(b.gain)):
                    beam += complex_row(b.points, t)[m] * turn(khz * p.delay[other, m]) * p.gain[other, m]
                fit = maximum(fit, power(beam))
        telling = minimum(khz / tuning.NOVEL_KHZ, 1.0)
        misfit = 1.0 - row(b.fit)[t] + tuning.NOVEL_FLOOR
        better = maximum(1.0 - tuning.NOVEL_MARGIN * misfit / (1.0 - fit + tuning.NOVEL_FLOOR), 0.0)
        weight = row(b.agreement)[t] * better * row(b.onsets)[t] * telling
        novel += weight
        risen += weight * row(b.risen)[t]
    return np.sqrt(total(novel)) * (total(novel) / b.weight) ** tuning.NOVEL_POWER + LEAST_MASS, total(risen) / total(
        novel
    )


@kernel
def count(p: Places, b: Ballot, now: float) -> int:
    """Add the vote to the nearest place, or to a new one. Return that place if it may be a new source, or else −1."""
    for m in range(len(b.gain)):
        p.delay[VOTE, m], p.gain[VOTE, m] = b.delay[m], b.gain[m]
    _settle(p, VOTE)
    n, least, lightest = -1, 1.0, -1
    for other in range(PLACES):
        if p.mass[other]:
            p.mass[other] = max(p.mass[other] * (1 - b.step_s / tuning.MASS_S), LEAST_MASS)
            p.proof[other] = min(p.proof[other] * (1 - b.step_s / tuning.MASS_S) + 1e-9, p.mass[other])
            reach = _distance(p, other, VOTE) / (tuning.JOIN_HELD if p.held[other] == HELD else tuning.JOIN)
            if reach < least:
                n, least = other, reach
        if not p.held[other] and (lightest < 0 or p.mass[other] < p.mass[lightest]):
            lightest = other
    if n < 0:
        n = lightest
        p.mass[n], p.proof[n], p.born[n] = 0.0, 0.0, now
        for m in range(len(b.gain)):
            p.weight[n, m] = p.gain[n, m] = p.unsure[n, m] = 0.0
    novelty, risen = _novelty(p, n, b)
    silent_source = p.held[n] and p.proof[n] < tuning.CLAIM_PROOF
    _follow(p, n, b, min(1.0, risen / tuning.STEADY_TRUST) if silent_source else 1.0)
    p.proof[n] += novelty * risen
    p.mass[n] += novelty
    if novelty * risen > tuning.HEARD:
        p.heard[n] = now
    if p.held[n]:
        for other in range(PLACES):
            if p.mass[other] and other != n:
                p.mass[other] = max(p.mass[other] - tuning.LEAK * novelty, LEAST_MASS)
    return n if p.held[n] != HELD and p.mass[n] > tuning.TRIAL_MASS else -1


@inline
def _own_microphone(p: Places, n: int) -> int:
    """The slot that is much stronger than every other, or −1."""
    size = p.gain.shape[1]
    for own in range(size):
        weaker = 0
        for m in range(size):
            weaker += abs(p.gain[n, own]) > tuning.OWN_MICROPHONE * abs(p.gain[n, m])
        if weaker == size - 1:
            return own
    return -1


@kernel
def settle(p: Places, n: int) -> None:
    _settle(p, n)


@kernel
def distance(p: Places, a: int, b: int) -> float:
    """As `_distance`, but two places at one talker's own microphone are near: its bleed has no reliable delays."""
    own = _own_microphone(p, a)
    if own >= 0 and own == _own_microphone(p, b) and p.gain.shape[1] > 2:
        return min(_distance(p, a, b), tuning.JOIN_HELD)
    return _distance(p, a, b)
