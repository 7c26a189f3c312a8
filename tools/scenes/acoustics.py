"""A quick room for people who move: the first reflections by the image method, and a diffuse tail drawn from a bank.

A response takes a millisecond or two, where `Room.response` takes up to a second, so every pose can have its own.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import fft

from tools.scenes.room import Room

SOUND_SPEED = 343.0  # m/s
ORDERS = np.array([n for n in product(range(-3, 4), repeat=3) if sum(map(abs, n)) <= 3])  # reflections on each axis
EARLY_S = 0.064
LEAD_S = 0.002  # before the sound leaves, so that a fractional delay has room to ring
TAIL_RISE_S = (0.008, 0.04)  # over which the tail takes over from the images
BANK_S = 4.096
BEAM_HZ = 1200  # a mouth is heard all round below this, and mostly ahead above it
TURN_S = 0.25  # the time that a change of pose takes


class Pose(NamedTuple):
    time: float  # s, from which it holds
    position: np.ndarray
    facing: float | None = None  # the mouth's azimuth in degrees, or None for a source that sounds all round


class Acoustics:
    """Carries sounds to a room's microphones. Arrays are `(channels, frames)`."""

    def __init__(self, room: Room, rng: np.random.Generator) -> None:
        self.room, self._rng = room, rng
        volume, (x, y, z) = room.size.prod(), room.size
        self._wall = np.exp(-0.161 * volume / (4 * (x * y + y * z + x * z) * room.rt60))  # Eyring's formula
        self._hz = fft.rfftfreq(round(BANK_S * room.rate), 1 / room.rate).astype(np.float32)
        self._field = self._diffuse_field()
        high = _beaming(self._hz)
        self._bank = fft.irfft(np.stack([self._field * (1 - high), self._field * high]))
        time = np.arange(round(max(room.rt60 * 0.9, EARLY_S) * room.rate)) / room.rate
        decay = 10 ** (-3 * time / (room.rt60 * np.array([1.1, rng.uniform(0.6, 1)]))[:, None, None])
        level = np.sqrt(4 * np.pi * SOUND_SPEED / volume / room.rate * np.interp(time, TAIL_RISE_S, (0, 1)))
        self._decay = (decay * level).astype(np.float32)

    def hear(self, dry: np.ndarray, poses: list[Pose]) -> np.ndarray:
        """A sound from one source, at a gain of 1 a metre away. The more it moves, the more its tail changes."""
        rate, turn = self.room.rate, round(TURN_S * self.room.rate)
        heard = np.zeros((len(self.room.microphones), len(dry)), np.float32)
        starts = [round(pose.time * rate) for pose in poses]
        ramp, tail, last = np.linspace(0, 1, turn, dtype=np.float32), self._tail(), poses[0]
        for pose, start, end in zip(poses, starts, [*starts[1:], len(dry)], strict=True):
            piece = dry[start : end + turn].copy()
            if start:
                piece[:turn] *= ramp[: len(piece)]
            piece[end - start :] *= 1 - ramp[: len(piece[end - start :])]
            if not (sounding := np.flatnonzero(piece)).size:
                continue
            kept = np.exp(-np.linalg.norm(pose.position - last.position) / np.float32([0.2, 0.04]))[:, None, None]
            tail, last = (kept * tail + np.sqrt(1 - kept**2) * self._tail()).astype(np.float32), pose
            response = tail[0] + tail[1] * (1.0 if pose.facing is None else 0.6)
            early = self._early(pose)
            response[:, : early.shape[1]] += early
            _add_convolved(heard[:, start + sounding[0] :], piece[sounding[0] : sounding[-1] + 1], response)
        return heard

    def ventilation(self, frames: int) -> np.ndarray:
        """Steady noise of unit power from all sides, with a random colour."""
        rng = self._rng
        octaves = np.log2(np.maximum(self._hz, 20) / 1000)
        colour_db = np.interp(octaves, np.arange(-5, 5), rng.normal(0, 3, 10)) - rng.uniform(1, 6) * octaves
        colour = 10 ** (colour_db / 20) * np.minimum(1, (self._hz / rng.uniform(40, 200)) ** 2)
        loop = fft.irfft(self._field * colour.astype(np.float32))
        return np.tile(loop / loop.std(), frames // loop.shape[1] + 1)[:, :frames]

    def _diffuse_field(self) -> np.ndarray:
        """The spectra of white noise of unit power, as coherent between microphones as a diffuse field is."""
        microphones, bins, step = self.room.microphones, len(self._hz), 64
        apart = np.linalg.norm(microphones[:, None] - microphones, axis=-1)
        values, vectors = np.linalg.eigh(np.sinc(2 * self._hz[::step, None, None] * apart / SOUND_SPEED))
        roots = ((vectors * np.sqrt(values.clip(0))[:, None]) @ vectors.mT).astype(np.float32)
        white = self._rng.standard_normal((len(roots), len(microphones), 2 * step), np.float32)
        field = (roots @ white).view(np.complex64).transpose(1, 0, 2).reshape(len(microphones), -1)
        return field[:, :bins] * np.float32(np.sqrt(bins))

    def _tail(self) -> np.ndarray:
        """`(2, channels, taps)`: the low and the high band of a new tail."""
        taps = self._decay.shape[-1]
        start = self._rng.integers(self._bank.shape[-1] - taps)
        return self._bank[..., start : start + taps] * self._decay

    def _early(self, pose: Pose) -> np.ndarray:
        room, odd, taps = self.room, ORDERS % 2, round(EARLY_S * self.room.rate)
        source = room.centre + pose.position
        images = ORDERS * room.size + np.where(odd, room.size - source, source)
        rays = (room.centre + room.microphones)[:, None] - images
        metres = np.linalg.norm(rays, axis=-1)
        delay = metres / SOUND_SPEED + LEAD_S
        gain = self._wall ** abs(ORDERS).sum(1) / metres * (delay < EARLY_S - LEAD_S)
        behind = np.zeros_like(gain)
        if pose.facing is not None:
            ahead = np.array([np.cos(np.radians(pose.facing)), np.sin(np.radians(pose.facing)), 0]) * (1 - 2 * odd)
            behind = 0.42 * (1 - (rays * ahead).sum(-1) / metres)
        hz = fft.rfftfreq(taps, 1 / room.rate).astype(np.float32)
        phase = (-2 * np.pi * delay).astype(np.float32)[..., None] * hz
        gains = np.stack([gain, gain * behind], axis=1).astype(np.float32)
        sums = gains @ np.cos(phase) + 1j * (gains @ np.sin(phase))
        return fft.irfft(sums[:, 0] - sums[:, 1] * _beaming(hz), taps)


class Studio(Acoustics):
    """No room and no delays: each sound is panned by its azimuth."""

    def hear(self, dry: np.ndarray, poses: list[Pose]) -> np.ndarray:
        channels, (x, y, _) = len(self.room.microphones), poses[0].position
        pans = abs(np.cos(np.arctan2(y, x) / 2 + np.pi * np.arange(channels) / channels))
        return pans.astype(np.float32)[:, None] * dry


def _beaming(hz: np.ndarray) -> np.ndarray:
    return hz**2 / (hz**2 + BEAM_HZ**2)


def _add_convolved(heard: np.ndarray, dry: np.ndarray, response: np.ndarray) -> None:
    """By overlap-add, which skips digital silence."""
    taps = response.shape[1]
    size = fft.next_fast_len(min(len(dry), 4 * taps) + taps, real=True)
    spectra = fft.rfft(response, size)
    for start in range(0, len(dry), size - taps):
        if (piece := dry[start : start + size - taps]).any():
            into = heard[:, start : start + len(piece) + taps]
            into += fft.irfft(spectra * fft.rfft(piece, size), size)[:, : into.shape[1]]
