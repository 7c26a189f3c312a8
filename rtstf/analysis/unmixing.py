"""One file through an instantaneous method, to a folder with its sources and its mixing matrix."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rtstf import stf
from rtstf.analysis.signals import ARRAY_SUFFIXES, AUDIO_FORMATS, TEXT_SUFFIXES, Signals, naming
from rtstf.audio.files import writing
from rtstf.errors import Error
from rtstf.limits import MAX_SOURCES
from rtstf.results.publishing import check_writable, draft_of, publish
from rtstf.stf.checks import check_size
from rtstf.stf.estimate import Recovery
from rtstf.stf.excerpt import excerpt

METHODS = {"soft": stf.stf_soft, "er": stf.stf_er, "all": stf.stf_all}
MIXING_NAME = "mixing.csv"
SOURCES_NAMES = {f"sources{suffix}" for suffix in (".wav", *AUDIO_FORMATS, *ARRAY_SUFFIXES, *TEXT_SUFFIXES)}
COUNTED_CHANNELS = 3  # audio with no more channels than this may well hold more sources, so they are counted


@dataclass(frozen=True)
class Unmixed:
    estimate: stf.Estimate
    sources_file: Path


def unmix_file(
    signals: Signals,
    output: Path,
    *,
    sources: int | None = None,
    method: str = "soft",
    by: Recovery | None = None,
    overwrite: bool = False,
) -> Unmixed:
    """Write output/<stem>/. Nothing there changes until both files are whole."""
    folder = output / (signals.path.stem if signals.path.stem.strip(".") else signals.path.name)
    _earlier_results(folder, signals.path, overwrite)
    check_writable(folder, folder=True, parents=True)
    read, width = signals.blocks, signals.channels
    with naming(signals.path):
        if signals.doubt:
            raise Error(signals.doubt)
        check_size(signals.frames, width, sources)
        sample = excerpt(read, width)
        if sources is None and signals.rate and width <= COUNTED_CHANNELS:
            sources = min(stf.count_sources(sample), MAX_SOURCES)
        estimate = METHODS[method](sample if method == "soft" else np.concatenate(list(read())), sources)
    blocks = estimate.stream(read(), by)
    with draft_of(folder) as draft:
        earlier = _earlier_results(folder, signals.path, overwrite)  # again: another run may have ended meanwhile
        written, gain = signals.write_like(draft / "sources", blocks, estimate.mixing.shape[1])
        np.savetxt(draft / MIXING_NAME, estimate.mixing / gain, fmt="%.17g", delimiter=",")
        publish(draft, folder, earlier, [signals.path])
    return Unmixed(estimate, folder / written.name)


def _earlier_results(folder: Path, mixture: Path, overwrite: bool) -> list[Path]:
    with writing(folder):
        found = (
            [p for p in folder.iterdir() if p.name.lower() in {MIXING_NAME, *SOURCES_NAMES}] if folder.exists() else []
        )
        if any(path.exists() and path.samefile(mixture) for path in found):
            raise Error(f"the results would replace the input, {mixture}: choose another folder with -o")
    if found and not overwrite:
        raise Error(f"{min(found)} exists already: pass --overwrite to replace it, or choose another folder with -o")
    return found
