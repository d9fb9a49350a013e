"""Measurements and load trials. Run them from the project's root, as `python -m benchmarks.NAME`."""
