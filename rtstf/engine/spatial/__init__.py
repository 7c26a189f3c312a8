"""The running estimate of the mixing, and the filters that undo it."""
