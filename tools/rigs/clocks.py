"""Two sound cards whose crystals disagree, simulated around the real playback buffer."""

from dataclasses import dataclass, field

import numpy as np

from rtstf.audio.devices.playout import Playout

TONE_HZ = 440
JITTER_S = 0.001  # by which any callback may be late
RAMP_S = 10  # the period of the second channel, which tells the time of capture


@dataclass
class Heard:
    dropped: int = 0
    roughness: float = 0  # the most by which a sample leaves the pure tone that its neighbours describe
    largest_step: float = 0
    delays: list[float] = field(default_factory=list)  # seconds from capture to playing, once a second


def play_tone(
    seconds: float, drift: float, source: int, device: int, *, block_s: float, stall: tuple[float, float] = (0, 0)
) -> Heard:
    """Play a tone from a card that runs `drift` fast. Blocks captured during the `stall` all come at its end."""
    rng, playout, heard = np.random.default_rng(0), Playout(source, device, 2), Heard()
    taken, given = round(block_s * source), round(block_s * device)
    real_rate = source * (1 + drift)
    bend = 2 * np.cos(2 * np.pi * TONE_HZ * (1 + drift) / device)
    captured, tone = 0, np.zeros(2)
    for start in range(0, round(seconds * device), given):
        now = start / device
        while (stamp := (captured + taken) / real_rate) <= now and not stall[0] <= now < stall[1]:
            frames = captured + np.arange(taken)
            block = np.c_[np.sin(2 * np.pi * TONE_HZ * frames / source), (frames / real_rate + 0.5) % RAMP_S]
            playout.push(block.astype(np.float32), stamp + rng.uniform(0, JITTER_S))
            captured += taken
        block = playout.pull(given, now + rng.uniform(0, JITTER_S))
        tone = np.r_[tone[-2:], block[:, 0]]
        if now >= 1:
            heard.roughness = max(heard.roughness, np.abs(tone[2:] - bend * tone[1:-1] + tone[:-2]).max())
            heard.largest_step = max(heard.largest_step, np.abs(np.diff(tone)).max())
            if start % device < given and block[-1].any():
                heard.delays.append((now + (given - 1) / device + 0.5 - float(block[-1, 1])) % RAMP_S)
    heard.dropped = playout.dropped
    return heard
