"""What every subcommand is given."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tools.quality.systems import System
from tools.scenes.corpus import Corpus, Missing
from tools.scenes.families import FAMILIES, Family, draw
from tools.scenes.lifelike import LIFELIKE
from tools.scenes.scene import Scene

SCENES = FAMILIES | LIFELIKE


@dataclass(frozen=True)
class Bench:
    corpus: Corpus
    seeds: Sequence[int]
    systems: Sequence[System]
    families: Sequence[str] | None  # the user's choice, if they made one
    minutes: float | None  # likewise, for the long scenes

    @property
    def names(self) -> list[str]:
        return [system.name for system in self.systems]

    def scenes(self, name: str, family: Family) -> Iterator[Scene]:
        """Yield a scene for each seed."""
        return (draw(family, self.corpus, name, seed) for seed in self.seeds)

    def each(self, families: dict[str, Family]) -> Iterator[tuple[str, list[Scene]]]:
        """Yield the scenes of each family that the corpus has material for."""
        for name, family in families.items():
            try:
                scenes = list(self.scenes(name, family))
            except Missing as missing:
                print(f"Left out {name}: {missing}", file=sys.stderr)
            else:
                yield name, scenes

    def chosen(self, *usual: str) -> Iterator[tuple[str, list[Scene]]]:
        """Yield the scenes of the families that the user chose, or else of the usual ones."""
        return self.each({name: SCENES[name] for name in self.families or usual})
