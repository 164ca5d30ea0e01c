"""Measures poolwatch against its targets: `python -m benchmarks`. See docs/performance.md.

`python -m benchmarks.storm_profile` runs the storm in one process, for profiling.
"""
