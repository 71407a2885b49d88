"""Rebuilds the shipped weights from openly licensed and generated data: `python -m weights.rebuild`."""
