"""A stream's way into the frequency domain and back, for blocks of any size."""

from collections.abc import Callable
from copy import deepcopy

import numpy as np

from rtstf.engine.blocks import Block
from rtstf.engine.config import Config
from rtstf.engine.frontend.selection import MOST_MICROPHONES, Selection
from rtstf.engine.frontend.stft import Fourier, Framing, Stream, backward, cut, exchange, forward, overlap_add
from rtstf.engine.tuning import Tuning


class Transform:
    def __init__(self, config: Config, tuning: Tuning) -> None:
        self.framing = Framing(config.rate, config.engine, tuning)
        self.stream = Stream(config.microphones, config.columns, self.framing)
        self.position = 0  # frames of input so far
        self._columns = config.columns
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

    def analyse(self, selection: Selection) -> Fourier | None:
        """The spectra of the latest frame, or None if it is digital silence."""
        if self.stream.silence >= self.framing.size:
            return None
        self._spectra.rows = len(selection.indices)
        cut(self.stream, selection.indices, self.framing.analysis, 0, self._spectra)
        forward(self._spectra)
        return self._spectra

    def synthesise(self, outputs: Fourier) -> None:
        """Add a frame of each output to the stream."""
        if outputs.rows:
            backward(outputs)
        overlap_add(self.stream, outputs, self.framing.synthesis)

    def padding(self) -> Block:
        """The silence that pushes the last frames out. It lies at the level of any DC offset."""
        stream = self.stream
        silence = np.zeros((self.framing.latency, stream.microphones.max() + 1), np.float32)
        if not stream.silence:
            silence[:, stream.microphones] = stream.history.mean(1)
        return silence

    def tell(self) -> tuple[Stream, int]:
        return deepcopy(self.stream), self.position

    def seek(self, mark: tuple[Stream, int]) -> None:
        """Go back to where `tell` was called."""
        self.stream, self.position = mark
