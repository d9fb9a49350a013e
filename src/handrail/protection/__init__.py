"""Finds the hidden and the protected paths, and undoes what commands plant there."""
