"""A stream's way into the frequency domain and back, for blocks of any size."""

from collections.abc import Callable, Iterable
from copy import deepcopy

import numpy as np
from numpy.typing import NDArray

from rtstf.engine.blocks import Block
from rtstf.engine.config import Config
from rtstf.engine.frontend.selection import MOST_MICROPHONES, Selection
from rtstf.engine.frontend.stft import Fourier, Framing, Stream, backward, cut, exchange, forward, overlap_add
from rtstf.engine.tuning import Tuning

Mark = tuple[Stream, int, tuple[int, ...], NDArray[np.float32]]


class Stft:
    def __init__(self, config: Config, tuning: Tuning) -> None:
        self.framing = Framing(config.rate, config.engine, tuning)
        self.stream = Stream(config.microphones, config.columns + config.residual, self.framing)
        self.position = 0  # frames of input so far
        self._columns = config.columns + config.residual
        self._lags: tuple[int, ...] = ()
        self._synthesis = self.framing.synthesis
        self._spectra = Fourier(min(len(config.microphones), MOST_MICROPHONES), self.framing.size)

    @property
    def seconds(self) -> float:
        return self.position / self.framing.rate

    def run(self, block: Block, step: Callable[[float], None]) -> Block:
        """Exchange a block for as much output. After each whole hop, call `step` with the seconds of input so far."""
        stream, hop, frames = self.stream, self.framing.hop, len(block)
        voices, done = np.empty((frames, self._columns), np.float32), 0
        while done < frames:
            taken = exchange(stream, block, voices, done) - done
            done, self.position = done + taken, self.position + taken
            if self.position % hop == 0:
                step(self.position / self.framing.rate)
        return voices

    def align(self, lags: tuple[int, ...]) -> None:
        """From now on, cut every frame so that the microphones are in step."""
        stream, self._lags = self.stream, lags
        stream.waits[:] = max(lags) - np.array(lags) if lags else 0
        self._synthesis, padding = self.framing.synthesis_window(max(lags, default=0))
        stream.overlap[:] = np.roll(stream.overlap, padding - stream.padding, axis=1)
        stream.overlap[:, len(self._synthesis) :], stream.padding = 0, padding

    def analyse(self, selection: Selection) -> Fourier | None:
        """The spectra of the latest frame, or None if it is digital silence."""
        if selection.lags != self._lags:
            self.align(selection.lags)
        if self.stream.silence >= self.framing.size:
            return None
        self._spectra.rows = len(selection.indices)
        cut(self.stream, selection.indices, self.framing.analysis, 0, self._spectra)
        forward(self._spectra)
        return self._spectra

    def synthesise(self, outputs: Fourier, rows: NDArray[np.int64], columns: NDArray[np.int64]) -> None:
        """Add a frame of each output to one of `rows`. `columns` says where each row goes."""
        if outputs.rows:
            backward(outputs)
        overlap_add(self.stream, outputs, self._synthesis, rows, columns)

    def finished(self, rows: Iterable[int]) -> list[tuple[int, NDArray[np.float32]]]:
        """The hop that is now going out, for each of the rows that is not silent."""
        stream = self.stream
        hop = slice(stream.padding, stream.padding + self.framing.hop)
        return [(row, stream.overlap[row, hop].copy()) for row in rows if stream.busy.item(row)]

    def padding(self) -> Block:
        """The silence that pushes the last frames out. It lies at the level of any DC offset."""
        stream = self.stream
        silence = np.zeros((self.framing.latency, stream.microphones.max() + 1), np.float32)
        if not stream.silence:
            silence[:, stream.microphones] = stream.history.mean(1)
        return silence

    def tell(self) -> Mark:
        return deepcopy(self.stream), self.position, self._lags, self._synthesis

    def seek(self, mark: Mark) -> None:
        """Go back to where `tell` was called."""
        self.stream, self.position, self._lags, self._synthesis = mark
