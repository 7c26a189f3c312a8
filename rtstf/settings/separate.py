"""The `[separate]` table: the options of `rtstf separate`."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

OutputFormat = Literal["float", "wav16", "wav24", "flac16", "flac24"]


class SeparateSettings(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    # What the results hold.
    causal: bool = False
    mics: bool = False
    format: OutputFormat = "float"
    residual: bool = False
    # How the run goes.
    output: str | None = None
    list: str | None = None
    overwrite: bool = False
    jobs: Annotated[int, Meta(ge=1)] | None = None
    scheduler: str | None = None
    quiet: bool = False
