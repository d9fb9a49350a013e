"""Turns Claude Code's `settings.json` and `.mcp.json` into Handrail's config."""
