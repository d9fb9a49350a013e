"""A prepared call that outlives its process, and whose yes holds only for what was shown."""
