"""SI-SDR and BSS Eval of separated sources, from fast_bss_eval. Arrays are `(frames, sources)`."""

from dataclasses import dataclass

import numpy as np
from fast_bss_eval.numpy.metrics import square_cosine_metrics, square_cosine_metrics_length_one_filter
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment

from rtstf.errors import Error
from rtstf.stf.transforms import Floats

LIMIT_DB = 120.0  # scores stop here, so that a perfect or a silent estimate still has a number
FILTER_TAPS = 512  # BSS Eval's usual allowance for distortion
MAX_SCORED = 16  # references: BSS Eval solves for FILTER_TAPS unknowns each, in 1 GB at this count
STRETCH_VALUES = 2**24  # frames × references × estimates scored at once, which bounds the library's memory
LOADING = 1e-13  # keeps the solve regular where a reference is silent or band-limited


@dataclass(frozen=True)
class Score:
    """One reference's scores in dB. All but `reference` are None if no estimate was left for it. Indices are from 0."""

    reference: int
    estimate: int | None = None
    si_sdr: float | None = None
    sdr: float | None = None
    sir: float | None = None
    sar: float | None = None


def si_sdr(references: ArrayLike, estimates: ArrayLike) -> Floats:
    """Return the scale-invariant SDR in dB of every pair, as `(references, estimates)`."""
    true, found = _pair(references, estimates)
    return _decibels(square_cosine_metrics_length_one_filter(_rows(true), _rows(found), with_coh_sar=False))


def best_match(references: ArrayLike, estimates: ArrayLike) -> list[tuple[int, int, float]]:
    """Pair references with estimates for the highest total SI-SDR, and return `(reference, estimate, dB)` for each.

    Indices are from 0. Where the counts differ, the surplus is left out.
    """
    table = si_sdr(references, estimates)
    rows, columns = linear_sum_assignment(table, maximize=True)
    return [(int(r), int(c), float(table[r, c])) for r, c in zip(rows, columns, strict=True)]


def score(references: ArrayLike, estimates: ArrayLike) -> list[Score]:
    """Return each reference's SI-SDR, and BSS Eval's SDR, SIR and SAR, under the matching of `best_match`.

    BSS Eval is left out past `MAX_SCORED` references, and for signals so short that its filters could fit anything.
    """
    true, found = _pair(references, estimates)
    frames, count = true.shape
    matches = best_match(true, found)
    scores = [Score(reference) for reference in range(count)]
    if count > MAX_SCORED or frames <= FILTER_TAPS * count:
        for match in matches:
            scores[match[0]] = Score(*match)
        return scores
    own, any_source = _explained(true, found[:, [estimate for _, estimate, _ in matches]])
    for column, (reference, estimate, invariant) in enumerate(matches):
        target, sources = own[reference, column], any_source[column]
        sdr, sir, sar = _decibels(np.array([target, target / (sources or 1), sources])).tolist()
        scores[reference] = Score(reference, estimate, invariant, sdr, sir, sar)
    return scores


def _explained(true: Floats, found: Floats) -> tuple[Floats, Floats]:
    """Return the share of each estimate's energy that each filtered reference explains, and that all do together."""
    longest = 2 ** int(np.log2(STRETCH_VALUES / true.shape[1] ** 2))
    stretches = -(-len(true) // longest)
    own, any_source = np.zeros((true.shape[1], found.shape[1])), np.zeros(found.shape[1])
    total = np.einsum("nk,nk->k", found, found)
    for part, estimate in zip(np.array_split(true, stretches), np.array_split(found, stretches), strict=True):
        weight = np.einsum("nk,nk->k", estimate, estimate) / np.where(total > 0, total, 1)
        each, together = square_cosine_metrics(_rows(part), _rows(estimate), FILTER_TAPS, load_diag=LOADING)
        own += weight * each
        any_source += weight * together[0]
    return own, any_source


def _pair(references: ArrayLike, estimates: ArrayLike) -> tuple[Floats, Floats]:
    true, found = np.asarray(references, np.float64), np.asarray(estimates, np.float64)
    for name, signals in (("references", true), ("estimates", found)):
        if signals.ndim != 2 or not 0 < signals.shape[1] < len(signals):
            raise Error(f"the {name} have the shape {signals.shape}: give (frames, sources)")
        if not np.isfinite(signals).all():
            raise Error(f"the {name} hold NaN or infinite samples: remove them first")
    if len(true) != len(found):
        raise Error(f"the references have {len(true)} frames and the estimates {len(found)}: make them equally long")
    if not (heard := true.any(axis=0)).all():
        raise Error(f"reference {heard.argmin() + 1} is silent, so nothing can be scored against it: leave it out")
    return true, found


def _rows(signals: Floats) -> Floats:
    """One signal a row, at a peak of 1: the library takes a very quiet signal for silence."""
    rows = np.array(signals.T, order="C")
    peaks = np.abs(rows).max(axis=1, keepdims=True)
    rows /= np.where(peaks > 0, peaks, 1)
    return rows


def _decibels(share: Floats) -> Floats:
    least = 10 ** (-LIMIT_DB / 10)
    return np.asarray(10 * np.log10(np.clip(share, least, 1) / np.clip(1 - share, least, 1)))
