"""Tools about the session itself."""

from handrail.tools.session.info import info, logs
from handrail.tools.session.skill import skill
from handrail.tools.session.todo_write import todo_write
from handrail.tools.session.tool_search import tool_search

TOOLS = (todo_write, tool_search, skill, info, logs)
