"""From what the user named to recordings, each with a folder name of its own."""

import os
import re
import sys
import unicodedata
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from rtstf.errors import Error
from rtstf.results.names import own_files

# What a folder is searched for.
SOUND_SUFFIXES = re.compile(
    r"\.(wave?|bwf|rf64|w64|amb|flac|og[ga]|opus|mp[23]|aif[fc]?|caf|au|snd|sph|nist|m4[ab]|aac|wma|wv|mka|web[am]"
    r"|e?ac3|amr|ape|tta|3ga|qta)",
    re.I,
)
VIDEO_SUFFIXES = re.compile(r"\.(mp4|m4v|mov|mkv|avi|3g[p2]|(m|m2)?ts|mpe?g|mxf|wmv|asf|flv|ogv)", re.I)
MAX_LIST_BYTES = 2**27  # room for a million paths
MAX_NAME_BYTES = 240  # file systems take 255; the rest is for a number


@dataclass(frozen=True)
class Recording:
    paths: tuple[Path, ...]  # one file, or one a microphone
    name: str  # of its folder of results


def read_list(path: Path) -> list[Path]:
    """Return the paths in a text file, one a line. Relative ones are sought here, and then beside the list."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_LIST_BYTES + 1)
    except OSError as error:
        raise Error(f"cannot read the list {path} ({error.strerror}): check its name and permissions") from error
    if len(data) > MAX_LIST_BYTES:
        raise Error(f"the list {path} is over the limit of {MAX_LIST_BYTES // 2**20} MB: split it, or name a folder")
    if b"\0" in data:
        raise Error(f"the list {path} is not UTF-8 text: save it as UTF-8, with one path a line")
    text = data.removeprefix(BOM_UTF8).decode(sys.getfilesystemencoding(), "surrogateescape")  # as names are stored
    lines = (re.sub(r'^"(.*)"$', r"\1", line.strip()) for line in re.split("[\r\n]", text))
    paths = [Path(line) for line in lines if line and (not line.startswith("#") or os.path.lexists(line))]
    return [path.parent / p if not os.path.lexists(p) and os.path.lexists(path.parent / p) else p for p in paths]


def find_recordings(inputs: Sequence[Path], *, mics: bool) -> list[Recording]:
    """Expand folders. With `mics`, the files named are one recording, and so are the files of each folder."""
    loose = tuple(path for path in inputs if not os.path.isdir(path))  # noqa: PTH112 (Path's may raise)
    groups = [loose] if mics and loose else [(path,) for path in loose]
    for folder in (path for path in inputs if os.path.isdir(path)):  # noqa: PTH112
        if not (found := [files for files in _search(folder, mics) if files]):
            raise Error(f"{folder} holds no audio files: name a folder that does, or the files themselves")
        groups += found if mics else [(path,) for files in found for path in files]
    distinct = {tuple(map(_absolute, group)): group for group in groups}
    names = _folder_names([absolute[0] for absolute in distinct])
    return [Recording(group, name) for group, name in zip(distinct.values(), names, strict=True)]


def _absolute(path: Path) -> Path:
    """Unlike `resolve`, keep links: two links to one file are two inputs, each under its own name."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def _search(top: Path, mics: bool) -> Iterator[tuple[Path, ...]]:
    """Yield the audio files of each folder under `top`, without hidden files and rtstf's own results."""

    def refuse(error: OSError) -> None:
        raise Error(f"cannot read the folder {error.filename} ({error.strerror}): check its permissions") from error

    seen: set[Path] = set()
    for parent, folders, names in os.walk(top, onerror=refuse, followlinks=True):
        if (real := Path(parent).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = _visible(folders)
        ours = own_files(Path(parent), names)
        paths = [Path(parent, name) for name in _visible(names) if name not in ours]
        sound = tuple(path for path in paths if SOUND_SUFFIXES.fullmatch(path.suffix))
        if mics and sound:  # a camera beside the tracks is not on their clock
            yield sound
        else:
            yield tuple(p for p in paths if SOUND_SUFFIXES.fullmatch(p.suffix) or VIDEO_SUFFIXES.fullmatch(p.suffix))


def _visible(names: Iterable[str]) -> list[str]:
    """Sort so that mic2 comes before mic10."""
    visible = (name for name in names if not name.startswith("."))
    return sorted(visible, key=lambda name: (re.sub("[0-9]+", lambda digits: digits[0].zfill(20), name), name))


def _folder_names(paths: Sequence[Path]) -> list[str]:
    """Name each path by its stem. Where names clash, add its parent folders, then its extension, then a number."""
    if not paths:
        return []
    depth = len(Path(os.path.commonpath([path.parent for path in paths])).parts)
    names = [_stem(path) for path in paths]
    for longer in _stem, lambda path: path.name:
        uses = Counter(map(_folded, names))
        for index, path in enumerate(paths):
            if uses[_folded(names[index])] > 1:
                names[index] = _shortened("-".join([*path.parent.parts[depth:], longer(path)]))
    taken: set[str] = set()
    for index in sorted(range(len(paths)), key=lambda index: paths[index]):  # whatever order they were named in
        numbered = (names[index] if number == 1 else f"{names[index]}-{number}" for number in count(1))
        names[index] = next(name for name in numbered if _folded(name) not in taken)
        taken.add(_folded(names[index]))
    return names


def _stem(path: Path) -> str:
    return path.stem if path.stem.strip(".") else path.name  # "...wav" must not name the parent folder


def _shortened(name: str) -> str:
    while len(os.fsencode(name)) > MAX_NAME_BYTES:
        name = name[1:]
    return name


def _folded(name: str) -> str:
    """Return what is left to tell names apart on the least discerning file system, and in RTTM."""
    return re.sub(r"\s", "_", unicodedata.normalize("NFC", name).casefold())
