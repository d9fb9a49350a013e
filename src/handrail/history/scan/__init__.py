"""Finds what changed by comparing the disk with an index of it, where no listener sees the changes."""
