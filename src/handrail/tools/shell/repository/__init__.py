"""The `git` tool, which reads a repository and leaves out what may not be read."""
