"""The ten signal families of the paper's experiments: stand-ins made from their descriptions, and real sets.

Every generator takes a random generator and returns `(samples, sources)`. The generators were fixed before any method
was run on them. Changing one changes the published tables, so do not tune them.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.io
import soundfile
import soxr
from scipy import signal

VOICE_RATE = 8_000  # Hz
VOWELS = np.array([[730, 1090, 2440], [270, 2290, 3010], [300, 870, 2240], [530, 1840, 2480], [570, 840, 2410]])  # Hz


@dataclass(frozen=True)
class Family:
    name: str
    origin: str  # "real", or what stands in
    sources: np.ndarray
    counted: bool = True  # one of the paper's ten


def sines(rng):
    """Odd harmonics of one slow sine, which need not fit the 1,000 samples a whole number of times."""
    angle = 2 * np.pi * np.arange(1000)[:, None] / rng.uniform(800, 1200)
    return np.sin(np.arange(1, 20, 2) * angle + rng.uniform(0, 2 * np.pi, 10))


def bells(rng):
    """Smooth bells that take turns and never overlap."""
    width = rng.integers(20, 34)
    turn, within = np.divmod(np.arange(1000) + rng.integers(width), width)
    return (turn[:, None] % 10 == rng.permutation(10)) * np.sin(np.pi * within / width)[:, None] ** 2


def pulses(rng):
    """Regular trains of pulses 1 to 3 samples long, each in its own slot of a common period."""
    slots = rng.integers(25, 50)
    slot, within = np.divmod(np.arange(1000)[:, None], 3)
    return 1.0 * ((slot % slots == rng.choice(slots, 10, replace=False)) & (within < rng.integers(1, 4, 10)))


def body_signals(rng):
    """A sine, two noises, a heartbeat, a drift with bursts, a breathing wave and a dying ripple."""
    t = np.arange(5000)
    beats = np.cumsum(rng.normal(200, 8, 30))
    heart = sum(np.exp(-(((t - b) / 3) ** 2)) + 0.15 * np.exp(-(((t - b - 55) / 14) ** 2)) for b in beats)
    drift = signal.lfilter([1], [1, -0.995], rng.standard_t(3, len(t)))
    breath = np.tanh(2 * np.sin(2 * np.pi * np.cumsum(rng.normal(1, 1, len(t))) / rng.uniform(330, 420)) + 0.8)
    sine = np.sin(2 * np.pi * t / rng.uniform(550, 700))
    ripple = np.sinc((t - rng.uniform(100, 300)) / rng.uniform(300, 400)) ** 2
    sources = np.column_stack([sine, rng.normal(size=len(t)), rng.uniform(-1, 1, len(t)), heart, drift, breath, ripple])
    return sources - sources.mean(axis=0)


def skewed(rng):
    """Seven white sources, of which four are skewed."""
    n = 10_000
    lopsided = [rng.exponential(size=n), rng.rayleigh(size=n), rng.chisquare(4, n), rng.beta(2, 6, n)]
    sources = np.column_stack([*lopsided, rng.uniform(size=n), rng.laplace(size=n), rng.choice([-1.0, 1.0], n)])
    return sources - sources.mean(axis=0)


def voice(rng, samples, sentence=None):
    """A buzz or a hiss through three resonances, syllable by syllable. `sentence` seeds what is said."""
    words = rng if sentence is None else np.random.default_rng(sentence)
    pitch, tract, pace = rng.uniform(90, 250), rng.uniform(0.9, 1.15), rng.uniform(0.9, 1.1)
    parts = [np.zeros(rng.integers(200))]
    while sum(map(len, parts)) < samples:
        length, pause = int(pace * words.uniform(700, 2000)), int(pace * words.uniform(0, 500))
        cycles = np.cumsum(pitch * np.linspace(*rng.uniform(0.9, 1.1, 2), length)) / VOICE_RATE
        buzz = signal.lfilter([1, -1], [1, -1.8, 0.81], np.diff(np.floor(cycles), prepend=0))
        sound = buzz * (words.random() < 0.8) + 0.03 * rng.normal(size=length)
        for formant in tract * words.choice(VOWELS):
            sound = signal.lfilter([1], [1, -2 * 0.96 * np.cos(2 * np.pi * formant / VOICE_RATE), 0.96**2], sound)
        parts += [words.uniform(0.3, 1) * sound / sound.std() * signal.windows.tukey(length, 0.7), np.zeros(pause)]
    return np.concatenate(parts)[:samples] + 0.005 * rng.normal(size=samples)


def tune(rng, samples):
    """Plucked notes of the tempered scale."""
    out = 0.005 * rng.normal(size=samples)
    for start in range(0, samples, rng.integers(800, 1600)):
        t = np.arange(samples - start) / VOICE_RATE
        pitch = 110 * 2 ** (rng.integers(30) / 12)
        out[start:] += np.exp(-8 * t) * sum(
            np.sin(2 * np.pi * h * pitch * t + rng.uniform(0, 7)) / h for h in range(1, 6)
        )
    return out


def voices_and_tunes(rng):
    return np.column_stack([voice(rng, 3500) for _ in range(12)] + [tune(rng, 3500) for _ in range(4)])


def voices(rng):
    return np.column_stack([voice(rng, 3500) for _ in range(10)])


def one_sentence(rng):
    sentence = rng.integers(2**32)
    return np.column_stack([voice(rng, 6000, sentence) for _ in range(10)])


def narrow_bands(rng):
    """Noise in five bands, each 2% of the spectrum wide. Bands fall anywhere, so some overlap."""
    filters = [signal.butter(2, [low, low + 0.02], "bandpass") for low in rng.uniform(0.05, 0.6, 5)]
    return np.column_stack([signal.lfilter(*f, rng.normal(size=11_000))[1000:] for f in filters])


def coloured(rng):
    """Uniform noise through two broad resonances, which leave it nearly Gaussian."""
    poles = rng.uniform(0.6, 0.9, (5, 2)) * np.exp(1j * rng.uniform(0.1, 3, (5, 2)))
    filters = [np.poly([*pair, *pair.conj()]).real for pair in poles]
    return np.column_stack([signal.lfilter([1], f, rng.uniform(-1, 1, 11_000))[1000:] for f in filters])


STAND_INS = {
    "ACsin10d": sines,
    "ACsparse10": bells,
    "ACvsparse10": pulses,
    "ABio7": body_signals,
    "Sergio7": skewed,
    "acspeech16": voices_and_tunes,
    "Speech10": voices,
    "10halo": one_sentence,
    "nband5": narrow_bands,
    "Gnband": coloured,
}
# File, variable, origin. The last three are not among the paper's ten.
ICALAB = {
    "ABio7": ("ABio7.mat", "benchcicbar", "real"),
    "ACsin10d": ("ACsin10d_RECONSTRUCTED.mat", "S", "from its formula"),
    "Speech4": ("Speech4.mat", "Speech4", "real"),
    "ACPos24sparse10": ("nmflab_ACPos24sparse10.mat", "S2", "real"),
    "ACposvsparse": ("nmflab_ACposvsparse.mat", "SP10", "real"),
}


def recorded_voices(rng, folder, shape):
    """Excerpts of different recordings, each the loudest of three tries so that none is a pause."""
    excerpts = []
    for path in rng.choice(sorted(folder.rglob("*.flac")), shape[1], replace=False):
        audio = soxr.resample(*soundfile.read(path), VOICE_RATE)
        excerpts.append(
            max((audio[at : at + shape[0]] for at in rng.integers(len(audio) - shape[0], size=3)), key=np.std)
        )
    return np.column_stack(excerpts)


def families(draw: int, icalab: Path | None = None, speech: Path | None = None) -> list[Family]:
    """Return one draw of every family, with each source at unit power. Real sets replace their stand-ins."""
    found = {}
    for index, (name, generate) in enumerate(STAND_INS.items()):
        rng = np.random.default_rng([draw, index])
        found[name] = "stand-in", generate(rng)
        if speech and name in ("acspeech16", "Speech10"):
            found[name] = "stand-in, recorded", recorded_voices(rng, speech, found[name][1].shape)
    for name, (file, variable, origin) in ICALAB.items() if icalab else ():
        found[name] = origin, scipy.io.loadmat(icalab / file)[variable].T.astype(float)
    return [
        Family(name, origin, sources / np.sqrt(np.mean(sources**2, axis=0)), name in STAND_INS)
        for name, (origin, sources) in found.items()
    ]
