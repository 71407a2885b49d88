"""Timings beside their baselines. Run one with `python -m benchmarks.NAME`."""
