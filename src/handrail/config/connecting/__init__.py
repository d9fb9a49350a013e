"""Putting Handrail into the settings of an MCP client."""
