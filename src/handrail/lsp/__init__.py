"""A client for language servers, which run read-only in the sandbox."""
