"""Plays one clock's audio on another's, at a fixed delay.

The read position moves on with the output device whether or not audio has come, so a stall costs the audio that
was late and never adds delay. Drift between the clocks is taken up by reading a little faster or slower. Two
devices that share a clock have no drift, and get their samples untouched.
"""

import math
from statistics import median_low

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Audio = NDArray[np.float32]

HOLD_BLOCKS = 1.75  # one because the devices' blocks need not line up, and the rest to separate in; under two in all
LOCKED_HOLD_BLOCKS = 2  # on one clock the blocks do line up, and only whole ones are of any use
WINDOW_S = 1.0  # the delay is the median over this long, which ignores late callbacks
FIRST_WINDOW_S = 0.25  # the same after a jump, which rests on one measurement and so is put right at once
SETTLED_S = 0.002  # an error that is not worth that second jump
STEER_S = 10.0  # the time constant of the drift correction: slow, so that jitter is not heard as pitch
MAX_STEER = 1e-3  # 1.7 cents, and five times the worst drift between two sound cards
FADE_S = 0.002  # smooths the step at either end of a gap

# The interpolator is our own because soxr's variable-rate one holds back 240 frames: half of the whole allowance.
LOBES = 16  # of the sinc, on each side
PHASES = 2048  # positions between two frames; rounding to one of them leaves noise under −65 dB
KAISER_BETA = 8.0  # an 80 dB stop band


class Playout:
    """`push` blocks as they come, and `pull` what the device asks for.

    `slack` is extra delay, in seconds. `locked` says that one clock drives both devices, in blocks of one size.
    """

    def __init__(
        self, input_rate: int, output_rate: int, channels: int, slack: float = 0, locked: bool = False
    ) -> None:
        self.dropped = 0  # input frames, not counting silence, that came too late to play
        self.delay = 0.0  # the seconds that are added, beyond the two devices' own blocks
        self._rate, self._output_rate, self._slack = input_rate, output_rate, slack
        self._taps = _sinc_table(min(1, output_rate / input_rate))
        self._locked = locked
        self._reach = 0 if locked else self._taps.shape[1] // 2  # the frames needed on either side of one
        self._fade = np.linspace(1, 0, round(FADE_S * output_rate), dtype=np.float32)[:, None]
        self._held = np.zeros((channels, 0), np.float32)  # ends at frame `_received`
        self._received = 0
        self._stamp: float | None = None
        self._input_block = self._output_block = 0.0  # seconds, the longest so far
        self._position = math.inf  # of the next frame to play, in input frames
        self._played = 0  # the input frames before this have been played or counted
        self._errors: list[float] = []
        self._measured = 0.0  # seconds that `_errors` spans
        self._settled = self._flowing = False
        self._drift = self._steer = 0.0
        self._last = np.zeros(channels, np.float32)

    def push(self, block: Audio, stamp: float) -> None:
        """Add `(frames, channels)` whose last frame was captured at `stamp`."""
        self._held = np.concatenate([self._held, block.T], axis=1)
        self._received += len(block)
        self._stamp = stamp
        self._input_block = max(self._input_block, len(block) / self._rate)

    def pull(self, frames: int, now: float) -> Audio:
        """Return the next `(frames, channels)` for a device that asks at `now`."""
        out = np.zeros((frames, len(self._held)), np.float32)
        if self._stamp is None:
            return out
        jumped = self._follow(frames / self._output_rate, now - self._stamp)
        self._discard()
        step = self._rate / self._output_rate * (1 + self._steer)
        end = self._position + frames * step
        flowing = math.ceil(end) + self._reach <= self._received
        if flowing:
            out = self._held[:, :frames].T.copy() if self._locked else self._interpolate(frames, step)
            self._played = max(self._played, math.floor(end))
        if jumped or flowing != self._flowing:
            fade = self._fade[:frames]
            out[: len(fade)] += fade * (self._last - out[0])
        self._position, self._flowing, self._last = end, flowing, out[-1]
        return out

    def _follow(self, seconds: float, age: float) -> bool:
        """Steer the delay to its target, or jump there if it is far off. Return whether it jumped."""
        wanted = self._wanted(seconds, age)
        error = (wanted - self._position) / self._rate  # positive when the delay is too long
        if error < -self.delay and self._position + self._reach >= self._received:  # starved, though audio is fresh
            return self._jump(wanted, settled=False)
        self._errors.append(error)
        self._measured += seconds
        if self._measured < (WINDOW_S if self._settled else FIRST_WINDOW_S):
            return False
        error = median_low(self._errors)
        if abs(error) > (self.delay / 2 if self._settled and not self._locked else SETTLED_S):
            return self._jump(self._position + error * self._rate, settled=not self._settled)
        if not self._locked:  # proportional and integral, critically damped
            self._drift = _limited(self._drift + error * self._measured / (2 * STEER_S) ** 2)
            self._steer = _limited(self._drift + error / STEER_S)
        self._errors, self._measured, self._settled = [], 0.0, True
        return False

    def _wanted(self, seconds: float, age: float) -> float:
        """Return where a block of this length should start, when the newest input is this old."""
        if self._locked:
            self.delay = hold(seconds, locked=True) + self._slack
            return self._received + round((seconds * (round(age / seconds) - 1) - self.delay) * self._rate)
        self._output_block = max(self._output_block, seconds)
        self.delay = hold(max(self._input_block, self._output_block), locked=False) + self._slack
        return self._received + (age - self._input_block - self.delay) * self._rate

    def _jump(self, position: float, *, settled: bool) -> bool:
        self._position, self._steer = round(position), self._drift
        self._errors, self._measured, self._settled = [], 0.0, settled
        return True

    def _discard(self) -> None:
        """Count what the position has passed unplayed, and hold just what the next read needs."""
        first, position = self._received - self._held.shape[1], math.floor(self._position)
        passed = min(position, self._received)
        if passed > self._played:
            self.dropped += int(self._held[:, max(0, self._played - first) : max(0, passed - first)].any(axis=0).sum())
            self._played = passed
        surplus = position - self._reach - first
        self._held = self._held[:, surplus:] if surplus >= 0 else np.pad(self._held, ((0, 0), (-surplus, 0)))

    def _interpolate(self, frames: int, step: float) -> Audio:
        whole, phase = np.divmod(((self._position % 1 + step * np.arange(frames)) * PHASES).astype(np.intp), PHASES)
        windows = sliding_window_view(self._held, 2 * self._reach + 1, axis=1)[:, whole]
        out: Audio = np.einsum("cft,ft->fc", windows, self._taps[phase])
        return out


def hold(block: float, *, locked: bool) -> float:
    """Return the seconds for which audio waits here, apart from any slack, when the longer block lasts this long."""
    return block * (LOCKED_HOLD_BLOCKS if locked else HOLD_BLOCKS)


def _limited(steer: float) -> float:
    return max(-MAX_STEER, min(MAX_STEER, steer))


def _sinc_table(band: float) -> Audio:
    """Return `(PHASES, taps)` of a low-pass filter that keeps this share of the input's band."""
    reach = math.ceil(LOBES / band)
    offsets = np.arange(-reach, reach + 1) - np.arange(PHASES)[:, None] / PHASES
    taps = np.sinc(band * offsets) * np.i0(KAISER_BETA * np.sqrt(1 - (offsets / (reach + 1)) ** 2))
    table: Audio = (taps / taps.sum(axis=1, keepdims=True)).astype(np.float32)
    return table
