"""Tools that run commands."""

from handrail.tools.shell.apply_preview import apply_preview
from handrail.tools.shell.bash import bash
from handrail.tools.shell.jobs import job_input, job_kill, job_output
from handrail.tools.shell.repository.tool import git
from handrail.tools.shell.tasks import build, test

TOOLS = (bash, job_output, job_input, job_kill, build, test, git)
FOR_COMMAND_LINE = (apply_preview,)
