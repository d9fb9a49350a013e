"""Finds the files whose text a result may show, so that the agent can edit that text without a read."""

import codecs
import glob
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice

from handrail.core.effects import Execute, Read
from handrail.core.offload import offload
from handrail.core.paths import is_within, name_of
from handrail.core.result import Result
from handrail.core.tool import Kind
from handrail.files.checkouts import top_above
from handrail.pipeline.call import Call
from handrail.policy.shell.analysis import analyse
from handrail.policy.shell.model import Analysis, Command

_MOST_FILES = 500
_QUICK_FILES = 16
_ROOM_FOR_NOTES = 400
_SEARCHERS = frozenset({"grep", "egrep", "fgrep", "rg", "ag", "ack", "git", "head", "tail"})
# As grep with and without line numbers, head and git's diffs name a file.
_NAMED = re.compile(r'^(?:\+\+\+ "?b/([^\t\n]+)|==> (.+) <==$|([^:\n]{1,1024}):)', re.MULTILINE)
_COUNT = re.compile(r"^[^:\n]*:\d+$", re.MULTILINE)
_COUNTING = re.compile(r"-[a-zA-Z]*c[a-zA-Z]*|--count.*")
# git spells a name's odd bytes as C does, and our searches its odd characters as Python does.
_ESCAPES = re.compile(r'(?P<bytes>(?:\\[0-3][0-7]{2})+)|\\(?:[abtnvfr"\\]|x\w\w|u\w{4}|U\w{8})', re.ASCII)


async def note_shown(call: Call, result: Result) -> None:
    text = result.text
    most = min(call.session.settings.limits.result_characters, call.most_characters or len(text))
    if len(text) > most:
        text = text[: text.rfind("\n", 0, max(most * 3 // 4 - _ROOM_FOR_NOTES, 0)) + 1]  # The rest is cut.
    # Our searches number their lines, so a name with just a number is a count.
    paths = list(_named_in(text, "", counts=True)) if call.tool.kind is Kind.SEARCH else []
    patterns: list[str] = []
    for effect in call.plan.effects:
        # The git tool reads by running a program.
        if isinstance(effect, Read) and call.tool.kind is Kind.READ and call.tool.executes:
            paths += _named_in(text, effect.target.path, counts=False)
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
        files = dict.fromkeys(islice(chain(paths, matches), _MOST_FILES))
        call.agent.view.note_shown(text, files, call.confinement.opened)

    if (paths or patterns) and not call.cancelled.is_set():
        await offload(note, slow=len(paths) > _QUICK_FILES or bool(patterns))


def _named_in(text: str, folder: str, counts: bool) -> Iterator[str]:
    """A search names files from the `folder` where it runs, and a diff from the top of the repository."""
    named = dict.fromkeys(_NAMED.findall(_COUNT.sub("", text) if counts else text))  # A count shows no text.
    top = top_above(folder) if folder and any(in_diff for in_diff, *_ in named) else None
    for names in islice(named, _MOST_FILES):
        start, name = (names[0] and top) or folder, "".join(names)
        yield os.path.join(start, name)
        # Whether a name is quoted cannot be told, so it is tried both ways.
        if "\\" in name:
            with suppress(UnicodeError):
                yield os.path.join(start, _ESCAPES.sub(_unescaped, name.removeprefix('"').removesuffix('"')))


def _unescaped(escape: re.Match[str]) -> str:
    text = codecs.decode(escape[0], "unicode_escape")
    return os.fsdecode(text.encode("latin-1")) if escape["bytes"] else text


def _printed(analysis: Analysis, cwd: str, text: str) -> Iterator[str]:
    yield from _arguments(analysis, cwd, wildcards=False)
    # A build's log is full of colons, so names are looked for only after a program that searches or diffs.
    if searches := [command for command in analysis.commands if _names_files(command)]:
        counts = any(_COUNTING.fullmatch(word.text) for each in searches for word in each.words)
        for folder in {folder for command in searches for folder in _folders(command, analysis)}:
            yield from _named_in(text, os.path.normpath(os.path.join(cwd, folder)), counts)


def _names_files(command: Command) -> bool:
    return bool(command.words) and name_of(command.words[0].text) in _SEARCHERS


def _folders(search: Command, analysis: Analysis) -> set[str]:
    """Where it runs. Of one that names no path, only the folders that the line enters tell that."""
    own = {folder for use in search.paths for folder in use.folders or ()}
    return _entered([search]) or own or _entered(analysis.commands) or {"."}


def _entered(commands: Iterable[Command]) -> set[str]:
    return {
        os.path.join(folder, use.path)
        for command in commands
        if command.words and name_of(command.words[0].text) in ("cd", "pushd", "git")
        for use in command.paths
        for folder in use.folders or ()
        if use.names_only
    }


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
