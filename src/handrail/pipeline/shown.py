"""Finds the files whose text a result may show, so that the agent can edit that text without a read."""

import glob
import os
import re
from collections.abc import Iterator
from itertools import chain, islice

from handrail.core.effects import Execute
from handrail.core.offload import offload
from handrail.core.paths import is_within, name_of
from handrail.core.result import Result
from handrail.core.tool import Kind
from handrail.pipeline.call import Call
from handrail.policy.shell.analysis import analyse
from handrail.policy.shell.model import Analysis, Command

_MOST_FILES = 500
_QUICK_FILES = 16
_ROOM_FOR_NOTES = 400
_SEARCHERS = frozenset({"grep", "egrep", "fgrep", "rg", "ag", "ack", "git", "head", "tail"})
# As grep with and without line numbers, head and git's diffs name a file. A count shows no text.
_NAMED = re.compile(r"^(?:([^:\n]{1,1024}):(?!\d*$)|==> (.+) <==$|\+\+\+ b/([^\t\n]+))", re.MULTILINE)


async def note_shown(call: Call, result: Result) -> None:
    text = result.text
    most = call.session.settings.limits.result_characters
    if len(text) > most:
        text = text[: text.rfind("\n", 0, max(most * 3 // 4 - _ROOM_FOR_NOTES, 0)) + 1]  # The rest is cut.
    # The git tool reads by running a program.
    names_files = call.tool.kind is Kind.SEARCH or (call.tool.kind is Kind.READ and call.tool.executes)
    paths = list(islice(_named_in(text), _MOST_FILES)) if names_files else []
    patterns: list[str] = []
    for effect in call.plan.effects:
        if isinstance(effect, Execute) and text:
            analysis = analyse(effect.command)
            paths += _printed(analysis, effect.cwd, text)
            patterns += _arguments(analysis, effect.cwd, wildcards=True)

    def note() -> None:
        # Elsewhere the host has other files than the command saw, and a pattern could range over them all.
        inside = glob.escape(call.session.workspace)
        matches = (
            path
            for each in patterns
            if is_within(os.path.normpath(each), inside)
            for path in glob.iglob(each)
        )
        call.agent.view.note_shown(text, dict.fromkeys(islice(chain(paths, matches), _MOST_FILES)))

    if (paths or patterns) and not call.cancelled.is_set():
        await offload(note, slow=len(paths) > _QUICK_FILES or bool(patterns))


def _named_in(text: str) -> Iterator[str]:
    return iter(dict.fromkeys(map("".join, _NAMED.findall(text))))


def _printed(analysis: Analysis, cwd: str, text: str) -> Iterator[str]:
    yield from _arguments(analysis, cwd, wildcards=False)
    # A build's log is full of colons, so names are looked for only after a program that searches or diffs.
    searches = (command for command in analysis.commands if _names_files(command))
    folders = {folder for command in searches for folder in _folders(command)}
    for name in islice(_named_in(text), _MOST_FILES) if folders else ():
        yield from (os.path.join(cwd, folder, name) for folder in folders)


def _names_files(command: Command) -> bool:
    return bool(command.words) and name_of(command.words[0].text) in _SEARCHERS


def _folders(command: Command) -> set[str]:
    return {folder for use in command.paths for folder in use.folders or ()} or {"."}


def _arguments(analysis: Analysis, cwd: str, wildcards: bool) -> Iterator[str]:
    for use in analysis.paths:
        if (
            use.access == "read"
            and use.glob == wildcards
            and not (use.names_only or use.computed or use.stored)
        ):
            for folder in use.folders or ():
                start = os.path.join(cwd, os.path.expanduser(folder))
                yield os.path.join(glob.escape(start) if wildcards else start, os.path.expanduser(use.path))
