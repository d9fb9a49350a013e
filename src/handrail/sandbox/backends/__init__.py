"""The ways to confine the supervisor, one to a module."""
