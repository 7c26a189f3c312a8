"""The options that belong to one command, and the commands beside the engine. Each case returns its seconds."""

import shutil
from collections.abc import Callable
from functools import partial

import numpy as np

from rtstf import stf
from rtstf.analysis.scores import score
from tools.markdown import print_table
from tools.speed import interfaces
from tools.speed.bench import SHORT_S, USUAL, Bench, Clip, Shape, command, short_and_long, timed

LONG_S = 120
FOLDER_FILES = 4

Work = Callable[[], float]


def with_options(bench: Bench, seconds: float, interface: Callable[..., float], options: list[object]) -> Work:
    return partial(interface, bench.clip(seconds), "default", *options)


def separate_files(bench: Bench, clips: list[Clip], *options: str) -> Work:
    return partial(command, "separate", *(clip.path for clip in clips), "-o", _out(bench), "--overwrite", *options)


def microphone_files(bench: Bench, seconds: float) -> Work:
    tracks = [
        bench.save(f"mic{number}.wav", track[:, None], seconds) for number, track in enumerate(bench.scene().mix.T)
    ]
    return separate_files(bench, tracks, "--mics")


def many_files(bench: Bench, seconds: float) -> Work:
    mix = bench.scene().mix
    return separate_files(bench, [bench.save(f"{n}.wav", mix, seconds / FOLDER_FILES) for n in range(FOLDER_FILES)])


def sensors(bench: Bench, seconds: float, channels: int) -> Clip:
    """An instantaneous mixture of voices, each at its own place in its reading."""
    voices = bench.scene().images[:, :, 0]
    sources = [np.roll(voices[k % len(voices)], k * USUAL.rate) for k in range(channels)]
    mixing = np.random.default_rng(0).standard_normal((channels, channels), np.float32)
    return bench.save("sensors.wav", np.transpose(sources) @ mixing, seconds)


def unmix_command(bench: Bench, seconds: float, channels: int) -> Work:
    return partial(command, "unmix", sensors(bench, seconds, channels).path, "-o", _out(bench))


def unmix_array(bench: Bench, seconds: float, method: Callable) -> Work:
    return partial(timed, partial(method, sensors(bench, seconds, USUAL.channels).audio))


def analyze_command(bench: Bench, seconds: float, shape: Shape) -> Work:
    return partial(command, "analyze", bench.clip(seconds, shape).path, "-o", _out(bench))


def scored(bench: Bench, seconds: float) -> tuple[Clip, Clip]:
    scene = bench.scene()
    truth = scene.images[:, :, 0].T
    return bench.save("truth.wav", truth, seconds), bench.save("found.wav", truth + scene.mix[:, 1:] / 10, seconds)


def score_command(bench: Bench, seconds: float) -> Work:
    return partial(command, "score", *(clip.path for clip in scored(bench, seconds)))


def score_array(bench: Bench, seconds: float) -> Work:
    return partial(timed, partial(score, *(clip.audio for clip in scored(bench, seconds))))


def measure(bench: Bench) -> None:
    separate = partial(with_options, interface=interfaces.file)
    live = partial(with_options, interface=interfaces.pipes)
    cases = {
        "`separate --residual`": partial(separate, options=["--residual"]),
        "`separate --format flac24`": partial(separate, options=["--format", "flac24"]),
        "`separate --mics`": microphone_files,
        f"`separate`, the audio in {FOLDER_FILES} files": many_files,
        "`live --record`, from a pipe": partial(live, options=["--record", _out(bench)]),
        "`live --events`, from a pipe": partial(live, options=["--events", bench.folder / "events.jsonl"]),
        "`live --output-rate 48000`, from a pipe": partial(live, options=["--output-rate", 48_000]),
        **{f"`unmix`, {count} channels": partial(unmix_command, channels=count) for count in (4, 16, 32)},
        **{f"`stf.{method.__name__}`": partial(unmix_array, method=method) for method in (stf.stf_er, stf.stf_soft)},
        **{
            f"`analyze`, {shape}": partial(analyze_command, shape=shape)
            for shape in (USUAL, Shape(4, 96_000, 3), Shape(32, 16_000, 4))
        },
        "`score`": score_command,
        "`analysis.scores.score`": score_array,
    }
    seconds = bench.long(LONG_S)

    def afresh(work: Work) -> float:
        shutil.rmtree(_out(bench), ignore_errors=True)
        return work()

    rows = (
        [name, short_and_long(*(bench.best(afresh, case(bench, length)) for length in (SHORT_S, seconds)), seconds)]
        for name, case in bench.chosen(cases)
    )
    header = ["", f"Seconds for {SHORT_S} s of audio, and times real time on {seconds:g} s"]
    print_table(f"Commands, on {USUAL} unless stated, start-up included", header, rows)


def _out(bench: Bench) -> str:
    return str(bench.folder / "results")
