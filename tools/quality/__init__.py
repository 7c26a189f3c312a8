"""The quality benchmark. Each module is one subcommand of `python -m tools.quality`."""
