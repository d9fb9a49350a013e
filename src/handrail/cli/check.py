"""`handrail check`: why a command or a tool call would be allowed, asked about or denied."""

import asyncio
import json
import shlex
import shutil
import sys
import textwrap
from typing import Any

import click

from handrail.cli.options import Options, dialect_option, json_option, session_options
from handrail.core.decision import Decision, Finding, Verdict
from handrail.core.wording import visible

COLOURS = {Verdict.ALLOW: "green", Verdict.ASK: "yellow", Verdict.DENY: "red"}
_OUTCOMES = {
    Verdict.ALLOW: "it would run without a prompt",
    Verdict.ASK: "it needs approval",
    Verdict.DENY: "it would be refused",
}
_INDENT = " " * 9


@click.command()
@session_options
@json_option
@dialect_option
@click.option("--tool", metavar="NAME", help="Check a call of this tool. Give its arguments as JSON.")
@click.argument("words", metavar="COMMAND", nargs=-1)
def check(
    options: Options, as_json: bool, tool: str | None, words: tuple[str, ...], dialect: str | None
) -> None:
    """Explain the decision on a command or a tool call, and run nothing.

    \b
    handrail check 'git push && rm -r build'
    handrail check --tool write '{"path": ".env", "content": ""}'

    With - in place of the command or the arguments, they are read from stdin.
    """
    if not words and not tool:
        raise click.UsageError("Give a command in quotes, or --tool NAME and its arguments.")
    text = sys.stdin.read() if words == ("-",) else words[0] if len(words) == 1 else shlex.join(words)
    arguments = (text or {}) if tool else {"command": text}
    decision = asyncio.run(_decide(options, tool or "bash", arguments, dialect))
    click.echo(json.dumps(decision.to_dict()) if as_json else _explained(decision))


async def _decide(
    options: Options, tool: str, arguments: str | dict[str, Any], dialect: str | None
) -> Decision:
    # Only its server can say which tools there are. No other check starts one.
    settings = {} if tool.startswith("mcp__") else {"features": {"mcp": False}}
    async with options.idle_toolbox(settings, dialect=dialect) as box:
        # An allow rule that waits for trust is the likeliest cause of an ask that surprises.
        for notice in box.config_notices:
            click.echo(f"handrail: {visible(notice)}", err=True)
        return await box.check(tool, arguments)


def _explained(decision: Decision) -> str:
    verdict = click.style(decision.verdict.upper(), COLOURS[decision.verdict], bold=True)
    lines = [f"{verdict}: {_OUTCOMES[decision.verdict]}.", ""]
    for finding in decision.findings:
        lines += _part(finding, is_deciding=finding.verdict is decision.verdict)
    if decision.read_only:
        lines += ["", "It would get the read-only sandbox."]
    if decision.opens:
        lines += ["", *_wrapped(f"A person's yes would {decision.opens}.", "")]
    return "\n".join(lines)


def _part(finding: Finding, is_deciding: bool) -> list[str]:
    verdict = click.style(f"{finding.verdict:<6}", COLOURS[finding.verdict], bold=is_deciding)
    subject = visible(finding.subject).replace("\n", f"\n{_INDENT}")
    # The line above has just shown the subject.
    reason = finding.reason.replace(f": {finding.subject}.", ".")
    lines = [f"  {verdict} {click.style(subject, bold=is_deciding)}"]
    lines += [click.style(line, dim=not is_deciding) for line in _wrapped(reason, _INDENT)]
    return lines + [click.style(line, "cyan") for line in _wrapped(finding.remedy * is_deciding, _INDENT)]


def _wrapped(text: str, indent: str) -> list[str]:
    width = max(shutil.get_terminal_size((120, 24)).columns - 1, 40)
    return textwrap.wrap(
        visible(text),
        width,
        initial_indent=indent,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
