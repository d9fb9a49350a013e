"""Handrail beside the bare operation and its peers: `python -m benchmarks.speed`."""
