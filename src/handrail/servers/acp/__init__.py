"""The agent, served to editors over the Agent Client Protocol."""
