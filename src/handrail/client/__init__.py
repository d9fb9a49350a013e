"""The thin side of `exec` and `mcp`. To start quickly, it loads only a little of the standard library."""
