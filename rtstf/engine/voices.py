"""What has an output: a talker, speech that may prove to be a new talker's, or on request some other sound."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from rtstf.limits import MAX_SOURCES

NO_COLUMN = -1
ROWS = 2 * MAX_SOURCES + 8  # of synthesis: the talkers, the other sounds, and provisional voices
RESIDUAL_ROW = ROWS - 1


class Verdict(NamedTuple):
    """On one class in one frame. All but the last are the speech network's, and docs/training.md defines them."""

    speech: float
    person: float
    human: float
    shared: float
    share: float  # of the energy


SILENT = Verdict(0.0, 0.0, 0.0, 0.0, 0.0)


@dataclass(eq=False)
class Voice:
    """Several tracks may feed one voice. A provisional one becomes a talker, or is closed and left to its heir."""

    row: int
    reference: int  # the microphone, from 0, at which it is heard
    kind: Literal["provisional", "talker", "sound", "closed"]
    talker: int | None = None  # from 1, in the order found
    heir: "Voice | None" = None  # whose sound it most likely is, if it is not a talker of its own, or no longer
    column: int = NO_COLUMN
    activity: float = 0.0  # the probability that it speaks in this frame
    loudness: float = 0.0  # its recent energy
    speaking: bool = False
    began: float = math.inf  # of the speech that is going on, in seconds
    heard: float = -math.inf  # when it last spoke

    def owner(self) -> "Voice | None":
        """The voice that its sound belongs to, as far as is known now."""
        voice: Voice | None = self
        while voice and voice.kind == "closed":
            voice = voice.heir
        return voice
