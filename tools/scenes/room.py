"""A shoebox room by the image method. Positions are (x, y, z) in metres from the centre of the microphones."""

from dataclasses import astuple, dataclass
from importlib.metadata import version

import numpy as np
from scipy.signal import oaconvolve

from tools.cache import remembered

SMALLEST, LARGEST = (5.0, 4.6, 2.6), (7.5, 6.0, 3.2)  # m: from a living room to a meeting room
TABLE_HEIGHT = 0.9  # m
OFF_CENTRE = 0.35  # m: an array in the exact middle would hear opposite walls at the same instant
SEAT_DISTANCE = (0.9, 1.7)  # m
MOUTH_HEIGHT = (0.2, 0.5)  # m over the table
LEAST_GAP = 40  # degrees between neighbours at a table


def circle(count: int, diameter: float = 0.064) -> np.ndarray:
    """Microphones on a level circle, counter-clockwise from +x. Two make a pair along x."""
    return polar(np.arange(count) * 360 / count, diameter / 2, 0)


def polar(azimuth: np.ndarray, distance: np.ndarray | float, height: np.ndarray | float) -> np.ndarray:
    """Positions from degrees and metres."""
    angle = np.radians(azimuth)
    return np.stack(np.broadcast_arrays(distance * np.cos(angle), distance * np.sin(angle), height), axis=-1)


def spread(rng: np.random.Generator, count: int, first: float, last: float) -> np.ndarray:
    """Draw azimuths between two bounds, no two closer than LEAST_GAP, in random order."""
    slack = np.sort(rng.uniform(0, last - first - LEAST_GAP * (count - 1), count))
    return rng.permutation(first + slack + LEAST_GAP * np.arange(count))


def around(rng: np.random.Generator, count: int) -> np.ndarray:
    """Draw azimuths on the whole circle."""
    return rng.uniform(0, 360) + spread(rng, count, 0, 360 - LEAST_GAP)


def seats(rng: np.random.Generator, azimuths: np.ndarray) -> np.ndarray:
    """Draw a mouth's position for each azimuth."""
    return polar(azimuths, rng.uniform(*SEAT_DISTANCE, len(azimuths)), rng.uniform(*MOUTH_HEIGHT, len(azimuths)))


def convolve(dry: np.ndarray, response: np.ndarray) -> np.ndarray:
    """Pass `(frames,)` through `(taps, channels)`, and keep the length."""
    return oaconvolve(dry[:, None], response, axes=0)[: len(dry)]


@dataclass(frozen=True)
class Room:
    size: np.ndarray
    centre: np.ndarray  # of the microphones, from a corner
    rt60: float  # s, by Sabine's formula
    microphones: np.ndarray
    rate: int
    facing: tuple[float, ...] = ()  # each microphone's azimuth if they are cardioids; otherwise they hear all round

    @classmethod
    def draw(cls, rng: np.random.Generator, microphones: np.ndarray, rate: int, rt60: float = 0.3) -> "Room":
        size = rng.uniform(SMALLEST, LARGEST)
        centre = np.append(size[:2] / 2 + rng.uniform(-OFF_CENTRE, OFF_CENTRE, 2), TABLE_HEIGHT)
        return cls(size, centre, rt60, microphones, rate)

    def response(self, position: np.ndarray) -> np.ndarray:
        """Return the `(taps, channels)` impulse response from one position."""
        inputs = (version("pyroomacoustics"), *astuple(self), position)
        return remembered("responses", inputs, lambda: self._simulate(position))

    def hear(self, dry: np.ndarray, path: np.ndarray) -> np.ndarray:
        """Return `(frames, channels)`: a sound made at one position, or along `(stops, 3)` evenly spaced in time."""
        if path.ndim == 1:
            return convolve(dry, self.response(path))
        heard = np.zeros((len(dry), len(self.microphones)), np.float32)
        stride = len(dry) / (len(path) - 1)
        for stop, position in enumerate(path):
            span = np.arange(max(0, int((stop - 1) * stride)), min(len(dry), int((stop + 1) * stride)))
            share = np.maximum(0, 1 - np.abs(span / stride - stop))  # the shares of all stops sum to 1
            piece = oaconvolve((dry[span] * share)[:, None], self.response(position), axes=0)[: len(dry) - span[0]]
            heard[span[0] : span[0] + len(piece)] += piece
        return heard

    def corners(self) -> np.ndarray:
        """Four positions near the corners, where machines and doors are."""
        return self.size * [[0.1, 0.1, 0.3], [0.1, 0.9, 0.8], [0.9, 0.1, 0.6], [0.9, 0.9, 0.2]] - self.centre

    def _simulate(self, position: np.ndarray) -> np.ndarray:
        import pyroomacoustics as pra

        absorption, order = pra.inverse_sabine(self.rt60, self.size)
        box = pra.ShoeBox(self.size, fs=self.rate, materials=pra.Material(absorption), max_order=order)
        box.add_source(self.centre + position)
        patterns = [pra.directivities.Cardioid(pra.directivities.DirectionVector(angle)) for angle in self.facing]
        box.add_microphone_array((self.centre + self.microphones).T, directivity=patterns or None)
        box.compute_rir()
        taps = min(int(1.5 * self.rt60 * self.rate), *(len(each[0]) for each in box.rir))
        return np.stack([each[0][:taps] for each in box.rir], axis=1).astype(np.float32)
