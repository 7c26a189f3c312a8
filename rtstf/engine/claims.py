"""Which source has which output. A source claims one when its place has votes and its sound is a voice."""

from collections.abc import Callable

from rtstf.engine import tuning
from rtstf.engine.cast import NO_COLUMN
from rtstf.engine.model import Voicing
from rtstf.engine.places import distance
from rtstf.engine.roster import Roster, Source
from rtstf.settings.schema import Settings

_UNKNOWN = Voicing(0.0, 0.0)


class Claims:
    def __init__(self, roster: Roster, settings: Settings, hop_s: float) -> None:
        self._roster, self._hop_s = roster, hop_s
        self._columns, self._told = settings.columns, settings.sources is not None
        self._loudest = 0.0

    def hear(self, levels: list[float], voicing: Callable[[int], Voicing], now: float) -> bool:
        """Take in a frame's energies, the mixture's first. Return whether a source has claimed an output."""
        roster, claimed = self._roster, False
        self._loudest = max(self._loudest * (1 - self._hop_s / tuning.LOUDEST_S), levels[0], 1e-30)
        contested = len(roster.sources) > roster.claimed
        for k, source in enumerate(roster.sources, 1):
            sound = voicing(k) if contested else _UNKNOWN
            voiced_level = levels[k] if sound.pitched > tuning.CLEARLY_VOICED else 0.0
            source.loudness += (voiced_level - source.loudness) * self._hop_s / tuning.LOUDNESS_S
            if sound.share > 0.5 and voiced_level > tuning.QUIET * self._loudest:
                source.spoke = now
            if source.column == NO_COLUMN:
                evidence = self._evidence(source, sound, levels[k] / self._loudest)
                source.voice += self._hop_s * (evidence - source.voice / tuning.VOICE_S)
                claimed = (self._qualifies(source) and self._claim(source, now)) or claimed
        return claimed

    def _evidence(self, source: Source, sound: Voicing, level: float) -> float:
        """How much this frame says that the source is a talker. `level` is against the loudest recent frame."""
        proof = self._roster.places.proof.item(source.place)
        likeness = max(sound.pitched - tuning.VOICED, 0.0)
        if level > tuning.QUIET and (self._told or proof > tuning.SURE_PROOF):
            likeness += tuning.UNVOICED
        strength = min(1.0, proof / tuning.STRONG_PROOF) ** 2
        share: float = sound.share**tuning.VOICE_SHARE_POWER + tuning.STRONG_SHARE * strength
        return min(1.0, level / tuning.QUIET) * share * likeness

    def _qualifies(self, source: Source) -> bool:
        roster, places = self._roster, self._roster.places
        anything = self._told and self._columns == 1 and not roster.claimed  # steady sound too, if one was asked for
        proof = (places.mass if anything else places.proof).item(source.place)
        if source.voice < tuning.LEAST_VOICE or (proof < tuning.LEAST_PROOF and source.voice < tuning.SURE_VOICE):
            return False
        if source.voice < tuning.LEAST_VOICE_ALONE and abs(places.gain[source.place]).max() > tuning.ALONE:
            return False
        talkers = [other for other in roster.sources if other.proven and other.column != NO_COLUMN]
        apart = min([distance(places, other.place, source.place) for other in talkers], default=1.0)
        proof *= min(source.voice / tuning.LEAST_VOICE, tuning.MOST_VOICE) ** tuning.VOICE_POWER
        proof *= min(1.0, (apart - tuning.NEAR) / tuning.CLEAR)
        return bool(proof >= (tuning.CLAIM_PROOF_TOLD if self._told else tuning.CLAIM_PROOF))

    def _claim(self, source: Source, now: float) -> bool:
        """Take a vacant column, or a new one, or that of whoever gives way and has been silent longest."""
        roster, places = self._roster, self._roster.places
        holders = [other for other in roster.sources if other.column != NO_COLUMN]
        vacant = [other for other in holders if roster.vacant(other)]
        if roster.claimed < self._columns and not vacant:
            source.column, source.proven = roster.claimed, True
            roster.claimed += 1
            return True
        source.proven = source.proven or places.proof.item(source.place) > tuning.PROVEN
        leavers = vacant or [other for other in holders if self._gives_way(other, source, now)]
        if not leavers:
            return False
        leaver = min(leavers, key=lambda other: (other.proven, self._last_heard(other)))
        source.column, source.proven = leaver.column, True
        leaver.column, leaver.since, leaver.voice = NO_COLUMN, now, 0.0
        return True

    def _gives_way(self, holder: Source, newcomer: Source, now: float) -> bool:
        if not holder.proven:
            return True
        proof = self._roster.places.proof
        if self._last_heard(holder) < now - tuning.GIVE_WAY_S and proof[newcomer.place] > tuning.PROVEN:
            return True
        age = now - newcomer.since
        louder = any(age > least and newcomer.loudness > times * holder.loudness for least, times in tuning.LOUDER)
        return louder and bool(proof[newcomer.place] > min(tuning.PROVEN, proof[holder.place]))

    def _last_heard(self, source: Source) -> float:
        return max(source.spoke, self._roster.places.heard.item(source.place))
