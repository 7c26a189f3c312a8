"""A stream for each talker, for outputs that can grow.

They can also wait. So a provisional voice's first words are held until it is known whose they are, and a voice that
proves to be nobody new leaves no stream behind.
"""

from collections import deque
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from rtstf.engine.blocks import Block
from rtstf.engine.frontend.transform import Stft
from rtstf.engine.voices import Voice


class TalkerStreams:
    def __init__(self, transform: Stft) -> None:
        self._transform = transform
        self._hops: deque[list[tuple[Voice, NDArray[np.float32]]]] = deque([[]])
        self._sounding: dict[int, Voice] = {}  # by row
        self._start = -transform.framing.latency  # where the oldest hop lies in the input
        self._given = 0

    def add(self, voices: Iterable[Voice]) -> None:
        """Take the hop that was just synthesised."""
        self._sounding |= {voice.row: voice for voice in voices}
        self._hops.append([(self._sounding[row], samples) for row, samples in self._transform.finished(self._sounding)])

    def take(self, talkers: int) -> Block:
        """The next `(frames, talkers)`, aligned with the input, as far as all their voices are settled."""
        hop, hops = self._transform.framing.hop, self._hops
        ready = next(
            (n for n, parts in enumerate(hops) if any((o := v.owner()) and o.kind == "provisional" for v, _ in parts)),
            len(hops),
        )
        end = max(
            self._given, min(self._start + ready * hop, self._transform.position - self._transform.framing.latency)
        )
        block = np.zeros((talkers, ready * hop), np.float32)
        for n in range(ready):
            for voice, samples in hops[n]:
                if (owner := voice.owner()) and owner.talker:
                    block[owner.talker - 1, n * hop : (n + 1) * hop] += samples
        block, self._given = block[:, self._given - self._start : end - self._start], end
        while hops and self._start + hop <= end:
            hops.popleft()
            self._start += hop
        return np.ascontiguousarray(block.T)
