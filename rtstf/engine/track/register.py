"""The voices that are open, and the talkers' numbers."""

from rtstf.engine.voices import RESIDUAL_ROW, Voice
from rtstf.limits import MAX_SOURCES


class Register:
    """`room` is how many outputs the talkers and the other sounds have between them."""

    def __init__(self, room: int) -> None:
        self.voices: list[Voice] = []  # in the order opened
        self.talkers: list[Voice] = []
        self._room, self._free_rows = room, list(range(RESIDUAL_ROW))

    @property
    def full(self) -> bool:
        return len(self.talkers) == MAX_SOURCES

    def open(self, reference: int) -> Voice | None:
        if not self._free_rows:
            return None
        self.voices.append(Voice(self._free_rows.pop(0), reference, "provisional"))
        return self.voices[-1]

    def open_sound(self, reference: int, loudness: float, louder: float) -> Voice | None:
        """Outputs that no talker needs go to the strongest other sounds. One must be `louder` to displace another."""
        if self._spare() <= 0:
            weakest = self._weakest_sound()
            if not weakest or loudness < louder * weakest.loudness:
                return None
            self.close(weakest)
        if voice := self.open(reference):
            voice.kind, voice.loudness = "sound", loudness
        return voice

    def confirm(self, voice: Voice) -> None:
        self.talkers.append(voice)
        voice.kind, voice.talker, voice.heir = "talker", len(self.talkers), None
        if self._spare() < 0 and (weakest := self._weakest_sound()):
            self.close(weakest)

    def close(self, voice: Voice) -> None:
        """Its words stay with someone. Its row goes to the back of the queue, and so is silent when next used."""
        if not voice.heir or voice.heir.owner() in (voice, None):
            voice.heir = max(self.talkers, key=lambda talker: talker.heard, default=None)
        voice.kind = "closed"
        self.voices.remove(voice)
        self._free_rows.append(voice.row)

    def _spare(self) -> int:
        return self._room - sum(voice.kind != "provisional" for voice in self.voices)

    def _weakest_sound(self) -> Voice | None:
        return min((v for v in self.voices if v.kind == "sound"), key=lambda voice: voice.loudness, default=None)
