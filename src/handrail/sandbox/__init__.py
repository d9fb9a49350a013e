"""The kernel sandbox: a resident supervisor, and the backends that start and confine it."""
