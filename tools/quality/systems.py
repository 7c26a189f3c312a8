"""A way of running rtstf, as it is named on the command line."""

import tomllib
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rtstf.engine.findings import Event
from rtstf.engine.tuning import Tuning
from rtstf.errors import UsageError
from rtstf.results.profile import Profile
from rtstf.results.timeline import Timeline
from rtstf.separator import RecordingSeparator
from rtstf.settings import resolve
from tools.scenes.scene import Scene

SYNTAX = """A system is `live` or `file`, then any of these after commas: `told` (it is given the number of talkers, as
by -n), a preset's name or file, and KEY=VALUE for a setting. For example: live,told,asr,engine.memory_s=4"""


@dataclass(frozen=True)
class Run:
    audio: np.ndarray  # (frames, columns), aligned with the input
    findings: RecordingSeparator
    events: list[Event]
    latency: float  # s

    def segments(self, column: int, duration: float) -> list[tuple[float, float]]:
        """When the report says that a column speaks."""
        timeline = Timeline()
        timeline.add(self.events)
        return timeline.segments(column + 1, duration)


@dataclass(frozen=True)
class System:
    name: str
    causal: bool
    told: bool = False
    presets: tuple[str, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def parse(cls, name: str) -> "System":
        mode, *words = name.split(",")
        if mode not in ("live", "file"):
            raise UsageError(f"the system {name!r} starts with neither live nor file")
        presets = tuple(word for word in words if "=" not in word and word != "told")
        options = tomllib.loads("\n".join(_toml_line(word) for word in words if "=" in word))
        resolve(presets, **options)  # so that a mistake is found before an hour of work
        return cls(name, mode == "live", "told" in words, presets, options)

    def given(self, **options: Any) -> "System":
        return replace(self, options=self.options | options)

    def run(
        self, scene: Scene, mix: np.ndarray | None = None, profile: Profile | None = None, tuning: Tuning | None = None
    ) -> Run:
        """Separate a scene, or `mix` in its place, by the engine behind `separate` and `live`."""
        mix = np.ascontiguousarray(scene.mix if mix is None else mix, np.float32)
        settings = resolve(self.presets, **{"sources": scene.talkers if self.told else None} | self.options)
        separator = RecordingSeparator(
            scene.rate, mix.shape[1], settings, causal=self.causal, profile=profile, tuning=tuning
        )
        blocks, events = [], []
        for block in separator.run(lambda: (mix[at : at + scene.rate] for at in range(0, len(mix), scene.rate))):
            blocks.append(block.copy())
            events += separator.events()
        events += separator.events()
        width = max(1, blocks[-1].shape[1])
        audio = np.concatenate([np.pad(block, ((0, 0), (0, width - block.shape[1]))) for block in blocks])
        return Run(audio, separator, events, settings.engine.latency_ms / 1000)

    def gain(self, scene: Scene) -> float:
        return scene.gain(self.run(scene).audio)


def _toml_line(word: str) -> str:
    """Quote the value, unless it is a number or a truth value."""
    key, value = word.split("=", 1)
    bare = value in ("true", "false") or value.replace(".", "", 1).lstrip("-").isdigit()
    return f"{key} = {value if bare else repr(value)}"
