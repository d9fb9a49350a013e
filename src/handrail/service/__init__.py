"""The per-user process that keeps sessions open for `exec` and `mcp`, and ends when it is idle."""
