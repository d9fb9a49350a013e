"""Builds the parts of a session and joins them. No other package knows them all."""
