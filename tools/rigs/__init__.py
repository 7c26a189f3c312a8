"""Sound servers with no hardware, and a handle on a running daemon, for the live tests and the soak."""
