"""Rebuilds the speech network's weights from a corpus. docs/training.md says how.

`hook` steps the engine, `examples` turns scenes into its features, `targets` says what is true of them, `shards` keeps
them on disk, `fit` trains, and `measures` judges. Only `fit` needs PyTorch.
"""
