"""Settings from files and arguments, trust in a project's file, and remembered answers."""
