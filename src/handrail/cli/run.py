"""`handrail run`: the built-in agent."""

import asyncio
import io
import re
import sys
from typing import Any

import click

from handrail.agent.threads import LATEST, ThreadStore
from handrail.cli.options import Options, session_options
from handrail.cli.run_flags import agent_options
from handrail.cli.run_session import converse
from handrail.core.text import Document

_ENDPOINT = ("model", "base_url", "api_key_env")


@click.command()
@click.argument("task", required=False)
@agent_options
@click.option(
    "--resume", is_flag=False, flag_value=LATEST, metavar="[ID]", help="Go on with a thread, or the latest."
)
@click.option("--json", "as_json", is_flag=True, help="Print events as JSON lines.")
@session_options
def run(options: Options, task: str | None, agent: dict[str, Any], resume: str | None, as_json: bool) -> int:
    """Have a model work on TASK with the tools. With no TASK it is a conversation; `-` reads it from stdin.

    When stdin is not a terminal there is no one to ask, so whatever needs approval is denied.
    """
    if resume and task is None and re.search(r"\s", resume):
        task, resume = resume, LATEST  # In `--resume "now the tests"`, the words are no id.
    if task == "-":
        task = Document(sys.stdin.buffer.read(), "The task").text
    if task is not None and not task.strip():
        raise click.UsageError("The task is empty. Say what to do, or leave it out for a conversation.")
    if resume:
        header = ThreadStore(options.workspace).find(resume)
        resume = header.id
        if header.model and not agent.keys() & {"model", "base_url"}:
            agent = {name: getattr(header, name) for name in _ENDPOINT} | agent
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # The locale may lack a character that is shown.
    return asyncio.run(converse(options, agent, task, resume, as_json))
