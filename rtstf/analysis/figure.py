"""The figure of `analyze`: the spectrogram coloured by source, over who spoke when."""

from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from rtstf.analysis.diagnosis import Diagnosis, Picture
from rtstf.stf.transforms import Floats
from rtstf.text import one_line

COLOURS = np.array([colormaps["tab20"](2 * k + pale)[:3] for pale in (0, 1) for k in (0, 1, 2, 3, 4, 5, 6, 9)])
NOBODY = np.array([0.45, 0.45, 0.45])  # grey, where no source holds `LEAST_SHARE` of the mixture
LEAST_SHARE = 0.1
RANGE_DB = 45  # from full colour to white
TILT_HZ = 500  # above this, the picture is lifted by 6 dB an octave, as speech falls


def draw(diagnosis: Diagnosis, picture: Picture, title: str, path: Path) -> None:
    seconds, rows = diagnosis.frames / diagnosis.rate, max(len(diagnosis.sources), 1)
    figure = Figure(figsize=(9, 3.4 + 0.25 * rows), dpi=100, layout="constrained")
    above, below = figure.subplots(2, sharex=True, height_ratios=[2.7, 0.25 * rows])
    above.imshow(_coloured(picture), origin="lower", aspect="auto", extent=(0, seconds, 0, picture.top_hz / 1000))
    above.set_title(one_line(title), parse_math=False, loc="left")
    above.set_ylabel("Frequency (kHz)")
    for row, source in enumerate(diagnosis.sources):
        spans = [(start, end - start) for start, end in source.segments]
        below.broken_barh(spans, (row - 0.35, 0.7), color=COLOURS[(source.source or 1) - 1])
    names = [f"Source {s.source}" + ("" if s.azimuth is None else f", {s.azimuth:.0f}°") for s in diagnosis.sources]
    below.set_yticks(range(rows), names or ["No source"])
    below.set(xlabel="Time (s)", xlim=(0, seconds), ylim=(rows - 0.4, -0.6))
    figure.savefig(path)


def _coloured(picture: Picture) -> Floats:
    """Return `(bins, columns, RGB)`: each point in its loudest source's colour, as deep as the mixture is loud."""
    hertz = np.linspace(0, picture.top_hz, picture.mixture.shape[1])
    lifted = picture.mixture * np.maximum(hertz / TILT_HZ, 1) ** 2 * (hertz > 50)
    decibels = 10 * np.log10(lifted + 1e-30)
    depth = np.clip(1 + (decibels - np.percentile(decibels, 99.5)) / RANGE_DB, 0, 1) * (lifted > 0)
    loudest = np.concatenate([LEAST_SHARE * picture.mixture[None], picture.sources]).argmax(axis=0)
    return np.asarray(1 - depth[..., None] * (1 - np.vstack([NOBODY, COLOURS])[loudest])).swapaxes(0, 1)
