"""Blind separation of instantaneous mixtures, x = A s, by space-time-frequency diversity.

Signals are `(samples, channels)`, and a mixing matrix is `(channels, sources)`. See docs/instantaneous.md.
"""

from rtstf.stf.directions import count_sources
from rtstf.stf.estimate import Estimate
from rtstf.stf.likelihood import Step
from rtstf.stf.measures import Disjointness, disjointness, efficiency, performance_index, sumeff
from rtstf.stf.paper import Search, maximise_likelihood, stf_all, stf_er, stf_oracle
from rtstf.stf.soft import stf_soft
from rtstf.stf.transforms import FD, TD, TF, Transform

__all__ = [
    "FD",
    "TD",
    "TF",
    "Disjointness",
    "Estimate",
    "Search",
    "Step",
    "Transform",
    "count_sources",
    "disjointness",
    "efficiency",
    "maximise_likelihood",
    "performance_index",
    "stf_all",
    "stf_er",
    "stf_oracle",
    "stf_soft",
    "sumeff",
]
