"""The form that audio has, into the engine and out of it."""

import numpy as np
from numpy.typing import NDArray

Block = NDArray[np.float32]  # (frames, channels), contiguous
