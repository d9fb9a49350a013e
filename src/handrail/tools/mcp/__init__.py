"""Makes tools of what an MCP server offers."""
