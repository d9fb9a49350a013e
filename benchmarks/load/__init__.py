"""Load and faults. Each scenario is a module with a `run(trial)`; docs/reliability.md describes them."""
