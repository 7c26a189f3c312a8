"""The engine for whole recordings."""

from functools import partial

import numpy as np

import rtstf
from rtstf.separator import RecordingSeparator
from rtstf.settings import resolve
from tests.conftest import room_scene

from .streams import level_db


def test_stretches_join_and_blocks_do_not_matter():
    scene = room_scene(2, seconds=45, azimuths=(40, 160))
    whole, pieces = (
        np.concatenate(list(RecordingSeparator(16_000, 4, resolve()).run(partial(np.array_split, scene.mix, count))))
        for count in (1, 37)
    )
    np.testing.assert_array_equal(pieces, whole)
    gains = [scene.gain(whole, start, start + 2) for start in range(0, 44, 2)]
    assert min(gains) > 10


def test_a_talker_has_an_output_from_the_first_sample(three_talkers):
    late, early = (
        three_talkers.gain(rtstf.separate(three_talkers.mix, 16_000, causal=c).audio, 0, 1.5) for c in (True, False)
    )
    assert early > late + 5


def test_one_output_loses_neither_of_two_talkers():
    scene = room_scene((((0, 5),), ((8, 13),)), seconds=13, azimuths=(40, 160))
    result = rtstf.separate(scene.mix, 16_000, 1)
    for start, end in ((0, 5), (8, 9), (9, 13)):
        span = slice(start * 16_000, end * 16_000)
        assert abs(level_db(result.audio[span]) - level_db(scene.mix[span])) < 2
