"""Each feature, and each size of array, through each interface."""

import json

from rtstf import separate
from tools.markdown import print_table
from tools.speed.bench import SHORT_S, USUAL, Bench, Shape, short_and_long
from tools.speed.interfaces import INTERFACES

LONG_S = 120
WIDE_LONG_S = 30  # for the larger arrays
SHAPES = [Shape(2, 48_000, 2), Shape(8, 48_000, 4), Shape(16, 48_000, 4), Shape(32, 16_000, 4), Shape(4, 96_000, 3)]
PRESETS = ("default", "low-latency", "light", "asr", "instantaneous", "respeaker-4mic")


def measure(bench: Bench) -> None:
    lesson, profile = bench.clip(SHORT_S), bench.folder / "room.profile"
    separate(lesson.audio, lesson.rate).profile.save(profile)
    settings = {
        "`-n 3`": "sources = 3",
        "`--max-sources 8`": "max_sources = 8",
        "`--filter linear`": "filter = 'linear'",
        "`--max-reduction 12`": "max_reduction = 12",
        "`--profile`": f"profile = {json.dumps(str(profile), ensure_ascii=False)}",
    }
    features = {f"`--preset {name}`": name for name in PRESETS}
    for number, (name, line) in enumerate(settings.items()):
        preset = bench.folder / f"feature-{number}.toml"
        preset.write_text(line, "utf-8")
        features[name] = str(preset)

    def table(title: str, seconds: float, cases: dict[str, tuple[Shape, str]]) -> None:
        def row(name: str, shape: Shape, preset: str) -> list[str]:
            clips = bench.clip(SHORT_S, shape), bench.clip(seconds, shape)
            INTERFACES["`rtstf.separate`"](clips[0], preset)  # so that nothing is compiled on the clock
            times = ([bench.best(interface, clip, preset) for clip in clips] for interface in INTERFACES.values())
            return [name, *(short_and_long(*pair, seconds) for pair in times)]

        title += f": seconds for {SHORT_S} s of audio, and times real time on {seconds:g} s. Commands include start-up"
        print_table(title, ["", *INTERFACES], (row(name, *case) for name, case in bench.chosen(cases)))

    table(f"Features, on {USUAL}", bench.long(LONG_S), {name: (USUAL, preset) for name, preset in features.items()})
    table("Arrays", bench.long(WIDE_LONG_S), {str(shape): (shape, "default") for shape in SHAPES})
