"""Tools that run commands."""

from handrail.core.tool import Tool
from handrail.tools.shell.bash import bash
from handrail.tools.shell.job_kill import job_kill
from handrail.tools.shell.job_output import job_output

TOOLS: tuple[Tool, ...] = (bash, job_output, job_kill)
