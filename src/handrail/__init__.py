"""A coding agent's tools inside one boundary."""
