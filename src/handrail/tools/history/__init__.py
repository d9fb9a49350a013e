"""Tools that list the steps of the history, and reverse them."""

from handrail.tools.history.history import diff_sessions, history, list_steps
from handrail.tools.history.undo import redo, undo

TOOLS = (undo, redo, history)
FOR_COMMAND_LINE = (list_steps, diff_sessions)
