"""Whether separate tracks were recorded on one clock, from one start."""

from collections.abc import Iterator, Sequence

import numpy as np
import soxr
from numpy.typing import NDArray

from rtstf.audio.reading import AudioFile

Signal = NDArray[np.float32]

RATE = 8_000  # Hz; the band in which speech is strong
EXCERPT_S = 30  # so offsets of up to about this much are measured
EXCERPT_PLACES = (0.5, 0.2, 0.8)  # of the length; the middle first, where a slow drift has grown into an offset
MIN_LENGTH_S = 2  # shorter tracks give no verdict
MAX_TRAVEL_S = 0.02  # sound crosses 7 m in this time; a longer lag is not the room's
CLEAR_PEAK = 10  # standard deviations; unrelated tracks reach about 6
MARGIN = 1.5  # by which an offset or a drift must explain the tracks better than synchrony does
FRAME_S = 0.5  # short enough that a drift does not blur one frame's lag
DRIFTS_PPM = np.arange(-1000, 1001, 5)
MIN_DRIFT_S = 0.0005  # over the excerpt; less could be a talker who leans

_CURE = "align the tracks first, or they will separate badly"


def unsynchronised(files: Sequence[AudioFile]) -> Iterator[str]:
    """Yield a line for each track that is out of step with the first one that holds sound."""
    rate, length = files[0].rate, max(file.frames for file in files)
    size = min(EXCERPT_S * rate, length)
    verdicts: dict[AudioFile, str | None] = {}
    unrelated: dict[AudioFile, str] = {}
    for start in dict.fromkeys(int(place * (length - size)) for place in EXCERPT_PLACES):
        excerpts = ((file, _excerpt(file, start, size)) for file in files)
        sounding = ((file, audio) for file, audio in excerpts if len(audio) >= MIN_LENGTH_S * RATE and audio.any())
        if (first := next(sounding, None)) is None:
            continue
        reference, its_audio = first
        for file, audio in sounding:
            if file in verdicts:
                continue
            related, fault = _compare(its_audio, audio)
            if related:
                verdicts[file] = fault and f"{file.path} is not synchronised with {reference.path} ({fault}): {_CURE}"
            else:
                unrelated[file] = (
                    f"{file.path} shares no sound with {reference.path}: "
                    "it is not synchronised with it, or one of them did not hear the room"
                )
        if len(verdicts) == len(files) - 1:
            break
    yield from filter(None, (unrelated | verdicts).values())


def _excerpt(file: AudioFile, start: int, size: int) -> Signal:
    resampler = soxr.ResampleStream(file.rate, RATE, 1, quality="LQ")
    parts = [np.zeros(0, np.float32)]
    for block in file.blocks(start=start):
        samples = np.nan_to_num(block[:size, 0], posinf=0, neginf=0)
        parts.append(resampler.resample_chunk(samples))
        if (size := size - len(samples)) == 0:
            break
    return np.concatenate(parts)


def _correlation(first: Signal, second: Signal) -> NDArray[np.float64]:
    """Return the phase-only cross-correlation along the last axis, in standard deviations, with lag 0 in the middle."""
    size = 2 ** (first.shape[-1] + second.shape[-1] - 1).bit_length()
    spectra = [np.fft.rfft(_tapered(signal), size) for signal in (first, second)]
    cross = spectra[1] * spectra[0].conj()
    correlation = np.fft.irfft(cross / np.maximum(np.abs(cross), np.finfo(float).tiny), size)
    return np.asarray(np.fft.fftshift(correlation, axes=-1) * np.sqrt(first.shape[-1]))


def _tapered(signal: Signal) -> NDArray[np.float64]:
    """Fade the ends: two abrupt cuts would correlate with each other."""
    ramp = np.minimum(np.arange(signal.shape[-1]) / (FRAME_S / 4 * RATE), 1)
    return np.asarray((signal - signal.mean(axis=-1, keepdims=True)) * ramp * ramp[::-1])


def _compare(reference: Signal, track: Signal) -> tuple[bool, str | None]:
    """Return whether the two share a sound and, if so, how they are out of step."""
    strength = np.abs(_correlation(reference, track))
    lag = int(strength.argmax()) - len(strength) // 2
    in_the_room = _near_zero(strength).max()
    if strength.max() > max(CLEAR_PEAK, MARGIN * in_the_room):
        return True, f"it runs {abs(lag) / RATE * 1000:.0f} ms {'behind' if lag > 0 else 'ahead'}"
    if drift := _drift(reference, track):
        return True, f"its clock seems to drift by {abs(drift)} parts in a million"
    return bool(in_the_room > CLEAR_PEAK), None


def _near_zero(correlation: NDArray[np.float64]) -> NDArray[np.float64]:
    middle, reach = correlation.shape[-1] // 2, int(MAX_TRAVEL_S * RATE)
    return correlation[..., middle - reach : middle + reach + 1]


def _drift(reference: Signal, track: Signal) -> int:
    """Return the drift in ppm, where the frames' lags lie along a slope far better than along a level line."""
    size = int(FRAME_S * RATE)
    count = min(len(reference), len(track)) // size
    frames = _near_zero(_correlation(*(signal[: count * size].reshape(count, size) for signal in (reference, track))))
    times, lags = np.arange(count), np.arange(frames.shape[1])
    shifts = np.rint(np.outer(DRIFTS_PPM * 1e-6, (times - count / 2) * size)).astype(int)
    lines = (frames[times[:, None], (lags + shift[:, None]) % len(lags)].sum(axis=0) for shift in shifts)
    strengths = np.array([np.abs(line).max() for line in lines]) / np.sqrt(count)
    level = np.abs(DRIFTS_PPM) * 1e-6 * count * FRAME_S < MIN_DRIFT_S
    sloped = strengths.max() > max(CLEAR_PEAK, MARGIN * strengths[level].max())
    return int(DRIFTS_PPM[strengths.argmax()]) if sloped else 0
