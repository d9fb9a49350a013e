"""The files as tools see them: paths, reading, and the record of what the agent has read."""
