"""The vocabulary that every other part shares. It does no I/O."""
