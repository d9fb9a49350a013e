"""The HTTP client behind the web tools."""
