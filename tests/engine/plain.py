"""Between the kernels' layouts and plain numpy arrays."""

import numpy as np

from rtstf.engine.simd.options import WIDTH


def complex_of(lanes):
    """`(..., 2 n WIDTH)`, where real and imaginary lanes take turns, as `(..., n WIDTH)` complex."""
    parts = lanes.reshape(*lanes.shape[:-1], -1, 2, WIDTH).astype(float)
    return (parts[..., 0, :] + 1j * parts[..., 1, :]).reshape(*lanes.shape[:-1], -1)


def by_bin(tiled):
    """`(..., tiles, n, 2 WIDTH)` as `(..., bins, n)` complex."""
    values = complex_of(tiled).swapaxes(-1, -2)
    return values.reshape(*values.shape[:-3], -1, values.shape[-1])


def matrices(packed):
    """`(..., tiles, M², WIDTH)` as `(..., bins, M, M)` Hermitian."""
    flat = packed.swapaxes(-1, -2).reshape(*packed.shape[:-3], -1, packed.shape[-2])
    size = round(packed.shape[-2] ** 0.5)
    full = np.zeros((*flat.shape[:-1], size, size), complex)
    for i in range(size):
        full[..., i, i] = flat[..., i * i + 2 * i]
        for j in range(i):
            full[..., i, j] = flat[..., i * i + 2 * j] + 1j * flat[..., i * i + 2 * j + 1]
            full[..., j, i] = full[..., i, j].conj()
    return full


def outer(vectors):
    return vectors[..., :, None] * vectors[..., None, :].conj()


def assert_near(actual, expected, tolerance=1e-3):
    """Relative to the largest expected value, which must not be zero."""
    assert abs(expected).max() > 0
    assert abs(actual - expected).max() <= tolerance * abs(expected).max()


def assert_ratio_near_1(actual, expected, tolerance=0.02):
    """For positive values of any size. A few points may be ill-conditioned in float32."""
    assert np.quantile(abs(actual / expected - 1), 0.995) <= tolerance
