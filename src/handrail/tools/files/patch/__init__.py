"""Patches, in Codex's format and as unified diffs."""
