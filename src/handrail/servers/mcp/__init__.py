"""Serves a Toolbox to MCP clients."""
