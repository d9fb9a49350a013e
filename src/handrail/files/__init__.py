"""Resolves, reads, walks, watches and commits files, and keeps the state folder."""
