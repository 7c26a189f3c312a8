"""Diarisation error in meetings, from pyannote.metrics, with overlapping speech scored.

The reference is `Scene.speech`. The collar is pyannote's: its whole width, centred on each boundary.
"""

from collections.abc import Iterator, Sequence

from tools.markdown import print_table
from tools.quality.bench import Bench

SYSTEMS = ["live", "file"]
COLLAR_S = 0.25
PARTS = ("missed detection", "false alarm", "confusion")


def measure(bench: Bench) -> None:
    from pyannote.core import Segment, Timeline
    from pyannote.metrics.diarization import DiarizationErrorRate

    def rows() -> Iterator[list]:
        for name, scenes in bench.chosen("meeting", "office"):
            for system in bench.systems:
                metric = DiarizationErrorRate(collar=COLLAR_S, skip_overlap=False)
                for scene in scenes:
                    run = system.run(scene)
                    truth = _annotation([scene.speech(talker) for talker in range(scene.talkers)])
                    found = _annotation([run.segments(source - 1, scene.seconds) for source in run.findings.found])
                    metric(truth, found, uem=Timeline([Segment(0, scene.seconds)]))
                yield [name, system.name, 100 * abs(metric), *(100 * metric[part] / metric["total"] for part in PARTS)]

    header = ["Scenes", "System", "Error", *map(str.capitalize, PARTS)]
    print_table(f"Diarisation error, in % of all speech, with a collar of {COLLAR_S} s", header, rows())


def _annotation(speakers: Sequence[Sequence[tuple[float, float]]]):
    from pyannote.core import Annotation, Segment

    annotation = Annotation()
    for speaker, segments in enumerate(speakers):
        for start, end in segments:
            annotation[Segment(start, end), speaker] = str(speaker)
    return annotation
