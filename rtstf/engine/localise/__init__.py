"""Where a frame's direct sound comes from."""
