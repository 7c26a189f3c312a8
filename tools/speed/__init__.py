"""The speed benchmark. Run it as `python -m tools.speed` on a quiet machine."""
