"""The one place that writes files: all of a change or none of it, and never through a link."""
