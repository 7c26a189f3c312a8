"""The names of the files in a folder of results, or of a live recording."""

import re
from pathlib import Path

from rtstf.audio.files import writing

REPORT_NAME = "report.json"
RTTM_NAME = "speakers.rttm"
INPUT_NAME = "input.wav"  # of a live recording

_RESULT = re.compile(r"(source_[0-9]+|residual)(_[0-9]{6,})?\.(wav|flac)|report(_[0-9]{6,})?\.json|speakers\.rttm")


def part_name(name: str, part: int) -> str:
    """Return `input.wav` for the first part and `input_000002.wav` for the second, so that names sort in order."""
    return name if part == 1 else f"{Path(name).stem}_{part:06}{Path(name).suffix}"


def source_name(source: int, suffix: str = ".wav", part: int = 1) -> str:
    return part_name(f"source_{source}{suffix}", part)


def is_result(name: str) -> bool:
    return bool(_RESULT.fullmatch(name))


def results_in(folder: Path) -> list[Path]:
    """Return the files in `folder` that bear the names of results. Others are never touched."""
    with writing(folder):
        try:
            return sorted(path for path in folder.iterdir() if is_result(path.name))
        except FileNotFoundError:
            return []
