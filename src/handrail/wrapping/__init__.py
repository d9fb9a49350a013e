"""Runs another maker's agent in the sandbox, and follows its calls through its own hooks."""
