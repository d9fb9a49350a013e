"""The built-in tools, by family."""
