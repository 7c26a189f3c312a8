"""The names of the files in a folder of results, or of a live recording."""

import re
from collections.abc import Sequence
from pathlib import Path

from rtstf.audio.files import writing

REPORT_NAME = "report.json"
RTTM_NAME = "speakers.rttm"
INPUT_NAME = "input.wav"  # of a live recording

_RESULT = re.compile(r"(source_[0-9]+|residual)\.(wav|flac)|report\.json|speakers\.rttm")
_PART = re.compile(r"_[0-9]{6,}(?=\.\w+\Z)")
_RECORDING = re.compile(r"[0-9]{4}-[0-9-]{5}T[0-9-]{8}Z(_[0-9]+)?")  # the folder of one live run


def part_name(name: str, part: int) -> str:
    """Return `input.wav` for the first part and `input_000002.wav` for the second, so that names sort in order."""
    return name if part == 1 else f"{Path(name).stem}_{part:06}{Path(name).suffix}"


def source_name(source: int, suffix: str = ".wav", part: int = 1) -> str:
    return part_name(f"source_{source}{suffix}", part)


def is_result(name: str) -> bool:
    return bool(_RESULT.fullmatch(name))


def own_files(folder: Path, names: Sequence[str]) -> set[str]:
    """Return those of a folder's `names` that rtstf made, in any part. A killed recording has no report yet."""
    firsts = {name: _PART.sub("", name) if not is_result(name) else name for name in names}
    if REPORT_NAME not in firsts.values() and not _RECORDING.fullmatch(folder.absolute().name):
        return set()
    return {name for name, first in firsts.items() if is_result(first)}


def results_in(folder: Path) -> list[Path]:
    """Return the files in `folder` that bear the names of results. Others are never touched."""
    with writing(folder):
        try:
            return sorted(path for path in folder.iterdir() if is_result(path.name))
        except FileNotFoundError:
            return []
