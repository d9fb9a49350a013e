"""The two programs that can search: ripgrep, and our own matcher. Both run in the read-only sandbox."""

import asyncio
import json
import os
import re
import sys
from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Protocol, TypeVar

from handrail.core.cutting import LONGEST_SECRET
from handrail.core.decision import Confinement
from handrail.core.effects import Escalate
from handrail.core.globs import ignore_lines
from handrail.core.offload import offload
from handrail.core.os_names import for_os
from handrail.core.paths import is_within, join, shown_from, tree_order
from handrail.core.ports.programs import Finished, Programs
from handrail.tools.search.globs import compile_selection, escaped
from handrail.tools.search.ignoring import FOR_GIT, ignore_text
from handrail.tools.search.stalling import unless_stalled
from handrail.tools.search.tracked import all_but, overlooked
from handrail.tools.search.walking import Scope

T = TypeVar("T")
U = TypeVar("U")

COLUMNS = 500
KEPT_COLUMNS = COLUMNS + LONGEST_SECRET
"""An engine gives this much of a line. ripgrep counts bytes."""
_MOST_EXCLUDED = 1000
_MATCHER = Path(__file__).with_name("matcher.py").read_text("utf-8")
# No setting of the user's or the machine's may change what is found, or start a program.
_RIPGREP_FLAGS = (
    "--no-config --hidden --no-require-git --no-ignore-global --no-ignore-parent --no-ignore-messages "
    "--color=never --no-heading --with-filename --line-number --null --no-context-separator --no-mmap "
    f"--max-columns={KEPT_COLUMNS + 4} --max-columns-preview --glob=!.git"
).split()


@dataclass(frozen=True)
class SearchQuery:
    pattern: str
    literal: bool = False
    ignore_case: bool = False
    context: int = 0
    counting: bool = False
    """Print each file's number of matching lines, not the lines."""
    most: int | None = None
    """Matching lines in one file."""

    @property
    def hides_carriage_returns(self) -> bool:
        """So that `$` fits before CRLF, unless the pattern asks for the CR itself."""
        return "$" in self.pattern and not re.search(r"\\r|\\x0[dD]|\r", self.pattern)


class Site:
    """Where and how a search runs. Its programs name files by `prefix` and a path relative to the folder."""

    def __init__(self, scope: Scope, programs: Programs, is_folder: bool, glob: str | None) -> None:
        self.scope = scope
        self.programs = programs
        self.glob = glob
        self.is_folder = is_folder
        self._selected = compile_selection(glob) if glob else None
        top, root = scope.top, scope.view.root
        inside = is_within(top.path, root)
        self.cwd = root if inside or not is_folder else top.real
        self.start = (
            "." if self.cwd == top.real else f"./{shown_from(root, top.path)}" if inside else top.real
        )
        # What a person's yes allowed is still closed in the sandbox.
        widen = None if scope.view.may_read(top.path, is_folder) else Escalate(read=(top.path,))
        self._confinement = Confinement(read_only=True, widen=widen)

    @cached_property
    def ripgrep(self) -> "Ripgrep | None":
        """Never one from the workspace: a search needs no approval, so it must run nothing from there."""
        program, root = self.programs.find("rg"), self.scope.view.root
        if program is None or is_within(program, root) or is_within(os.path.realpath(program), root):
            return None
        return Ripgrep(self, program)

    def named(self, relative: str) -> str:
        return f"{self.start}/{relative}" if relative else self.start

    def relative(self, named: bytes) -> str:
        return os.fsdecode(named)[len(self.start) + 1 :]

    def selects(self, relative: str) -> bool:
        """A glob may start at the folder searched, or at the workspace."""
        if not (self._selected and self.glob and relative):
            return True
        names = (relative, shown_from(self.scope.view.root, join(self.scope.top.path, relative)))
        return any(map(self._selected, names)) != self.glob.startswith("!")

    async def run(self, argv: Sequence[str], stdin: bytes, max_output: int) -> Finished:
        finished = await self.programs.run(
            list(map(for_os, argv)),
            cwd=self.cwd,
            stdin=stdin,
            confinement=self._confinement,
            timeout=self.scope.seconds_left,
            max_output=max_output,
            heeds_masks=True,
        )
        self.scope.timed_out |= finished.timed_out
        return finished


class Engine(Protocol):
    async def search(self, query: SearchQuery, files: Sequence[str] | None, max_output: int) -> Finished: ...


class Ripgrep:
    def __init__(self, site: Site, program: str) -> None:
        self._site = site
        self._program = program

    def argv(self, query: SearchQuery) -> list[str]:
        argv = [self._program, *_RIPGREP_FLAGS, f"--context={query.context}", f"--regexp={query.pattern}"]
        argv += ["--fixed-strings"] * query.literal + ["--ignore-case"] * query.ignore_case
        argv += ["--count"] * query.counting + [f"--max-count={query.most}"] * (query.most is not None)
        return argv + ["--crlf"] * query.hides_carriage_returns

    async def search(self, query: SearchQuery, files: Sequence[str] | None, max_output: int) -> Finished:
        """Search these files in order, or else the whole folder."""
        site, argv = self._site, self.argv(query)
        if files is not None:
            argv += ["--text", "--threads=1", "--", *map(site.named, files)]
            return await site.run(argv, b"", max_output)
        scope = site.scope

        async def in_folder(flags: list[str], ignored: bytes) -> Finished:
            flags += ["--ignore-file=/dev/stdin"] * bool(ignored)
            return await site.run([*argv, *flags, *self._narrowing(), "--", site.start], ignored, max_output)

        inherited = (scope.inherited.for_git + scope.inherited.for_searches).encode()

        async def usual() -> Finished:
            heeds_files = not (scope.include_ignored or scope.has_odd_ignore_file)
            flags = ["--no-ignore-exclude"] * (heeds_files and not inherited and not _excludes_any(scope))
            finished = await unless_stalled(scope, in_folder(flags, inherited)) if heeds_files else None
            # The ignore files hold even so, since every hit is checked again.
            return finished or await in_folder(["--no-ignore"], inherited)

        if scope.include_ignored or scope.view.repository_top(scope.top) is None:
            return await usual()

        async def tracked() -> Finished | None:
            missed = await offload(lambda: overlooked(scope))
            return await in_folder(["--no-ignore"], all_but(missed, site.start[1:])) if missed else None

        first, second = await both(usual(), tracked())
        return _joined(first, second) if second else first

    def _narrowing(self) -> list[str]:
        """These only save work: every hit is checked again."""
        site = self._site
        hidden = sorted(site.scope.withheld)[:_MOST_EXCLUDED]
        flags = [f"--glob=!{escaped(site.named(path)[1:])}" for path in hidden if path.isprintable()]
        # `--glob` would bring ignored files back, where a file type does not.
        if site.glob and (
            ending := re.fullmatch(r"(?!!)[^,]*?(\.\w+|\.\{\w+(?:,\w+)*\})", site.glob, re.ASCII)
        ):
            flags += [f"--type-add=wanted:*{ending[1]}", "--type=wanted"]
        return flags


def _excludes_any(scope: Scope) -> bool:
    """Most repositories' own list is empty. Then ripgrep need not look for one in each folder."""
    view, top = scope.view, scope.top
    is_linked = view.having(top, [""], ".git") and not view.having(top, [".git"], "HEAD")
    return bool(is_linked or any(ignore_lines(ignore_text(view, top, join(top.path, FOR_GIT[1])))))


async def both(one: Awaitable[T], other: Awaitable[U]) -> tuple[T, U]:
    """Side by side. Neither outlives the failure of the other."""
    first, second = await asyncio.gather(one, other, return_exceptions=True)
    if isinstance(first, BaseException):
        raise first
    if isinstance(second, BaseException):
        raise second
    return first, second


def _joined(first: Finished, second: Finished) -> Finished:
    if first.truncated or first.timed_out or first.code not in (0, 1, 2):
        return first
    stderr = second.stderr if first.stderr == second.stderr else first.stderr + second.stderr
    code = second.code if second.code not in (0, 1) else first.code
    return replace(second, code=code, stdout=first.stdout + second.stdout, stderr=stderr)


class Matcher:
    def __init__(self, site: Site, encodings: Mapping[str, str | None] | None = None) -> None:
        """With `encodings`, it searches just those files."""
        self._site = site
        self._encodings = encodings or {}
        self._files = None if encodings is None else list(encodings)

    async def search(self, query: SearchQuery, files: Sequence[str] | None, max_output: int) -> Finished:
        site = self._site
        if files is None:
            if self._files is None:
                self._files = await offload(self._walk)
            files = self._files
        listed = [
            (os.fsencode(site.named(file)).decode(errors="surrogateescape"), self._encodings.get(file))
            for file in files
        ]
        job = {**asdict(query), "columns": KEPT_COLUMNS, "files": listed}
        job |= {"crlf": query.hides_carriage_returns, "text": not site.is_folder}
        # A virtual environment's interpreter may lie in the workspace. The one behind it does not.
        python = os.path.realpath(getattr(sys, "_base_executable", sys.executable))
        argv = [python, "-I", "-S", "-X", "utf8", "-W", "ignore", "-c", _MATCHER]
        return await site.run(argv, json.dumps(job).encode(), max_output)

    def _walk(self) -> list[str]:
        site = self._site
        files = [name for name, kind in site.scope.walk() if kind == "file" and site.selects(name)]
        site.scope.ignored.clear()  # ripgrep cannot name them, and both must say the same
        return sorted(files, key=tree_order)
