"""The options that several commands share. Each defaults to None, so that a preset can set it."""

from pathlib import Path
from typing import Annotated

from typer import Option

Preset = Annotated[
    list[str] | None, Option("--preset", metavar="NAME_OR_FILE", help="A preset. May repeat; later ones win.")
]
Sources = Annotated[int | None, Option("-n", "--sources", help="The number of sources. Counted if left out.")]
MaxSources = Annotated[int | None, Option("--max-sources", help="The most outputs; more talkers share them.")]
Channels = Annotated[str | None, Option("--channels", metavar="2-5", help="The channels that are microphones.")]
Filter = Annotated[
    str | None, Option("--filter", metavar="mask|linear", help="mask separates most; linear distorts least.")
]
MaxReduction = Annotated[
    float | None, Option("--max-reduction", metavar="DB", help="Turn other sounds down by no more than this.")
]
Residual = Annotated[bool | None, Option(help="Also give out all that no talker's output holds.")]
Profile = Annotated[Path | None, Option("--profile", help="Start from what was learned of this room.")]
SaveProfile = Annotated[Path | None, Option("--save-profile", help="Keep what was learned of this room.")]
Quiet = Annotated[bool, Option("--quiet", help="Print only errors and faults of the input.")]
