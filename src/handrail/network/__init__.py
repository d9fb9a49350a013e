"""The way out of the sandbox, and the one place that decides which addresses may be reached."""
