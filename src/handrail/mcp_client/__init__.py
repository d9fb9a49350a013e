"""The MCP client. Only `connection` and `transports` import the SDK, which is slow to load."""
