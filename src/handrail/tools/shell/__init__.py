"""Tools that run commands."""

from handrail.core.tool import Tool
from handrail.tools.shell.apply_preview import apply_preview
from handrail.tools.shell.bash import bash
from handrail.tools.shell.job_input import job_input
from handrail.tools.shell.job_kill import job_kill
from handrail.tools.shell.job_output import job_output
from handrail.tools.shell.repository.tool import git
from handrail.tools.shell.tasks import build, test

TOOLS: tuple[Tool, ...] = (bash, job_output, job_input, job_kill, build, test, git)
FOR_COMMAND_LINE = (apply_preview,)
