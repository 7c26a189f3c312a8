"""Where the blocks of a live run go. An output gets a description of the stream, and has `write` and `close`."""
