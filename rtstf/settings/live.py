"""The `[live]` table: the options of `rtstf live`."""

from msgspec import Struct


class LiveSettings(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    input: str | None = None
