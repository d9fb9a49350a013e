"""Tools that find files and text."""

from handrail.tools.search.glob import glob
from handrail.tools.search.grep import grep
from handrail.tools.search.ls import ls

TOOLS = (ls, glob, grep)
