"""A running `rtstf live`, seen from outside."""

import json
import os
import signal
import subprocess
import sysconfig
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import correlate

COMMAND = str(Path(sysconfig.get_path("scripts"), "rtstf"))
PATIENCE_S = 90  # the first run ever compiles the engine

# Keeps a program away from the machine's own sound servers.
NO_SOUND = {
    "JACK_DEFAULT_SERVER": "rtstf-none",
    "JACK_NO_START_SERVER": "1",
    "PULSE_SERVER": f"unix:{os.devnull}",
    "PIPEWIRE_REMOTE": os.devnull,
}


def wait_for(condition: Callable[[], object], what: str):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.02)
    return result


def find(piece: np.ndarray, whole: np.ndarray) -> tuple[int, float]:
    """Return where one signal lies in a longer one, and how alike they are there, from 0 to 1."""
    piece, whole = piece.astype(np.float64), whole.astype(np.float64)
    energies = correlate(whole**2, np.ones(len(piece)), "valid").clip(1e-9)
    likeness = correlate(whole, piece, "valid") / np.sqrt(energies * max(piece @ piece, 1e-9))
    return int(likeness.argmax()), float(likeness.max())


class Daemon:
    """Writes its events and its log in `folder`, and with `record` its recordings too."""

    def __init__(self, folder: Path, *arguments: object, record: bool = True, command=(COMMAND,), **options) -> None:
        self.folder = folder
        folder.mkdir(exist_ok=True)
        outputs = ["--events", folder / "events.jsonl", *(["--record", folder / "takes"] if record else [])]
        options = {"stdin": subprocess.DEVNULL, "env": os.environ | NO_SOUND} | options
        with (folder / "log").open("w") as log:
            self.process = subprocess.Popen(
                [*command, "live", *map(str, [*outputs, *arguments])],
                start_new_session=True,
                **{"stderr": log} | options,
            )

    def __enter__(self) -> "Daemon":
        return self

    def __exit__(self, *_) -> None:
        if self.process.poll() is None:
            self.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(5)
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        with suppress(BrokenPipeError):
            self.process.__exit__(None, None, None)

    @property
    def log(self) -> str:
        return (self.folder / "log").read_text()

    @property
    def take(self) -> Path:
        (take,) = (self.folder / "takes").iterdir()
        return take

    def events(self, name: str | None = None, **fields: object) -> list[dict]:
        """Return the events so far that have this name and these values."""
        path = self.folder / "events.jsonl"
        events = map(json.loads, path.read_text().split("\n")[:-1] if path.exists() else [])
        return [event for event in events if name in (None, event["event"]) and fields.items() <= event.items()]

    def audio(self, stem: str = "input") -> np.ndarray:
        """Return a recording with its parts joined."""
        parts = sorted(self.take.glob(f"{stem}*.wav"))
        return np.concatenate([soundfile.read(part, dtype="float32", always_2d=True)[0] for part in parts])

    def seconds_recorded(self) -> float:
        with suppress(OSError, ValueError, soundfile.LibsndfileError):  # not there yet
            return sum(soundfile.info(part).duration for part in self.take.glob("input*.wav"))
        return 0

    def until(self, condition: Callable[[], object], what: str = "a condition"):
        def holds():
            ended = self.process.poll() is not None
            if not (result := condition()) and ended:
                raise RuntimeError(f"rtstf exited with {self.process.returncode} before {what}:\n{self.log}")
            return result

        return wait_for(holds, what)

    def until_event(self, name: str, **fields: object) -> dict:
        return self.until(lambda: self.events(name, **fields), f"the event {name}")[0]

    def record_more(self, seconds: float) -> None:
        goal = self.seconds_recorded() + seconds
        self.until(lambda: self.seconds_recorded() >= goal, f"{goal:.1f} s of recording")

    def finish(self, how: signal.Signals | None = None) -> int:
        """Signal the whole process group, as Ctrl-C and systemd do, or else let it end. Return the exit code."""
        if how:
            os.killpg(self.process.pid, how)
        return self.process.wait(PATIENCE_S)

    def processes(self) -> list[int]:
        """Return the daemon and its children, as far as they still run."""
        found = []
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                state, _, _, session = stat.read_bytes().rpartition(b")")[2].split()[:4]
                if int(session) == self.process.pid and state != b"Z":
                    found.append(int(stat.parent.name))
        return found
