"""TDOA estimates, clustered on line into the positions that sound keeps coming from."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rtstf.engine.localise.tdoa import TOP_HZ, Tdoa
from rtstf.engine.simd.kernels import inline, kernel
from rtstf.engine.simd.lanes import complex_row, conj, exp2, fill, maximum, minimum, pair, power, row, total, turn
from rtstf.engine.simd.options import BAND, TILES_A_BAND, WIDTH
from rtstf.engine.simd.records import Doubles, Floats1, Floats2, Floats3, Ints, Record, zeros
from rtstf.engine.snapshot import MOST_TRACKS
from rtstf.engine.tuning import Tuning

CLUSTERS = MOST_TRACKS + 20  # room for the candidates too; under 64, since `roused` has a bit for each
LATEST = CLUSTERS  # the row that holds the estimate being counted
ANCHORS = CLUSTERS + 1  # and from here on, where each cluster was when it last took a step
CONFIRMATIONS = 6  # agreeing estimates, before a microphone that was selected later counts in distances
LEAST_KNOWN = 0.25  # clusters whose energy is mostly at the other microphones are far apart
LEAST_MASS = 1e-6  # of a cluster that is in use
PANNED_MS = 0.01  # sources with no delay beyond this were not recorded by spaced microphones
GOLDEN = 0.618  # unevenly spaced frequencies, so that no delay aliases onto another


class Clusters(Record):
    """Each cluster has a signature. Only one that no track holds is ever given up to a new estimate."""

    tuning: Tuning
    khz: Floats1  # (BAND,): where signatures are compared
    scale: float  # of distances
    last: float  # the time of the latest estimate
    roused: int  # a bit for each cluster that has just had `support` enough to wake its track
    held: Ints
    wary: Ints  # whether it is a silent talker's, and so hardly follows what comes from near it
    support: Floats1  # recent onsets that fit it, and no other track as well
    fits: Floats2  # scratch
    steps: Ints  # how often it has moved
    mass: Floats1  # evidence for a source of its own; 0 for an empty row
    evidence: Floats1  # the part of it that is not from steady sound
    born: Doubles  # seconds
    heard: Doubles
    delay: Floats2  # (clusters, slots) in ms
    gain: Floats2  # (clusters, slots), of unit length
    weight: Floats2  # (clusters, slots): the estimates behind each
    unsure: Floats2  # (clusters, slots): agreeing estimates still wanted from a microphone that was selected later
    probes: Floats3  # (clusters, slots, 2 BAND): the signatures at `khz`

    def __init__(self, slots: int, tuning: Tuning) -> None:
        self.tuning, self.scale = tuning, (4 / min(slots, 6)) ** tuning.distance_power
        self.khz = (np.arange(BAND) + np.arange(BAND) * GOLDEN % 1) * TOP_HZ / 1000 / BAND
        self.held, self.wary, self.steps = np.zeros((3, CLUSTERS), np.int64)
        self.mass, self.evidence, self.support = zeros(3, CLUSTERS)
        self.fits = zeros(CLUSTERS, WIDTH)
        self.born, self.heard = np.zeros((2, CLUSTERS))
        self.delay, self.gain, self.weight, self.unsure = zeros(4, ANCHORS + CLUSTERS, slots)
        self.probes = zeros(ANCHORS + CLUSTERS, slots, 2 * BAND)

    def keep(self, n: int, delay: Sequence[float], gain: Sequence[float]) -> None:
        """Keep a cluster for a seat where nobody has been heard."""
        self.delay[n], self.gain[n], self.weight[n] = delay, gain, np.not_equal(gain, 0)
        self.held[n], self.mass[n], self.evidence[n], self.heard[n] = True, LEAST_MASS, 0, -np.inf
        self.wary[n] = True
        settle(self, n)

    def release(self, n: int) -> None:
        self.held[n], self.wary[n], self.mass[n], self.support[n] = False, False, 0, 0

    def unheard_by(self, slots: NDArray[np.intp]) -> list[int]:
        """The clusters that these microphones hardly hear."""
        return np.flatnonzero((self.gain[:CLUSTERS, slots] ** 2).sum(1) < 1 - self.tuning.alone**2).tolist()

    def reselected(self, slots: NDArray[np.intp], factors: NDArray[np.float64]) -> "Clusters":
        """The same clusters, as another selection hears them."""
        new, kept = Clusters(len(slots), self.tuning), factors > 0
        new.held, new.steps, new.mass, new.evidence = self.held, self.steps, self.mass, self.evidence
        new.born, new.heard, new.wary = self.born, self.heard, self.wary
        new.delay[:], new.gain[:] = self.delay[:, slots], self.gain[:, slots] * factors
        new.weight[:] = self.weight[:, slots] * kept
        in_use = new.gain[:CLUSTERS].any(1, keepdims=True)
        new.unsure[:CLUSTERS] = np.where(kept, self.unsure[:CLUSTERS, slots], CONFIRMATIONS * in_use)
        for n in range(len(new.gain)):
            settle(new, n)
        return new


@inline
def _settle(p: Clusters, n: int) -> None:
    """Bring a cluster's length and probe up to date with its delays and gains."""
    norm = 1e-20
    for m in range(p.gain.shape[1]):
        norm += p.gain[n, m] * p.gain[n, m]
    for m in range(p.gain.shape[1]):
        p.gain[n, m] /= np.sqrt(norm)
        for t in range(TILES_A_BAND):
            complex_row(p.probes, n, m)[t] = turn(row(p.khz)[t] * p.delay[n, m]) * p.gain[n, m]


@inline
def _distance(p: Clusters, a: int, b: int) -> float:
    """1 − mean |aᴴb|², on the microphones that have heard both, and scaled for their number.

    With few microphones, levels count for more: they tell panned sources apart, and hardly change when a talker leans.
    """
    size, overlap, of_a, of_b = p.gain.shape[1], fill(0.0), 1e-9, 1e-9
    for t in range(TILES_A_BAND):
        product, of_a, of_b = pair(0.0, 0.0), 1e-9, 1e-9
        for m in range(size):
            if not p.unsure[a, m] + p.unsure[b, m]:
                product += complex_row(p.probes, a, m)[t] * conj(complex_row(p.probes, b, m)[t])
                of_a, of_b = of_a + p.gain[a, m] * p.gain[a, m], of_b + p.gain[b, m] * p.gain[b, m]
        overlap += power(product)
    known, levels = max(of_a * of_b, LEAST_KNOWN), 0.0
    for m in range(size):
        levels += 0.0 if p.unsure[a, m] + p.unsure[b, m] else abs(p.gain[a, m] * p.gain[b, m])
    return (1 - total(overlap) / BAND / known) * p.scale + (1 - levels * levels / known) * max(0.0, 4 / size - p.scale)


@inline
def _follow(p: Clusters, n: int, b: Tdoa, trust: float) -> None:
    """Move a cluster towards the estimate. A delay that jumps is ignored, until it has outweighed the old one."""
    tuning = p.tuning
    r = 0
    for m in range(len(b.gain)):  # the delays are aligned at the strongest microphone that knows the cluster
        if (p.unsure[n, m], -abs(b.gain[m])) < (p.unsure[n, r], -abs(b.gain[r])):
            r = m
    mass = trust * b.precision + 1e-9
    offset = p.delay[n, r] - b.delay[r] if p.weight[n, r] else 0.0
    sign = -1.0 if p.gain[n, r] * b.gain[r] < 0 else 1.0
    for m in range(len(b.gain)):
        step, gain = b.delay[m] + offset - p.delay[n, m], sign * p.gain[LATEST, m]
        weight = p.weight[n, m] * (1 - trust / tuning.follow_estimates)
        if abs(step) > tuning.jump_ms or gain * p.gain[n, m] < 0:
            if p.unsure[n, m]:
                p.unsure[n, m] = CONFIRMATIONS
            elif p.weight[n, m] > tuning.dissent * mass:
                p.weight[n, m] -= tuning.dissent * mass
                continue
            weight = 0.0
        p.weight[n, m], p.unsure[n, m] = weight + mass, max(p.unsure[n, m] - 1, 0.0)
        p.delay[n, m] += step * mass / (weight + mass)
        p.gain[n, m] += (gain - p.gain[n, m]) * mass / (weight + mass)
    _settle(p, n)
    if _distance(p, n, ANCHORS + n) > tuning.step:
        p.steps[n] += 1
        for m in range(len(b.gain)):
            p.delay[ANCHORS + n, m], p.gain[ANCHORS + n, m] = p.delay[n, m], p.gain[n, m]
        _settle(p, ANCHORS + n)


@inline
def _novelty(p: Clusters, n: int, b: Tdoa) -> tuple[float, float]:
    """The estimate's evidence, from the bins that no other source explains, and the share of it above steady noise."""
    tuning = p.tuning
    novel, risen = fill(1e-12), fill(0.0)
    steepness = 1 / (np.log(2.0) * tuning.agreement * np.sqrt(len(b.gain) - 1.0))
    for t in range(len(b.points)):
        khz, fit, best, second = row(b.khz)[t], fill(0.0), fill(0.0), fill(0.0)
        for other in range(CLUSTERS):
            if p.held[other]:
                beam = pair(0.0, 0.0)
                for m in range(len(b.gain)):
                    beam += complex_row(b.points, t)[m] * turn(khz * p.delay[other, m]) * p.gain[other, m]
                its = row(p.fits, other)[0] = power(beam)
                best, second = maximum(best, its), maximum(second, minimum(best, its))
                if other != n:
                    fit = maximum(fit, its)
        telling = minimum(khz / tuning.novel_khz, 1.0)
        row(b.known)[t] = exp2((best - 1.0) * steepness)
        fresh = row(b.onsets)[t] * row(b.risen)[t] * telling
        for other in range(CLUSTERS):
            if p.held[other] and not b.pooling:
                its = row(p.fits, other)[0]
                clear = 1.0 - tuning.novel_margin * (1.0 - its + tuning.novel_floor) / (
                    1.0 - second + tuning.novel_floor
                )
                p.support[other] += total(fresh * exp2((its - 1.0) * steepness) * maximum(clear, 0.0))
        misfit = 1.0 - row(b.fit)[t] + tuning.novel_floor
        better = maximum(1.0 - tuning.novel_margin * misfit / (1.0 - fit + tuning.novel_floor), 0.0)
        weight = row(b.agreement)[t] * better * row(b.onsets)[t] * telling
        novel += weight
        risen += weight * row(b.risen)[t]
    return np.sqrt(total(novel)) * (total(novel) / b.weight) ** tuning.novel_power + LEAST_MASS, total(risen) / total(
        novel
    )


@kernel
def associate(p: Clusters, b: Tdoa, now: float, urgent: bool) -> int:
    """Add the estimate to the nearest cluster, or to a new one. Return it if it may be a new track, or else −1."""
    tuning = p.tuning
    for m in range(len(b.gain)):
        p.delay[LATEST, m], p.gain[LATEST, m] = b.delay[m], b.gain[m]
    _settle(p, LATEST)
    n, least, lightest = -1, 1.0, -1
    step_s, p.last = b.step_s * (now > p.last), now
    for other in range(CLUSTERS):
        if p.mass[other]:
            p.support[other] = p.support[other] * (1 - step_s / tuning.support_s) + 1e-9
            p.mass[other] = max(p.mass[other] * (1 - step_s / tuning.mass_s), LEAST_MASS)
            p.evidence[other] = min(p.evidence[other] * (1 - step_s / tuning.mass_s) + 1e-9, p.mass[other])
            reach = _distance(p, other, LATEST) / (tuning.join_held if p.held[other] else tuning.join)
            if reach < least:
                n, least = other, reach
        if not p.held[other] and (lightest < 0 or p.mass[other] < p.mass[lightest]):
            lightest = other
    if n < 0:
        n = lightest
        p.mass[n], p.evidence[n], p.born[n] = 0.0, 0.0, now
        for m in range(len(b.gain)):
            p.weight[n, m] = p.gain[n, m] = p.unsure[n, m] = 0.0
    novelty, risen = _novelty(p, n, b)
    trust = min(1.0, risen / tuning.steady_trust) if p.held[n] and p.evidence[n] < tuning.move_evidence else 1.0
    if not (b.pooling and p.held[n] and p.evidence[n] > tuning.move_evidence):  # what is left over would mislead it
        _follow(p, n, b, trust * (tuning.wary_trust if p.wary[n] else 1.0))
    p.roused = 0
    for other in range(CLUSTERS):
        p.roused |= int(p.support[other] > tuning.waking_support) << other
    if b.pooling and not urgent:
        novelty *= tuning.pool_trust
    p.evidence[n] += novelty * risen
    p.mass[n] += novelty + tuning.urgent_mass * urgent
    if novelty * risen > tuning.heard:
        p.heard[n] = now
    if p.held[n]:
        for other in range(CLUSTERS):
            if p.mass[other] and other != n:
                p.mass[other] = max(p.mass[other] - tuning.leak * novelty, LEAST_MASS)
    return n if not p.held[n] and p.mass[n] > tuning.trial_mass else -1


@inline
def _own_microphone(p: Clusters, n: int) -> int:
    """The slot that is much stronger than every other, or −1."""
    size = p.gain.shape[1]
    for own in range(size):
        weaker = 0
        for m in range(size):
            weaker += abs(p.gain[n, own]) > p.tuning.own_microphone * abs(p.gain[n, m])
        if weaker == size - 1:
            return own
    return -1


@kernel
def settle(p: Clusters, n: int) -> None:
    _settle(p, n)


@kernel
def distance(p: Clusters, a: int, b: int) -> float:
    """As `_distance`, but two clusters at one talker's own microphone are near: its bleed has no reliable delays."""
    own = _own_microphone(p, a)
    if own >= 0 and own == _own_microphone(p, b) and p.gain.shape[1] > 2:
        return min(_distance(p, a, b), p.tuning.join_held)
    return _distance(p, a, b)
