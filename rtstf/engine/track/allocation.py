"""Which track has which output. A track claims one when its cluster has evidence and its sound is a voice."""

from collections.abc import Callable

from rtstf.engine.config import Config
from rtstf.engine.snapshot import NO_COLUMN
from rtstf.engine.spatial.demixer import Voicing
from rtstf.engine.track.clusters import distance
from rtstf.engine.track.tracks import Track, Tracker

_UNKNOWN = Voicing(0.0, 0.0)


class Allocation:
    def __init__(self, tracker: Tracker, config: Config, hop_s: float) -> None:
        self._tracker, self._hop_s = tracker, hop_s
        self._columns, self._told = config.columns, config.told
        self._tuning = tracker.tuning
        self._loudest = 0.0

    def hear(self, levels: list[float], voicing: Callable[[int], Voicing], now: float) -> bool:
        """Take in a frame's energies, the mixture's first. Return whether a track has claimed an output."""
        tracker, claimed = self._tracker, False
        self._loudest = max(self._loudest * (1 - self._hop_s / self._tuning.loudest_s), levels[0], 1e-30)
        contested = len(tracker.tracks) > tracker.claimed
        for k, track in enumerate(tracker.tracks, 1):
            sound = voicing(k) if contested else _UNKNOWN
            voiced_level = levels[k] if sound.pitched > self._tuning.clearly_voiced else 0.0
            track.loudness += (voiced_level - track.loudness) * self._hop_s / self._tuning.loudness_s
            if sound.share > 0.5 and voiced_level > self._tuning.quiet * self._loudest:
                track.spoke = now
            if track.column == NO_COLUMN:
                evidence = self._evidence(track, sound, levels[k] / self._loudest)
                track.voice += self._hop_s * (evidence - track.voice / self._tuning.voice_s)
                claimed = (self._qualifies(track) and self._claim(track, now)) or claimed
        return claimed

    def _evidence(self, track: Track, sound: Voicing, level: float) -> float:
        """How much this frame says that the track is a talker. `level` is against the loudest recent frame."""
        evidence = self._tracker.clusters.evidence.item(track.cluster)
        likeness = max(sound.pitched - self._tuning.voiced, 0.0)
        if level > self._tuning.quiet and (self._told or evidence > self._tuning.sure_evidence):
            likeness += self._tuning.unvoiced
        strength = min(1.0, evidence / self._tuning.strong_evidence) ** 2
        share: float = sound.share**self._tuning.voice_share_power + self._tuning.strong_share * strength
        return min(1.0, level / self._tuning.quiet) * share * likeness

    def _qualifies(self, track: Track) -> bool:
        tracker, clusters = self._tracker, self._tracker.clusters
        anything = self._told and self._columns == 1 and not tracker.claimed  # steady sound too, if one was asked for
        evidence = (clusters.mass if anything else clusters.evidence).item(track.cluster)
        if track.voice < self._tuning.least_voice or (
            evidence < self._tuning.least_evidence and track.voice < self._tuning.sure_voice
        ):
            return False
        if (
            track.voice < self._tuning.least_voice_alone
            and abs(clusters.gain[track.cluster]).max() > self._tuning.alone
        ):
            return False
        talkers = [other for other in tracker.tracks if other.proven and other.column != NO_COLUMN]
        apart = min([distance(clusters, other.cluster, track.cluster) for other in talkers], default=1.0)
        evidence *= min(track.voice / self._tuning.least_voice, self._tuning.most_voice) ** self._tuning.voice_power
        evidence *= min(1.0, (apart - self._tuning.near) / self._tuning.clear)
        return bool(evidence >= (self._tuning.claim_evidence_told if self._told else self._tuning.claim_evidence))

    def _claim(self, track: Track, now: float) -> bool:
        """Take a vacant column, or a new one, or that of whoever gives way and has been silent longest."""
        tracker, clusters = self._tracker, self._tracker.clusters
        holders = [other for other in tracker.tracks if other.column != NO_COLUMN]
        vacant = [other for other in holders if tracker.vacant(other)]
        if tracker.claimed < self._columns and not vacant:
            track.column, track.proven = tracker.claimed, True
            tracker.claimed += 1
            return True
        track.proven = track.proven or clusters.evidence.item(track.cluster) > self._tuning.proven
        leavers = vacant or [other for other in holders if self._gives_way(other, track, now)]
        if not leavers:
            return False
        leaver = min(leavers, key=lambda other: (other.proven, self._last_heard(other)))
        track.column, track.proven = leaver.column, True
        leaver.column, leaver.since, leaver.voice = NO_COLUMN, now, 0.0
        return True

    def _gives_way(self, holder: Track, newcomer: Track, now: float) -> bool:
        if not holder.proven:
            return True
        evidence = self._tracker.clusters.evidence
        if (
            self._last_heard(holder) < now - self._tuning.give_way_s
            and evidence[newcomer.cluster] > self._tuning.proven
        ):
            return True
        steps = (self._tuning.louder_s, self._tuning.louder), (self._tuning.much_louder_s, self._tuning.much_louder)
        age = now - newcomer.since
        louder = any(age > least and newcomer.loudness > times * holder.loudness for least, times in steps)
        return louder and bool(evidence[newcomer.cluster] > min(self._tuning.proven, evidence[holder.cluster]))

    def _last_heard(self, track: Track) -> float:
        return max(track.spoke, self._tracker.clusters.heard.item(track.cluster))
