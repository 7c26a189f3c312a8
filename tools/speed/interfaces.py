"""The ways into the engine. Each takes a clip and a preset, and returns the seconds that it took."""

import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from rtstf import Separator, separate
from tools.rigs.daemon import COMMAND, wait_for
from tools.speed.bench import Clip, command, timed

BLOCK_MS = 16


def blocks(clip: Clip, block_ms: float) -> list[np.ndarray]:
    size = round(clip.rate * block_ms / 1000)
    return [clip.audio[at : at + size] for at in range(0, len(clip.audio), size)]


def feed(separator: Separator, pieces: list[np.ndarray]) -> float:
    """Return processor time, which other programs disturb least."""

    def work() -> None:
        for piece in pieces:
            separator.process(piece)

    return timed(work, time.process_time)


def stream(clip: Clip, preset: str = "default", block_ms: float = BLOCK_MS, sources: int | None = None) -> float:
    return feed(Separator(clip.rate, clip.audio.shape[1], sources, preset), blocks(clip, block_ms))


def array(clip: Clip, preset: str = "default") -> float:
    return timed(lambda: separate(clip.audio, clip.rate, preset=preset))


def file(clip: Clip, preset: str = "default", *options: object) -> float:
    return command("separate", clip.path, "-o", clip.path.with_name("out"), "--overwrite", "--preset", preset, *options)


def causal(clip: Clip, preset: str = "default") -> float:
    return file(clip, preset, "--causal")


def pipes(clip: Clip, preset: str = "default", *options: object) -> float:
    """Raw PCM down one real pipe and up another."""
    return command(*_live(clip, preset), "--output", "-", *options, input=clip.audio.tobytes())


def sockets(clip: Clip, preset: str = "default") -> float:
    """Raw PCM down a pipe, and one client on a Unix socket."""
    address = clip.path.with_name("socket")
    opening, rest = (part.tobytes() for part in np.split(clip.audio, [clip.rate // 10]))
    words = [COMMAND, *map(str, _live(clip, preset)), "--serve", os.fspath(address)]
    start = time.perf_counter()
    with (
        subprocess.Popen(words, stdin=subprocess.PIPE) as daemon,
        socket.socket(socket.AF_UNIX) as client,
        ThreadPoolExecutor(1) as feeder,
    ):
        daemon.stdin.write(opening)  # it listens once audio flows
        daemon.stdin.flush()
        wait_for(lambda: client.connect_ex(os.fspath(address)) == 0 or daemon.poll() is not None, "the socket")
        feeder.submit(daemon.communicate, rest)
        received = sum(map(len, iter(lambda: client.recv(1 << 20), b"")))
    if daemon.returncode or received < len(clip.audio) * clip.audio.itemsize:
        sys.exit(f"{words} exited with {daemon.returncode} after {received} bytes")
    return time.perf_counter() - start


def _live(clip: Clip, preset: str) -> list[object]:
    layout = ["--rate", clip.rate, "--input-channels", clip.audio.shape[1], "--format", "f32le"]
    return ["live", "--input", "-", *layout, "--preset", preset, "--quiet"]


INTERFACES = {
    "`Separator`": stream,
    "`rtstf.separate`": array,
    "`separate --causal`": causal,
    "`separate`": file,
    "Pipes": pipes,
    "A socket": sockets,
}
