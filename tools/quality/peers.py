"""SI-SDR gained on the same scenes by an ideal mask, and by pyroomacoustics' AuxIVA and FastMNMF2.

The ideal mask knows the answers. The others see the whole file, start as their library does by default, and are scored
on their best outputs. A tuned start would serve them better.
"""

from functools import partial

import numpy as np
from scipy.signal import ShortTimeFFT

from tools.cache import remembered
from tools.markdown import print_table
from tools.quality.bench import Bench
from tools.quality.separation import TITLE, with_mean
from tools.scenes.families import FAMILIES
from tools.scenes.scene import Scene

SYSTEMS: list[str] = []
HOP_S = 0.032  # a quarter of the window
ITERATIONS = 50


def measure(bench: Bench) -> None:
    peers = {"Ideal mask": ideal_mask, "AuxIVA": auxiva, "FastMNMF2": fastmnmf2}
    rows = (
        [name, *(np.mean([_gain(peer, scene) for scene in scenes]) for peer in peers.values())]
        for name, scenes in bench.chosen(*FAMILIES)
    )
    print_table(TITLE, ["Scenes", *peers], with_mean(rows))


def ideal_mask(scene: Scene) -> np.ndarray:
    """A Wiener mask made from the true sources, on the microphone where each talker stands out most."""
    transform = _transform(scene.rate)
    outputs = []
    for talker, image in enumerate(scene.images):
        channel = np.argmax(image.std(axis=0) / (scene.mix - image).std(axis=0))
        parts = transform.stft(np.vstack([scene.images[:, :, channel], scene.noise[:, channel]]))
        power = np.abs(parts) ** 2
        outputs.append(transform.istft(parts.sum(axis=0) * power[talker] / power.sum(axis=0), k1=len(image)))
    return np.stack(outputs, axis=1)


def auxiva(scene: Scene) -> np.ndarray | None:
    """One output a microphone, so nothing where talkers outnumber microphones."""
    from pyroomacoustics import bss

    return _offline(scene, bss.auxiva) if scene.talkers <= scene.mix.shape[1] else None


def fastmnmf2(scene: Scene) -> np.ndarray:
    from pyroomacoustics import bss

    np.random.seed(0)  # the library draws its start from numpy's global generator
    return _offline(scene, partial(bss.fastmnmf2, n_src=scene.talkers))


def _offline(scene: Scene, method) -> np.ndarray:
    transform = _transform(scene.rate)
    separated = method(transform.stft(scene.mix.T).T, n_iter=ITERATIONS)
    return transform.istft(separated.T, k1=len(scene.mix)).T


def _transform(rate: int) -> ShortTimeFFT:
    hop = round(HOP_S * rate)
    return ShortTimeFFT.from_window("hann", rate, 4 * hop, 3 * hop)


def _gain(peer, scene: Scene) -> float:
    def compute() -> float:
        outputs = peer(scene)
        return np.nan if outputs is None else scene.gain(outputs)

    return float(remembered("peers", (peer.__name__, HOP_S, ITERATIONS, scene.mix), compute))
