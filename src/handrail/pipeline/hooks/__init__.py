"""Runs the hooks that match a call."""
