"""Load and faults. Each scenario is a module with a `run(trial)`; docs/measurements.md describes them."""
