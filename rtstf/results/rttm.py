"""speakers.rttm: who spoke when, in NIST's Rich Transcription Time Marked format."""

from collections.abc import Iterable

from rtstf.results.timeline import Segment


def rttm(sources: Iterable[Iterable[Segment]], name: str) -> str:
    """Return the segments of each source in the recording `name`, which is made one field."""
    field = "".join(char if char.isprintable() and char not in ' "' else "_" for char in name)
    turns = sorted((start, end, number) for number, segments in enumerate(sources, 1) for start, end in segments)
    return "".join(
        f"SPEAKER {field} 1 {start:.3f} {end - start:.3f} <NA> <NA> source_{number} <NA> <NA>\n"
        for start, end, number in turns
    )
