"""A part of a long mixture, of bounded size, from which its mixing can be told."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from rtstf.stf.checks import as_signals, check_finite, check_size
from rtstf.stf.transforms import Floats

MOST_SAMPLES = 2**18  # in an excerpt: 6 s of CD audio
MOST_VALUES = 2**22  # samples × channels in an excerpt, which bounds memory
PIECES = 32  # in an excerpt, spread over the mixture
OUTSTANDING = 0.2  # a piece with about this share of one direction's energy is always kept
STILL = 256  # samples: a stretch this long in which no channel moves says nothing, and would pass for sparseness


def excerpt_of(mixture: ArrayLike, sources: int | None = None, most: int = MOST_SAMPLES) -> Floats:
    signals = as_signals(mixture)
    check_size(len(signals), signals.shape[1], sources)
    return excerpt(lambda: [signals], signals.shape[1], most)


def excerpt(read: Callable[[], Iterable[Floats]], channels: int, most: int = MOST_SAMPLES) -> Floats:
    """Join pieces of the mixture, which `read` yields in blocks, twice. A short mixture is kept whole.

    Pieces are drawn evenly along the running sum of their whitened energy. Each direction has an equal part in that
    sum, so a source that is weak, or heard only once, is drawn too.
    """
    most = min(MOST_VALUES // channels, most) // (PIECES * STILL) * (PIECES * STILL)
    size = most // PIECES
    kept: list[Floats] = []
    samples, origin = 0, np.zeros(channels)
    sums, products = np.zeros(channels), np.zeros((channels, channels))
    for piece in _pieces(read(), size):
        origin = origin if samples else piece[0]
        samples += len(piece)
        shifted = piece - origin
        sums += np.ones(len(piece)) @ shifted
        products += shifted.T @ shifted
        if samples <= most:
            kept.append(piece)
    if samples <= most:
        return np.concatenate(kept) if kept else np.zeros((STILL, channels))
    spread = products - np.outer(sums, sums) / samples
    scale = np.sqrt(np.where(np.diag(spread) > 0, np.diag(spread), 1))
    metric = np.linalg.pinv(spread / np.outer(scale, scale), rcond=1e-10, hermitian=True) / np.outer(scale, scale)
    total, mean = float(np.sum(metric * spread)), origin + sums / samples
    kept, running = [], 0.5
    for piece in _pieces(read(), size):
        centred = piece - mean
        whitened = metric @ (centred.T @ centred)  # its eigenvalues: this piece's shares of the directions' energies
        share = (np.trace(whitened) / total + len(piece) / samples) / 2 if total else 0
        outstanding = np.sum(whitened * whitened.T) - np.trace(whitened) ** 2 / channels > OUTSTANDING**2
        if outstanding or int(running + share * (PIECES - 1)) > int(running):
            kept.append(piece)
        running += share * (PIECES - 1)
    return np.concatenate(kept) if kept else np.zeros((STILL, channels))


def _pieces(blocks: Iterable[Floats], size: int) -> Iterator[Floats]:
    """Regroup blocks into checked pieces of `size` samples, less their still stretches."""
    held, seen = None, 0
    for block in blocks:
        check_finite(block, first_sample=seen)
        seen += len(block)
        held = block if held is None or not len(held) else np.concatenate([held, block])
        while len(held) >= size:
            yield from _moving(held[:size])
            held = held[size:]
    if held is not None and len(held):
        yield from _moving(held)


def _moving(piece: Floats) -> Iterator[Floats]:
    whole = len(piece) - len(piece) % STILL
    stretches = piece[:whole].reshape(-1, STILL, piece.shape[1])
    moves = (stretches[:, 1:] != stretches[:, :-1]).any(axis=(1, 2))
    moves |= (stretches[:, 0] != np.roll(stretches[:, -1], 1, axis=0)).any(axis=1)  # a step between stretches
    if moves.any() or whole < len(piece):
        yield np.concatenate([*stretches[moves], piece[whole:]], dtype=np.float64)
