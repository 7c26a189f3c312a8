"""The speech network: a dense layer, an LSTM and a small head, shared by all classes."""

import math
from collections.abc import Mapping
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from rtstf.engine.frontend.stft import round_up
from rtstf.engine.simd.kernels import inline, kernel
from rtstf.engine.simd.lanes import Lanes, exp2, maximum, minimum, row
from rtstf.engine.simd.options import WIDTH
from rtstf.engine.simd.records import Floats2, Floats3, Record, zeros

OUTPUTS = ("speech", "person", "human", "shared")
LAYERS = ("first", "gates", "head", "last")  # each is `(inputs + 1, outputs)`, with the biases in its last row
Weights = Mapping[str, NDArray[np.floating]]


class Layers(Record):
    """Each is `(tiles of outputs, inputs + 1, WIDTH)`."""

    first: Floats3
    gates: Floats3  # from the first layer and the hidden state to the input, forget, cell and output gates
    head: Floats3
    last: Floats3

    def __init__(self, weights: Weights) -> None:
        for name in LAYERS:
            matrix = np.pad(weights[name], ((0, 0), (0, -weights[name].shape[1] % WIDTH)))
            tiled = zeros(matrix.shape[1] // WIDTH, len(matrix), WIDTH)
            tiled[:] = matrix.reshape(len(matrix), -1, WIDTH).swapaxes(0, 1)
            setattr(self, name, tiled)


@cache
def trained() -> Layers:
    with files(__package__).joinpath("weights.npz").open("rb") as file, np.load(file) as weights:
        return Layers(weights)


class Network(Record):
    """Classes go through in pairs, which share each load of a weight, so the arrays have an even number of rows."""

    layers: Layers
    outputs: Floats2  # (classes, 4)
    state: Floats2  # (classes, first + 2 hidden): the first layer's outputs, the hidden state and the cells
    sums: Floats2  # (classes, 4 hidden): scratch
    head: Floats2  # (classes, head): scratch

    def __init__(self, layers: Layers, capacity: int) -> None:
        rows, hidden = round_up(capacity, 2), layers.head.shape[1] - 1
        self.layers, self.outputs = layers, zeros(capacity, len(OUTPUTS))
        self.state = zeros(rows, len(layers.first) * WIDTH + 2 * hidden)
        self.sums, self.head = zeros(rows, 4 * hidden), zeros(rows, len(layers.head) * WIDTH)


@inline
def _dense(layer: Floats3, inputs: Floats2, start: int, outputs: Floats2, classes: int, least: float) -> None:
    """From the columns of `inputs` at `start`. No output is under `least`."""
    count = layer.shape[1] - 1
    for t in range(len(layer)):
        weights = row(layer, t)
        for k in range(0, classes, 2):
            mine, theirs = inputs[k, start:], inputs[k + 1, start:]
            a = b = weights[count]
            for i in range(count):
                a += weights[i] * mine[i]
                b += weights[i] * theirs[i]
            row(outputs, k)[t], row(outputs, k + 1)[t] = maximum(a, least), maximum(b, least)


@inline
def _sigmoid(x: Lanes) -> Lanes:
    return 1.0 / (exp2(minimum(x * -math.log2(math.e), 30.0)) + 1.0)


@inline
def _tanh(x: Lanes) -> Lanes:
    return _sigmoid(x * 2.0) * 2.0 - 1.0


@kernel
def infer(n: Network, inputs: Floats2, classes: int) -> None:
    """One step for the first `classes` rows."""
    layers = n.layers
    first, tiles = len(layers.first) * WIDTH, len(layers.gates) // 4
    _dense(layers.first, inputs, 0, n.state, classes, 0.0)
    _dense(layers.gates, n.state, 0, n.sums, classes, -math.inf)
    for k in range(classes):
        gates, hidden, cells = row(n.sums, k), row(n.state, k, first), row(n.state, k, first + tiles * WIDTH)
        for t in range(tiles):
            cells[t] = _sigmoid(gates[tiles + t]) * cells[t] + _sigmoid(gates[t]) * _tanh(gates[2 * tiles + t])
            hidden[t] = _sigmoid(gates[3 * tiles + t]) * _tanh(cells[t])
    _dense(layers.head, n.state, first, n.head, classes, 0.0)
    _dense(layers.last, n.head, 0, n.sums, classes, -math.inf)
    for k in range(classes):
        row(n.sums, k)[0] = _sigmoid(row(n.sums, k)[0])
        for i in range(n.outputs.shape[1]):
            n.outputs[k, i] = n.sums[k, i]
