"""Benchmarks and the scripts that make bundled data. Run each as `python -m tools.NAME` from the checkout."""
