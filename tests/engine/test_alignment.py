"""Streams that lag by different amounts."""

import numpy as np

from rtstf.engine.alignment import Aligner


def test_streams_come_out_in_step_however_they_are_cut():
    rng, ramp = np.random.default_rng(0), np.arange(1000)
    lags = (0, 7, 300)
    streams = [np.split(np.r_[np.full(lag, -1), ramp], np.sort(rng.integers(1000, size=40))) for lag in lags]
    aligner = Aligner(*lags)
    pushed = [aligner.push(*blocks) for blocks in zip(*streams, strict=True)]
    assert all(len({len(part) for part in parts}) == 1 and all(part.base is None for part in parts) for parts in pushed)
    for parts in zip(*pushed, strict=True):
        np.testing.assert_array_equal(np.concatenate(parts), ramp)
