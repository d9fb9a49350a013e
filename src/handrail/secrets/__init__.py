"""Keeps secrets out of what Handrail shows and stores."""
