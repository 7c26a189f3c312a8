"""The time-frequency points of a frame, less the reverberation that were predicted."""

from rtstf.engine.frame import Frame
from rtstf.engine.simd.options import WIDTH
from rtstf.engine.simd.records import Floats1, Floats3, Record, zeros


class Points(Record):
    """The points r = √energy · z."""

    z: Floats3  # (tiles, slots, 2 WIDTH), of unit length
    energy: Floats1  # (bins,)
    recent: Floats1  # (bins,): the energy of the frames before

    def __init__(self, frame: Frame) -> None:
        self.z = zeros(frame.tiles, frame.size, 2 * WIDTH)
        self.energy, self.recent = zeros(2, frame.tiles * WIDTH)
