"""Starts a shell with kept variables, and learns the folder and the variables that it ends with."""

import asyncio
import os
import re
from shlex import quote

from handrail.core.kept import Exports, Kept, is_plain_name, is_reserved
from handrail.core.wording import clipped, listed, size

MOST_KEPT_BYTES = 64 * 1024
_MOST_REPORT_BYTES = 4 * 1024 * 1024
_DESCRIPTOR = 87
_VARIABLES = r"/usr/bin/env -0; builtin printf '\0'"
_AT_EXIT = (
    rf"""{{ builtin set +eux; {_VARIABLES}; builtin pwd -P || builtin echo "$PWD"; builtin printf '\0'; }}"""
    f" 2>/dev/null >&{_DESCRIPTOR} || :"
)
_SET_BY_BASH = ("_", "PWD", "OLDPWD", "SHLVL")
# They are made for one command.
_OF_THE_PROXY = re.compile(r"(https?|all|no)_proxy", re.IGNORECASE)
_NO_REPORT = (
    "The shell's folder and variables stay as they were before this command, "
    "which replaced the shell or its EXIT trap."
)


def start_file(kept: Kept, users_file: str | None, reports: bool) -> str:
    """What bash reads as its BASH_ENV, so that the command's own text and line numbers stay as they are."""
    lines = ["unset BASH_ENV"]
    if reports:
        # A command gets only three descriptors, so the pipe for the report comes as its stdin.
        lines.append(f"exec {_DESCRIPTOR}>&0 </dev/null")
    if users_file:
        lines.append(f'export BASH_ENV={quote(users_file)}; [ ! -r "$BASH_ENV" ] || . "$BASH_ENV"')
    if reports:
        lines += [f"{{ {_VARIABLES}; }} >&{_DESCRIPTOR}", f"trap {quote(_AT_EXIT)} EXIT"]
    if kept.previous_folder:
        lines.append(f"export OLDPWD={quote(kept.previous_folder)}")
    for name, value in kept.variables:
        lines.append(f"unset -v {name}" if value is None else f"export {name}={quote(value)}")
    return "\n".join(lines) + "\n"


class StateReport:
    """The pipe on which a shell lists its variables at its start, and again with its folder at its end."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._received = bytearray()
        self._source: int | None
        self._source, self.sink = os.pipe()
        os.set_blocking(self._source, False)
        self._loop.add_reader(self._source, self._read)

    def take(self, before: Kept, keeps_variables: bool) -> tuple[Kept, tuple[str, ...]]:
        """The state that the shell ended with, and sentences on what is not kept of it."""
        self._read()
        parts = os.fsdecode(bytes(self._received)).split("\0\0")
        if len(parts) != 3 or not re.fullmatch(r"/[^\0]*\n\0", parts[2]):
            return before, (_NO_REPORT,)
        first, last = (dict(entry.partition("=")[::2] for entry in part.split("\0")) for part in parts[:2])
        variables, notes = _to_keep(first, last, before.variables, keeps_variables)
        return Kept(parts[2][:-2], variables, last.get("OLDPWD", "")), notes

    def close(self) -> None:
        self._read()
        self._stop()

    def _read(self) -> None:
        while self._source is not None:
            try:
                chunk = os.read(self._source, 64 * 1024)
            except BlockingIOError:
                return
            self._received += chunk
            if not chunk or len(self._received) > _MOST_REPORT_BYTES:
                self._stop()

    def _stop(self) -> None:
        if self._source is not None:
            self._loop.remove_reader(self._source)
            os.close(self._source)
            self._source = None


def _to_keep(
    first: dict[str, str], last: dict[str, str], before: Exports, keeps_variables: bool
) -> tuple[Exports, tuple[str, ...]]:
    names = sorted((first.keys() | last.keys()).difference(_SET_BY_BASH))
    changed = {name: last.get(name) for name in names if first.get(name) != last.get(name)}
    login = first.get("HANDRAIL_PROXY", "").partition("@")[0]
    kept = tuple(each for each in changed.items() if _can_be_kept(*each, login))
    if kept != before and not keeps_variables:
        return before, ("Its variables are not kept: they may hold what was opened for this command alone.",)
    if sum(len(name) + len(value or "") for name, value in kept) > MOST_KEPT_BYTES:
        return before, (f"Its variables are not kept: they are over {size(MOST_KEPT_BYTES)}. Use a file.",)
    if dropped := [clipped(name, 60) for name in sorted(changed.keys() - dict(kept).keys())]:
        return kept, (f"Not kept: {listed(dropped)}. Set what you need of that in each command.",)
    return kept, ()


def _can_be_kept(name: str, value: str | None, login: str) -> bool:
    if not is_plain_name(name) or is_reserved(name) or _OF_THE_PROXY.fullmatch(name):
        return False
    return value is None or not ((login and login in value) or re.search("[\udc80-\udcff]", value))
