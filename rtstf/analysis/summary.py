"""A diagnosis in words and tables."""

from collections.abc import Iterator

from rtstf.analysis.columns import table
from rtstf.analysis.diagnosis import Diagnosis
from rtstf.text import counted, one_line

VERDICTS = {"yes": "This should separate", "partly": "This will separate only in part", "no": "This will not separate"}


def summary(diagnosis: Diagnosis) -> str:
    return "\n\n".join(_parts(diagnosis))


def _parts(diagnosis: Diagnosis) -> Iterator[str]:
    found = f"{counted(len(diagnosis.sources), 'source')} found in {diagnosis.frames / diagnosis.rate:.1f} s"
    remarks = [f"- {one_line(line)}" for line in diagnosis.reasons + diagnosis.notes]
    yield "\n".join([f"{VERDICTS[diagnosis.verdict]}: {found}.", *remarks])
    yield table(
        ["Channel", "Level dBFS", "Peak dBFS", "Offset", "Clipped", "State"],
        [
            [c.channel, c.level_db, c.peak_db, f"{c.offset:z.3f}", f"{c.clipped:.1%}", c.state]
            for c in diagnosis.channels
        ],
        left=(0, 5),
    )
    if diagnosis.sources:
        yield table(
            ["Source", "Channel", "Azimuth", "Speaks s", "Delays ms", "Gains dB"],
            [
                [
                    *(s.source, s.channel, s.azimuth, float(sum(end - start for start, end in s.segments))),
                    " ".join("-" if delay is None else f"{delay:+z.3f}" for delay in s.delays_ms),
                    " ".join("-" if gain is None else f"{gain:+z.1f}" for gain in s.gains_db),
                ]
                for s in diagnosis.sources
            ],
            left=(0, 4, 5),
        )
    if diagnosis.windows:
        rows = [
            [w.window_ms, *(f"{value:.3f}" for value in (w.efficiency, w.sumeff, w.awdo, w.mwdo) if value is not None)]
            for w in diagnosis.windows
        ]
        yield table(["Window ms", "eff(0.95)", "sumeff", "aWDO", "mWDO"][: len(rows[0])], rows)
