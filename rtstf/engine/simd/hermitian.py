"""Small Hermitian matrices, one a lane.

An M×M matrix is packed as M² reals, by rows of its lower triangle: row i starts at i², with a real and an imaginary
part for each column j < i, and ends with the diagonal. An inverse is stored with its off-diagonal parts doubled, so
that tr(A⁻¹B) is the plain dot product of the two packings.
"""

import math

import numpy as np
from numpy.typing import NDArray

from rtstf.engine.simd.kernels import inline
from rtstf.engine.simd.lanes import (
    Complex,
    ComplexRow,
    Lanes,
    Row,
    conj,
    fill,
    imag,
    maximum,
    pair,
    power,
    real,
    sqrt,
)

SMALLEST_PIVOT = 1e-7  # of matrices whose trace is about M: float32 rounding, which could make a pivot negative


@inline
def below(packed: Row, i: int, j: int) -> Complex:
    """The entry in row i and column j < i."""
    return pair(packed[i * i + 2 * j], packed[i * i + 2 * j + 1])


@inline
def diagonal(i: int) -> int:
    """Where the i-th diagonal entry is."""
    return i * i + 2 * i


@inline
def trace(packed: Row, size: int) -> Lanes:
    result = fill(0.0)
    for i in range(size):
        result += packed[diagonal(i)]
    return result


@inline
def outer(z: ComplexRow, size: int, packed: Row) -> None:
    """packed ← z zᴴ"""
    for i in range(size):
        for j in range(i):
            entry = z[i] * conj(z[j])
            packed[i * i + 2 * j] = real(entry)
            packed[i * i + 2 * j + 1] = imag(entry)
        packed[diagonal(i)] = power(z[i])


@inline
def dot(a: Row, b: Row, size: int) -> Lanes:
    result = fill(0.0)
    for p in range(size * size):
        result += a[p] * b[p]
    return result


@inline
def row_times(packed: Row, i: int, y: ComplexRow, size: int) -> Complex:
    """Entry i of A y."""
    result = y[i] * packed[diagonal(i)]
    for j in range(i):
        result += below(packed, i, j) * y[j]
    for j in range(i + 1, size):
        result += conj(below(packed, j, i)) * y[j]
    return result


@inline
def column(packed: Row, j: int, size: int, entries: ComplexRow) -> None:
    """entries ← column j of A"""
    for i in range(j):
        entries[i] = conj(below(packed, j, i))
    entries[j] = pair(packed[diagonal(j)], 0.0)
    for i in range(j + 1, size):
        entries[i] = below(packed, i, j)


@inline
def factor(packed: Row, size: int, lower: ComplexRow) -> Lanes:
    """Factor A = L Lᴴ, and return 1 / det L. `lower` is M×M by rows, and holds the reciprocals on its diagonal."""
    reciprocal = fill(1.0)
    for i in range(size):
        pivot = packed[diagonal(i)]
        for j in range(i):
            entry = below(packed, i, j)
            for k in range(j):
                entry -= lower[i * size + k] * conj(lower[j * size + k])
            entry *= real(lower[j * size + j])
            lower[i * size + j] = entry
            pivot -= power(entry)
        root = 1.0 / sqrt(maximum(pivot, SMALLEST_PIVOT))
        lower[i * size + i] = pair(root, 0.0)
        reciprocal *= root
    return reciprocal


@inline
def solve(lower: ComplexRow, z: ComplexRow, size: int, y: ComplexRow) -> None:
    """y ← A⁻¹ z, from A's factor."""
    for i in range(size):
        entry = z[i]
        for k in range(i):
            entry -= lower[i * size + k] * y[k]
        y[i] = entry * real(lower[i * size + i])
    for i in range(size - 1, -1, -1):
        entry = y[i]
        for k in range(i + 1, size):
            entry -= conj(lower[k * size + i]) * y[k]
        y[i] = entry * real(lower[i * size + i])


@inline
def invert(lower: ComplexRow, size: int, inverse: Row) -> None:
    """inverse ← A⁻¹, with doubled off-diagonal parts. `lower`, A's factor, becomes its own inverse."""
    for i in range(1, size):
        scale = -real(lower[i * size + i])
        for j in range(i):
            entry = lower[i * size + j] * real(lower[j * size + j])
            for k in range(j + 1, i):
                entry += lower[i * size + k] * lower[k * size + j]
            lower[i * size + j] = entry * scale
    for i in range(size):
        own = real(lower[i * size + i])
        for j in range(i):
            entry = lower[i * size + j] * own
            for k in range(i + 1, size):
                entry += conj(lower[k * size + i]) * lower[k * size + j]
            inverse[i * i + 2 * j] = 2.0 * real(entry)
            inverse[i * i + 2 * j + 1] = 2.0 * imag(entry)
        own *= own
        for k in range(i + 1, size):
            own += power(lower[k * size + i])
        inverse[diagonal(i)] = own


def diagonals(size: int) -> list[int]:
    return [i * i + 2 * i for i in range(size)]


def unpack(packed: NDArray[np.float32]) -> NDArray[np.complex64]:
    """`(..., M²)` packings as `(..., M, M)` matrices."""
    i, j = np.indices((math.isqrt(packed.shape[-1]),) * 2)
    at = np.maximum(i, j) ** 2 + 2 * np.minimum(i, j)
    return np.asarray(packed[..., at] + 1j * np.sign(i - j) * packed[..., at + (i != j)], np.complex64)


def rescale(packed: NDArray[np.float32], kept: NDArray[np.intp], factors: NDArray[np.float64]) -> NDArray[np.float32]:
    """Keep some rows and columns, in rising order, of `(..., M², WIDTH)` matrices, scale them, and keep the trace.

    A row whose factor is 0 is new: it gets the mean diagonal, and nothing beside it.
    """
    size = len(kept)
    i, j, part = np.array([(i, n // 2, n % 2) for i in range(size) for n in range(2 * i + 1)]).T
    picked = packed[..., np.where(factors[i] * factors[j] > 0, kept[i] ** 2 + 2 * kept[j] + part, 0), :]
    scaled = picked * (factors[i] * factors[j]).astype(np.float32)[:, None]
    before, after = (matrices[..., i == j, :].sum(-2, keepdims=True) for matrices in (picked, scaled))
    scaled[..., (i == j) & (factors[i] == 0), :] = after / max(1, np.count_nonzero(factors))
    after = scaled[..., i == j, :].sum(-2, keepdims=True)
    return np.asarray(scaled * (before / (after + 1e-20)), np.float32)
