"""A tamper-evident record of every call."""
