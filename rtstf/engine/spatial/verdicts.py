"""The speech network's word on each class, and how much the class may learn in the light of it."""

import numpy as np

from rtstf.engine.frame import Frame
from rtstf.engine.simd.kernels import kernel
from rtstf.engine.simd.records import Floats1, Floats2, Ints, Record, zeros
from rtstf.engine.snapshot import Label
from rtstf.engine.voices import Verdict

_SPARE, _PROVISIONAL, _TALKER, _SOURCE = range(4)


def kind_of(label: Label) -> int:
    if label.voice and label.voice.talker:
        return _TALKER
    return _SOURCE if label.proven else _PROVISIONAL if label.voice else _SPARE


class Verdicts(Record):
    any_signal: bool  # whether every source that is loud enough counts as a person speaking
    kinds: Ints  # (classes,)
    table: Floats2  # (classes, 5): the fields of `Verdict`
    trust: Floats1  # (classes,)

    def __init__(self, frame: Frame, *, any_signal: bool) -> None:
        capacity = len(frame.level)
        self.any_signal, self.kinds = any_signal, np.zeros(capacity, np.int64)
        self.table, self.trust = zeros(capacity, len(Verdict._fields)), np.ones(capacity, np.float32)


@kernel
def weigh(v: Verdicts, f: Frame, outputs: Floats2) -> None:
    """A talker's class learns little without speech, and a noise's little with it."""
    tuning, whole = f.tuning, 1e-30
    for k in range(f.classes):
        whole += f.level[k]
    for k in range(f.classes):
        share, kind = f.level[k] / whole, v.kinds[k]
        for n in range(4):
            v.table[k, n] = (n < 3 and k > 0 and share > tuning.sound_share) if v.any_signal else outputs[k, n]
        speech, person, human, v.table[k, 4] = v.table[k, 0], v.table[k, 1], v.table[k, 2], share
        if kind == _TALKER:
            v.trust[k] = max(tuning.silent_trust, min(1.0, speech / tuning.speech))
        elif kind == _SOURCE or (kind == _PROVISIONAL and person > tuning.maybe_person):
            v.trust[k] = 1.0
        else:
            v.trust[k] = 1 - tuning.stray_distrust * max(speech, human)
