"""The compiled inner loops of `likelihood.Partition`."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numpy.typing import NDArray

from rtstf.cache import cached

F = TypeVar("F", bound=Callable[..., Any])


def _compiled(function: F) -> F:
    """Unlike the engine's kernels, these allocate and call BLAS. Their input is known to be finite."""
    return cast(F, cached(njit(fastmath=True)(function), "stf"))


@_compiled
def scan(
    chunks: NDArray[np.float32], rows: NDArray[np.float32], sources: int, labels: NDArray[np.int32]
) -> NDArray[np.float64]:
    """Label the points of `(chunks, channels, parts, points)`, and return ‖ΦS‖² − ‖ΦY‖² for each output S.

    `rows` holds the mixing columns, then any demixing rows, then the sum T of those. With Y = T − S, the result is
    Σ max(0, |S|² − |Y|²) = Σ max(0, 2 Re(S T*) − |T|²). Real points have one part, and complex ones two.
    """
    _, channels, parts, size = chunks.shape
    lead = np.zeros(len(rows) - sources - 1)
    projected = np.empty((len(rows), parts * size), np.float32)
    best = np.empty(size, np.float32)
    last = (parts - 1) * size  # a real point is read twice, which doubles every energy alike
    for chunk in range(len(chunks)):
        np.dot(rows, chunks[chunk].reshape(channels, parts * size), projected)
        label = labels[chunk * size : (chunk + 1) * size]
        best[:] = -1
        for k in range(sources):
            re, im = projected[k, :size], projected[k, last:]
            for p in range(size):
                energy = re[p] * re[p] + im[p] * im[p]
                label[p] = np.int32(k) if energy > best[p] else label[p]
                best[p] = max(best[p], energy)
        sum_re, sum_im = projected[-1, :size], projected[-1, last:]
        for k in range(len(lead)):
            re, im = projected[sources + k, :size], projected[sources + k, last:]
            total = np.float32(0)
            for p in range(size):
                margin = (re[p] + re[p] - sum_re[p]) * sum_re[p] + (im[p] + im[p] - sum_im[p]) * sum_im[p]
                total += max(margin, np.float32(0))
            lead[k] += total * parts / 2
    return lead


@_compiled
def move(
    points: NDArray[np.floating], labels: NDArray[np.int32], held: NDArray[np.int32], scatter: NDArray[np.float64]
) -> None:
    """Bring `scatter`, each source's Σ x xᵀ over `(channels, points, parts)`, from the labels `held` to `labels`."""
    channels, _, parts = points.shape
    sources, batch = len(scatter), 128
    waiting = np.empty((2 * sources, batch, channels))  # points that join each source, then points that leave it
    counts = np.zeros(2 * sources, np.int64)
    for p in range(len(labels)):
        if labels[p] == held[p]:
            continue
        for side in range(1 if held[p] < 0 else 2):
            queue = sources + int(held[p]) if side else int(labels[p])
            for part in range(parts):
                for m in range(channels):
                    waiting[queue, counts[queue] + part, m] = points[m, p, part]
            counts[queue] += parts
            if counts[queue] == batch:
                _settle(waiting, counts, queue, scatter)
        held[p] = labels[p]
    for queue in range(2 * sources):
        _settle(waiting, counts, queue, scatter)


@_compiled
def _settle(waiting: NDArray[np.float64], counts: NDArray[np.int64], queue: int, scatter: NDArray[np.float64]) -> None:
    batch = waiting[queue, : counts[queue]]
    product = np.dot(batch.T, batch)
    sign, source = (1.0, queue) if queue < len(scatter) else (-1.0, queue - len(scatter))
    for m in range(len(product)):
        for n in range(len(product)):
            scatter[source, m, n] += sign * product[m, n]
    counts[queue] = 0
