"""What is true of each class, worked out from a scene's parts. Every boundary is a ramp, so doubt stays doubt."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft
from scipy.ndimage import convolve1d, grey_closing
from scipy.signal import lfilter

from rtstf.engine.frontend.stft import Framing
from rtstf.engine.speech.features import frames_a_step
from rtstf.engine.speech.network import OUTPUTS
from tools.scenes.scene import Scene

ACTIVE_DB = (-33, -25)  # against a talker's loud frames
SUBSTANTIAL = (0.22, 0.44)  # of a talker, in one class
UNMASKED = (0.4, 0.6)  # of a talker's energy. Chance leaves 0.3 in noise that is 10 dB louder at every frequency,
AUDIBLE = (0.2, 0.4)  # unless this much of a class is the talker
LATELY_S = 0.6
MAIN = (0.75, 1.25)  # times what any other class has held of a talker,
ENOUGH = (0.12, 0.3)  # and of all that they said
MOSTLY = (0.15, 0.4)  # of the class's energy
RIVALLED = (0.25, 0.6)  # times what a class has held of a talker, in some other track's class
LEAST = 1e-20


class Heard(NamedTuple):
    """What the classes held. From `spectra` on, there is a row for each class at each step."""

    framing: Framing
    ends: np.ndarray  # (steps,): the sample at which each step's window ends
    bins: np.ndarray  # of the features' grid,
    inside: np.ndarray  # and which of them count
    spectra: np.ndarray
    step: np.ndarray
    row: np.ndarray  # 0 is the background
    life: np.ndarray  # the same from a class's birth or waking to its end
    microphone: np.ndarray


def targets(scene: Scene, heard: Heard) -> np.ndarray:
    """Return `(rows, OUTPUTS)`."""
    if not scene.talkers:
        return np.zeros((len(heard.life), len(OUTPUTS)))
    held, owned, energy, unmasked = _holdings(scene, heard)
    alive, background = energy[:, 0] > 0, np.isin(np.arange(held.shape[2]), heard.life[heard.row == 0])
    said = _said(scene, heard)[..., None]
    active = _ramp(10 * np.log10(said + LEAST), ACTIVE_DB)
    active = grey_closing(active, (3, 1, 1))  # a stop consonant is no pause
    shares = held / (held.sum(2, keepdims=True) + LEAST) * said
    share = _nearby(shares) / (_nearby(said * alive[:, None]) + LEAST)
    purity = _nearby(owned) / (_nearby(energy) + LEAST)
    audible = np.maximum(_ramp(_nearby(unmasked[..., None]), UNMASKED), _ramp(purity, AUDIBLE))
    human = (owned / (energy + LEAST)).sum(1)
    speech = (active * _ramp(share, SUBSTANTIAL) * audible).max(1)

    keep = np.exp(-frames_a_step(heard.framing) * heard.framing.hop_s / LATELY_S)
    shares, said, owned, energy = (
        lfilter([1], [1, -keep], each, 0) for each in (shares * active, said * active * alive[:, None], owned, energy)
    )
    share = shares / (said + LEAST) * alive[:, None]
    sources = np.sort(np.pad(share * ~background, ((0, 0), (0, 0), (2, 0))))
    rival = np.where((share == sources[..., -1:]) & ~background, sources[..., -2:-1], sources[..., -1:])
    main = _ramp(share / (rival + 1e-3), MAIN) * _ramp(share, ENOUGH)
    purity = owned / (energy + LEAST)
    person = _ramp((main * purity).sum(1), MOSTLY) * (main * _ramp(purity, (0, MOSTLY[0]))).max(1)
    shared = (purity * _ramp(rival / (share + 1e-3), RIVALLED) * _ramp(rival, ENOUGH)).sum(1) / np.maximum(
        purity.sum(1), MOSTLY[1]
    )
    return np.stack([speech, person, human, shared], axis=-1)[heard.step, heard.life]


def _holdings(scene: Scene, heard: Heard) -> tuple[np.ndarray, ...]:
    """Return three arrays of `(steps, talkers, lives)`, and one of `(steps, talkers)`.

    They are the amplitude of each talker that a class holds, measured where that talker stands out; the class's energy
    that is the talker's; all its energy (for one talker); and the share of each talker that stands out.
    """
    steps, lives = len(heard.ends), heard.life.max() + 1
    held, owned = np.zeros((2, steps, scene.talkers, lives))
    energy, unmasked = np.zeros((steps, 1, lives)), np.zeros((steps, scene.talkers))
    spectra = np.zeros((steps, heard.spectra.shape[1], heard.row.max() + 1), np.complex64)
    spectra[heard.step, :, heard.row] = heard.spectra
    powers = spectra.real**2 + spectra.imag**2
    energy[heard.step, 0, heard.life] = powers.sum(1)[heard.step, heard.row]
    for microphone in np.unique(heard.microphone):
        parts = np.stack([_on_grid(part[:, microphone], heard) for part in (*scene.images, scene.noise)], axis=1)
        power = parts.real**2 + parts.imag**2
        dominance = (power / (power.sum(1, keepdims=True) + np.float32(LEAST)))[:, :-1]
        whole, clear = power[:, :-1].sum(2), (dominance * power[:, :-1]).sum(2) + LEAST
        amplitude = ((dominance * parts[:, :-1].conj()) @ spectra).real / clear[..., None]
        here = heard.microphone == microphone
        step, row, life = heard.step[here], heard.row[here], heard.life[here]
        held[step, :, life] = (amplitude.clip(0, 1.5) * np.sqrt(whole)[..., None])[step, :, row]
        owned[step, :, life] = (dominance @ powers)[step, :, row]
        unmasked = np.maximum(unmasked, clear / (whole + 1e-14))
    return held, owned, energy, unmasked


def _windows(sound: np.ndarray, heard: Heard) -> np.ndarray:
    size = heard.framing.size
    return sliding_window_view(np.pad(sound, (size, 0)), size)[heard.ends]


def _on_grid(sound: np.ndarray, heard: Heard) -> np.ndarray:
    windows, spectra = _windows(sound, heard), np.zeros((len(heard.ends), len(heard.bins)), np.complex64)
    sounding = windows[:, ::64].any(1)
    spectra[sounding] = fft.rfft(windows[sounding] * heard.framing.analysis)[:, heard.bins] * heard.inside
    return spectra


def _said(scene: Scene, heard: Heard) -> np.ndarray:
    """`(steps, talkers)`: the energy of the dry voice in each frame, against that of its loud frames."""
    energy = np.stack([_windows(dry**2, heard) @ heard.framing.analysis**2 for dry in scene.dry])
    loud = [np.percentile(each[each > each.max() * 1e-4], 90) if each.any() else 1 for each in energy]
    return energy.T / np.array(loud)


def _nearby(values: np.ndarray) -> np.ndarray:
    return convolve1d(values, [0.25, 0.5, 0.25], axis=0)


def _ramp(values: np.ndarray, ends: tuple[float, float]) -> np.ndarray:
    return ((values - ends[0]) / (ends[1] - ends[0])).clip(0, 1)
