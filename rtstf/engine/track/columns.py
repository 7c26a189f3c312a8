"""Which voice is on which column of a stream whose width is fixed.

Talker k has column k while there are enough, and other sounds fill the columns from the last one down. Any other voice
is a guest from its first syllable, on a free column or on that of whoever has been silent longest. A talker who goes on
speaking there takes the column over. If every column is busy, guests share one, since no word may be lost.
"""

from collections.abc import Iterable

import numpy as np

from rtstf.engine.config import Config
from rtstf.engine.voices import NO_COLUMN, RESIDUAL_ROW, ROWS, Voice


class Columns:
    def __init__(self, config: Config) -> None:
        self.holders: list[Voice | None] = [None] * config.columns
        self.of_row = np.full(ROWS, NO_COLUMN, np.int64)
        self.of_row[RESIDUAL_ROW] = config.columns if config.residual else NO_COLUMN
        self._told = config.told
        self._guests: list[Voice] = []

    def allocate(self, sounding: Iterable[Voice | None]) -> None:
        holders = self.holders
        for column, holder in enumerate(holders):
            if holder and holder.kind == "closed":
                holders[column] = None
        before, self._guests = self._guests, []
        for voice in sounding:
            if not voice or voice in holders or voice in self._guests:
                continue
            if voice.talker and voice.talker <= len(holders) and not self._has_talker(voice.talker - 1):
                self._seat(voice, voice.talker - 1)
            elif voice.kind == "sound":
                self._seat_sound(voice)
            else:
                self._lodge(voice, voice in before)

    def put(self, voice: Voice, column: int) -> None:
        voice.column = self.of_row[voice.row] = column

    def _has_talker(self, column: int) -> bool:
        holder = self.holders[column]
        return holder is not None and holder.kind == "talker"

    def _seat(self, voice: Voice, column: int) -> None:
        if leaver := self.holders[column]:
            self.put(leaver, NO_COLUMN)
        self.holders[column] = voice
        self.put(voice, column)

    def _seat_sound(self, voice: Voice) -> None:
        if free := [column for column, holder in enumerate(self.holders) if not holder]:
            self._seat(voice, free[-1])

    def _lodge(self, voice: Voice, staying: bool) -> None:
        taken = {guest.column for guest in self._guests}

        def cost(column: int) -> tuple[bool, bool, bool, float, int]:
            holder = self.holders[column]
            talks = holder is not None and holder.kind == "talker"
            busy = talks and holder is not None and holder.speaking
            return (
                busy,
                column in taken,
                not (staying and column == voice.column),
                holder.heard if holder and talks else -np.inf if not holder else -1e9,
                column,
            )

        column = min(range(len(self.holders)), key=cost)
        holder = self.holders[column]
        if holder and self._told and voice.heir and voice.heir.column != NO_COLUMN:
            column = voice.heir.column  # all the talkers that were promised are there, so this is one of them
        elif voice.talker and voice.speaking and not cost(column)[0]:
            return self._seat(voice, column)
        elif cost(column)[0] and voice.began == np.inf:
            return self.put(voice, NO_COLUMN)
        self.put(voice, column)
        self._guests.append(voice)
