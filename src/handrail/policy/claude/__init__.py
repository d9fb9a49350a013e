"""Claude Code's tools and rules, as both the import and an imported hook must understand them."""
