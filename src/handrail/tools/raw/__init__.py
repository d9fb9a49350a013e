"""`bash`, `read` and `write` for programs: bytes in and out, under the same names, rules and hooks."""
