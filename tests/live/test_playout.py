"""Two simulated clocks around the buffer that feeds an output device."""

import numpy as np
import pytest

from rtstf.audio.devices.playout import Playout
from tools.rigs.clocks import TONE_HZ, play_tone


@pytest.mark.parametrize(("drift", "rates"), [(200e-6, (16_000, 16_000)), (-200e-6, (16_000, 11_025))])
def test_drifting_clocks_play_without_clicks_or_growth(drift, rates):
    heard = play_tone(300, drift, *rates, block_s=0.032)  # uncorrected, the delay would move by two blocks
    assert heard.dropped == 0
    assert heard.roughness < 1e-3
    assert heard.delays[-1] == pytest.approx(heard.delays[0], abs=0.003)
    assert max(heard.delays) < 3 * 0.032  # the device's own block, and two more


def test_a_stall_costs_its_own_length_and_no_delay():
    heard = play_tone(20, 0, 16_000, 16_000, block_s=0.016, stall=(10, 12))
    assert heard.dropped == pytest.approx(2 * 16_000, abs=512)
    assert heard.delays[-1] == pytest.approx(heard.delays[5], abs=0.001)
    assert heard.largest_step < 2.5 * (2 * np.pi * TONE_HZ / 16_000)  # both ends of the gap are faded


@pytest.mark.parametrize(("source", "device", "hertz", "gain"), [
    (16_000, 48_000, 6000, 1), (48_000, 44_100, 15_000, 1), (48_000, 16_000, 5000, 1), (48_000, 16_000, 11_000, 0)
])  # fmt: skip
def test_the_band_is_kept_and_nothing_folds_into_it(source, device, hertz, gain):
    playout = Playout(source, device, 1)
    tone = np.sin(2 * np.pi * hertz * np.arange(source) / source).astype("f4").reshape(100, -1, 1)
    blocks = []
    for number, block in enumerate(tone):
        playout.push(block, number / 100)
        blocks.append(playout.pull(device // 100, number / 100))
    heard = np.concatenate(blocks[50:])[:, 0]
    angle = 2 * np.pi * hertz * np.arange(len(heard)) / device
    waves = np.c_[np.sin(angle), np.cos(angle)]
    fit = np.linalg.lstsq(waves, heard, rcond=None)[0]
    assert np.hypot(*fit) == pytest.approx(gain, abs=2e-3)
    assert np.std(heard - waves @ fit) < 1e-3


def test_one_clock_gives_the_same_samples_two_blocks_later():
    playout, rng = Playout(16_000, 16_000, 2, locked=True), np.random.default_rng(0)
    blocks = rng.normal(size=(200, 160, 2)).astype("f4")
    heard = []
    for number, block in enumerate(blocks):
        heard.append(playout.pull(160, number / 100 + rng.uniform(0, 0.002)))
        playout.push(block, number / 100 + rng.uniform(0, 0.002))
    np.testing.assert_array_equal(heard[3:], blocks[1:-2])
    assert playout.dropped == 0
