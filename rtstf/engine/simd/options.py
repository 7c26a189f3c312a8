"""How the kernels are compiled. Neither choice changes the method."""

import os

from rtstf.errors import UsageError

BAND = 32  # bins. The method's unit of frequency, and of window lengths; every lane width divides it
CHECKED = bool(os.environ.get("RTSTF_CHECK_BOUNDS"))  # whether an index out of bounds raises `IndexError`

_width = os.environ.get("RTSTF_LANE_WIDTH", "32")
if _width not in ("4", "8", "16", "32"):
    raise UsageError(f"RTSTF_LANE_WIDTH is {_width!r}: set it to 4, 8, 16 or 32")
WIDTH = int(_width)
TILES_A_BAND = BAND // WIDTH
