"""The short-time Fourier transform, by overlap-add, for blocks of any size."""

import numpy as np
from numpy.typing import NDArray
from rocket_fft import c2r, good_size, r2c

from rtstf.engine.config import EngineSettings
from rtstf.engine.simd.kernels import kernel
from rtstf.engine.simd.lanes import row
from rtstf.engine.simd.options import BAND, TILES_A_BAND, WIDTH
from rtstf.engine.simd.records import Floats1, Floats2, Input, Ints, Record, Spectra, zeros
from rtstf.engine.tuning import Tuning
from rtstf.engine.voices import ROWS

LOUDEST = np.float32(1e10)  # samples are clipped here, above any integer format, so that their powers fit float32
QUIETEST = np.float32(1e-12)  # and are zero below here, so that their powers are never denormal
TINY = 1e-24  # a power that stands for silence
MOST_LAG_S, LAG_WINDOW_S = 0.024, 0.128  # by which a microphone may be late, and the window in which that is found
FFT_ROWS = 4  # the FFT vectorises across this many rows, and takes longer for two or three


def round_up(count: int, step: int) -> int:
    return -(-count // step) * step


def window_size(samples: float) -> int:
    """The next length that has a fast FFT and is a whole number of bands."""
    return BAND * int(good_size(round_up(round(samples), BAND) // BAND, True))


class Framing:
    """How a stream is cut into frames, in samples, and the windows that put it together again exactly.

    The pair is asymmetric (Mauler and Martin, 2007): the analysis window is long, for resolution, and the synthesis
    window covers only its last `latency` samples. The older of those were seen better, and count for more.
    """

    def __init__(self, rate: int, engine: EngineSettings, tuning: Tuning) -> None:
        self.rate = rate
        self.hop = int(engine.hop_ms * rate / 1000)
        self.latency = self.hop * int(engine.latency_ms / engine.hop_ms)
        self.size = window_size(engine.window_ms * rate / 1000)
        self.hop_s, self.bin_hz = self.hop / rate, rate / self.size

        fall = min(round(tuning.window_fall * self.latency), self.size // 2)
        analysis = np.r_[_rise(self.size - fall) ** tuning.window_lean, _rise(fall)[::-1]]
        self._shape, self._tuning = analysis, tuning
        analysis = analysis / analysis.sum()
        self.analysis, (self.synthesis, self.padding) = analysis.astype(np.float32), self.synthesis_window(0)
        self.lag_s = float(np.average(np.arange(self.size, 0, -1), weights=analysis**2)) / rate  # of a frame's middle

    def synthesis_window(self, wait: int) -> tuple[NDArray[np.float32], int]:
        """For frames that end `wait` samples ago: the window, and the zeros that it starts with.

        It is that much shorter, so that waiting for a late microphone adds no latency, as long as frames still overlap.
        """
        length = max(self.latency - wait, self.hop + self.hop // 4)
        shape, ramp = self._shape[-length:], round(self._tuning.fade_in * length)
        product = shape**self._tuning.fade_out * np.r_[_rise(ramp) ** 2, np.ones(length - ramp)]
        product /= np.resize(np.pad(product, (0, -length % self.hop)).reshape(-1, self.hop).sum(0), length)
        padding = round_up(self.latency, BAND) - length
        return np.pad(product / (shape / self._shape.sum()), (padding, 0)).astype(np.float32), padding

    def tiles(self, hz: float) -> int:
        """The tiles of `WIDTH` bins in the whole bands that come nearest to covering `hz`, within the spectrum."""
        return TILES_A_BAND * max(1, min(round(hz / self.bin_hz / BAND), self.size // 2 // BAND))


def _rise(length: int) -> NDArray[np.float64]:
    return np.sin((np.arange(length) + 0.5) / length * np.pi / 2)


def hann(samples: float) -> NDArray[np.float32]:
    """Of the next `window_size`, and with a sum of 1."""
    size = window_size(samples)
    return np.array(np.sin(np.arange(size) / size * np.pi) ** 2 * 2 / size, np.float32)


class Fourier(Record):
    """Rows of samples and their spectra. The spectra are padded, so that whole lanes can be read past their end."""

    rows: int
    samples: Floats2
    spectra: Spectra
    axis: Ints

    def __init__(self, rows: int, size: int) -> None:
        self.rows, self.axis = rows, np.array([1])
        self.samples = zeros(round_up(rows, FFT_ROWS), size)
        self.spectra = zeros(len(self.samples), round_up(size // 2 + 1, BAND), dtype=np.complex64)


@kernel
def forward(f: Fourier) -> None:
    rows = 1 if f.rows == 1 else (f.rows + FFT_ROWS - 1) // FFT_ROWS * FFT_ROWS
    r2c(f.samples[:rows], f.spectra[:rows, : f.samples.shape[1] // 2 + 1], f.axis, True, 1.0, 1)


@kernel
def backward(f: Fourier) -> None:
    rows = 1 if f.rows == 1 else (f.rows + FFT_ROWS - 1) // FFT_ROWS * FFT_ROWS
    c2r(f.spectra[:rows, : f.samples.shape[1] // 2 + 1], f.samples[:rows], f.axis, False, 1 / f.samples.shape[1], 1)


class Stream(Record):
    """The latest input and the unfinished output."""

    hop: int
    padding: int  # zeros at the start of the synthesis window
    filled: int  # samples of the current hop so far
    oldest: int  # where the history starts
    silence: int  # zero samples in a row, on all microphones
    bad_samples: int
    begun: bool
    microphones: Ints  # the block's columns to take
    waits: Ints  # (microphones,): by how much each is delayed, to be in step with the latest
    history: Floats2  # (microphones, 2 × (window + hop)): a ring, written twice so that a window is contiguous
    overlap: Floats2  # (rows, synthesis window + hop): each voice's hop now going out, and the sums after it
    busy: Ints  # (rows,): the hops until it is silent
    ready: Floats2  # (hop, columns): what is going out

    def __init__(self, microphones: tuple[int, ...], columns: int, framing: Framing) -> None:
        kept = (
            max(framing.size, window_size(LAG_WINDOW_S * framing.rate)) + framing.hop + round(MOST_LAG_S * framing.rate)
        )
        self.hop, self.microphones, self.silence = framing.hop, np.array(microphones), kept
        self.padding, self.waits = framing.padding, np.zeros(len(microphones), np.int64)
        self.history = zeros(len(microphones), 2 * kept)
        self.overlap = zeros(ROWS, len(framing.synthesis) + framing.hop)
        self.busy, self.ready = np.zeros(ROWS, np.int64), zeros(framing.hop, columns)


@kernel
def exchange(s: Stream, block: Input, voices: Floats2, start: int) -> int:
    """Take samples in and give as many out, from `start` to the end of the hop or the block. Return where that is."""
    history, size = s.history, s.history.shape[1] // 2
    count = min(s.hop - s.filled, len(block) - start, size - s.oldest)
    last_sound, bad, oldest = -1 - s.silence, 0, s.oldest
    for m in range(len(history)):
        column, samples, again = s.microphones[m], history[m, oldest:], history[m, oldest + size :]
        for n in range(count):
            samples[n] = block[np.uintp(start + n), np.uintp(column)]
        for n in range(count):
            sample = samples[n]
            finite = abs(sample) < np.float32(np.inf)
            bad += not finite
            sample = sample if finite & (abs(sample) > QUIETEST) else np.float32(0)
            sample = sample if sample < LOUDEST else LOUDEST
            samples[n] = again[n] = sample if sample > -LOUDEST else -LOUDEST
        for n in range(count - 1, max(last_sound, -1), -1):
            if samples[n]:
                last_sound = n
                break
        if not s.begun:  # as if the first sample had always been there, so that a DC offset makes no click
            for n in range(size):
                history[m, n] = history[m, size + n] = history[m, n if n < count else 0]
    s.begun = True
    ready, taken = s.ready[s.filled :], voices[start:]
    for n in range(count):
        for k in range(ready.shape[1]):
            taken[n, k] = ready[n, k]
    s.silence, s.bad_samples = count - 1 - last_sound, s.bad_samples + bad
    s.oldest, s.filled = (s.oldest + count) % size, (s.filled + count) % s.hop
    return start + count


@kernel
def cut(s: Stream, microphones: Ints, window: Floats1, ago: int, f: Fourier) -> None:
    """Put some microphones under a window that ended `ago` samples ago."""
    start = s.oldest + s.history.shape[1] // 2 - len(window) - ago
    for m in range(len(microphones)):
        samples, weights, frame = (
            row(s.history, microphones[m], start - s.waits[microphones[m]]),
            row(window),
            row(f.samples, m),
        )
        for n in range(len(window) // WIDTH):
            frame[n] = samples[n] * weights[n]


@kernel
def overlap_add(s: Stream, f: Fourier, window: Floats1, rows: Ints, columns: Ints) -> None:
    """Move on by a hop, add the end of each of f's rows to one of `rows`, and add each row to one of `columns`."""
    tiles, weights, ready = len(window) // WIDTH, row(window), s.ready
    for r in range(len(s.overlap)):
        if s.busy[r]:
            s.busy[r] -= 1
            sums, later = row(s.overlap, r), row(s.overlap, r, s.hop)
            for t in range(tiles):
                sums[t] = later[t]
    for n in range(f.rows):
        sums, frame = row(s.overlap, rows[n]), row(f.samples, n, f.samples.shape[1] - len(window))
        s.busy[rows[n]] = (len(window) + s.hop - 1) // s.hop
        for t in range(tiles):
            sums[t] += frame[t] * weights[t]
    for n in range(s.hop):
        for k in range(ready.shape[1]):
            ready[n, k] = 0
    for r in range(len(s.overlap)):
        if s.busy[r] and columns[r] >= 0:
            samples, column = s.overlap[r, s.padding :], np.uintp(columns[r])
            for n in range(s.hop):
                ready[n, column] += samples[n]
