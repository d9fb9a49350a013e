"""Front ends for other programs: MCP clients and editors."""
