"""Run `rtstf live` for a long time, and say whether it held up. Exits 1 if it did not.

pipe    hours of audio through a pipe, faster than real time: memory, and quality at both ends
jack    minutes on a JACK server beside a busy process: dropouts, and the delay from microphone to speaker
drift   hours between two simulated clocks that differ by 200 ppm: clicks, and the delay
"""

import argparse
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import psutil
import soundfile

from rtstf.audio.pcm import Layout, named_format
from tools.rigs import jack_server
from tools.rigs.clocks import play_tone
from tools.rigs.daemon import Daemon, find
from tools.scenes.corpus import Corpus
from tools.scenes.scene import Scene, at_table

TALKERS = 2
SCENE_S = 60  # played in a loop
MAX_GROWTH_MB = 10  # from a tenth of the way in to the end
MAX_LOSS_DB = 0.5  # from the first minute to the last
MIN_GAIN_DB = 6  # or two equally useless minutes would pass
JACK_RATE, JACK_BLOCK = 48_000, 256
PROBE_EVERY_S = 5
DRIFT, DRIFT_BLOCK_S = 200e-6, 0.008
MAX_ROUGHNESS = 1e-3  # of a full-scale tone: a slipped sample gives fifty times this
MAX_WANDER_S = 0.003


def scene_at(rate: int, arguments: argparse.Namespace) -> Scene:
    return at_table(Corpus(arguments.corpus), np.random.default_rng(0), TALKERS, seconds=SCENE_S, rate=rate)


def soak_pipe(arguments: argparse.Namespace, folder: Path) -> dict[str, bool]:
    scene = scene_at(16_000, arguments)
    layout = Layout(scene.rate, scene.mix.shape[1], named_format("s16le"))
    loops, loop = max(2, round(arguments.hours * 3600 / SCENE_S)), layout.format.encode(scene.mix)
    options = ("--input", "-", "--output", "-", "--format", "f32le", "-n", TALKERS, "--preset", arguments.preset)
    with Daemon(folder, *options, record=arguments.record, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as daemon:

        def feed() -> None:
            with daemon.process.stdin as pipe:
                pipe.write(layout.wav_header())
                for _ in range(loops):
                    pipe.write(loop)

        threading.Thread(target=feed, daemon=True).start()
        process, began, megabytes = psutil.Process(daemon.process.pid), time.monotonic(), []
        for number in range(loops):
            megabytes.append(process.memory_info().rss / 1e6)
            last = np.frombuffer(daemon.process.stdout.read(len(scene.mix) * TALKERS * 4), "<f4").reshape(-1, TALKERS)
            if number == 0:
                first = last
        speed = loops * SCENE_S / (time.monotonic() - began)
        whole = daemon.finish() == 0 and len(last) == len(scene.mix) and not daemon.events()[-1]["dropped"]
    early, late = megabytes[max(1, loops // 10)], megabytes[-1]
    gains = scene.gain(first), scene.gain(last)
    kept = gains[1] >= max(MIN_GAIN_DB, gains[0] - MAX_LOSS_DB)
    verdicts = {
        f"{loops * SCENE_S / 3600:g} h came out whole, at {speed:.0f} times real time": whole,
        f"memory: {early:.0f} MB a tenth of the way in, {late:.0f} MB at the end": late - early <= MAX_GROWTH_MB,
        f"gain: {gains[0]:.1f} dB in the first minute, {gains[1]:.1f} in the last": kept,
    }
    if arguments.record:
        path = daemon.take / "input.wav"
        end = soundfile.read(path, start=(loops - 1) * len(scene.mix), dtype="int16")[0]
        verdicts[f"input.wav, of {path.stat().st_size / 2**30:.1f} GiB, ends as the input did"] = end.tobytes() == loop
    return verdicts


def soak_jack(arguments: argparse.Namespace, folder: Path) -> dict[str, bool]:
    if lacking := jack_server.missing():
        sys.exit(lacking)
    scene, seconds = scene_at(JACK_RATE, arguments), round(60 * arguments.minutes)
    options = ("--input", "array", "--output", "headphones", "-n", TALKERS, "--preset", arguments.preset)
    with (
        jack_server.JackServer(JACK_RATE, JACK_BLOCK, patient=not arguments.impatient) as server,
        subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy,
    ):
        try:
            server.microphone("array", scene.mix)
            heard = server.speaker("headphones", TALKERS, seconds + SCENE_S)
            with Daemon(folder, *options, "--duration", seconds, env=server.env) as daemon:
                code = daemon.process.wait(2 * seconds + SCENE_S)
        finally:
            busy.kill()

    def second(name: str, start: int) -> np.ndarray:
        return soundfile.read(daemon.take / name, JACK_RATE, start, dtype="float32", always_2d=True)[0][:, 0]

    began = find(second("input.wav", JACK_RATE), scene.mix[:, 0])[0] - JACK_RATE  # on the server's clock
    starts = range(3 * JACK_RATE, (seconds - 1) * JACK_RATE, PROBE_EVERY_S * JACK_RATE)
    probes = [find(second("source_1.wav", at), heard[began + at :][: 2 * JACK_RATE, 0]) for at in starts]
    delays = np.array([delay for delay, likeness in probes if likeness > 0.7])
    allowed = round(daemon.events("started")[0]["latency_ms"] * JACK_RATE / 1000) + 2 * JACK_BLOCK
    dropped = daemon.events()[-1]["dropped"]
    blocks = {where: round(dropped.get(where, 0) / JACK_BLOCK) for where in ("input", "output", "record")}
    low, middle, high, limit = (1000 * frames / JACK_RATE for frames in (*np.percentile(delays, [0, 50, 100]), allowed))
    return {
        f"of {seconds * JACK_RATE // JACK_BLOCK} blocks, dropped {blocks}": code == 0 and not blocks["record"],
        f"the speaker played the source at {len(delays)} of {len(probes)} probes": len(delays) >= 0.9 * len(probes),
        f"microphone to speaker: {middle:.2f} ms ({low:.2f} to {high:.2f}); allowed {limit:.2f}": high <= limit,
    }


def soak_drift(arguments: argparse.Namespace, _: Path) -> dict[str, bool]:
    verdicts = {}
    for drift, rates in (DRIFT, (48_000, 48_000)), (-DRIFT, (16_000, 44_100)):
        heard = play_tone(arguments.hours * 3600, drift, *rates, block_s=DRIFT_BLOCK_S)
        added = 1000 * (np.array(heard.delays) - DRIFT_BLOCK_S)
        case = f"{rates[0]} to {rates[1]} Hz, {drift * 1e6:+.0f} ppm"
        smooth, steady = not heard.dropped and heard.roughness < MAX_ROUGHNESS, np.ptp(added) < 1000 * MAX_WANDER_S
        verdicts[f"{case}: {heard.dropped} frames dropped, largest click {heard.roughness:.0e}"] = smooth
        verdicts[f"{case}: adds {added.min():.1f} to {added.max():.1f} ms, and {added[-1]:.1f} at the end"] = steady
    return verdicts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    cases = parser.add_subparsers(required=True)
    pipe, jack, drift = (cases.add_parser(name) for name in ("pipe", "jack", "drift"))
    for case, run in (pipe, soak_pipe), (jack, soak_jack), (drift, soak_drift):
        case.set_defaults(run=run)
    for case in pipe, jack:
        case.add_argument("--corpus", type=Path, default=Path("tests/data"), help="a folder with speech/<reader>/*")
        case.add_argument("--preset", default="default")
    pipe.add_argument("--hours", type=float, default=24)
    pipe.add_argument("--record", action="store_true", help="record too, in the temporary folder: 0.9 GB an hour")
    jack.add_argument("--minutes", type=float, default=10)
    jack.add_argument("--impatient", action="store_true", help="let the server skip a cycle when any client is late")
    drift.add_argument("--hours", type=float, default=2)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        verdicts = arguments.run(arguments, Path(folder))
    for finding, good in verdicts.items():
        print(f"{'ok' if good else 'FAILED':6}  {finding}")
    return 0 if all(verdicts.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
