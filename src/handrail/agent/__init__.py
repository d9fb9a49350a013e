"""A small agent loop over a Toolbox, and sub-agents."""
