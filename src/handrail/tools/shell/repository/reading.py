"""The five subcommands. Whatever git says of a file passes `_permits` first."""

import os
import posixpath
import re

from handrail.core.context import Context
from handrail.core.effects import Read
from handrail.core.errors import Invalid
from handrail.core.offload import QUICK_BYTES, offload
from handrail.core.paths import Target, is_within, join, shown_from
from handrail.tools.shell.repository.patches import sections
from handrail.tools.shell.repository.runner import GitRunner

_PATCH = (
    *("--patch", "--no-ext-diff", "--no-textconv", "--no-color", "--no-relative", "--find-renames"),
    *("--submodule=short", "--src-prefix=a/", "--dst-prefix=b/"),
)
_COMMITS = ("--format=medium", "--no-abbrev-commit", "--date=iso", "--diff-merges=first-parent")
_FILE_AT_REVISION = re.compile(r"((?:[^:{]|\{[^}]*\})*):(.*)", re.DOTALL)


class Reading:
    def __init__(self, git: GitRunner, context: Context, top: str, target: Target | None) -> None:
        """`target` is the path that the call names, and that has been approved with it."""
        self.withheld: set[str] = set()
        self._git = git
        self._context = context
        self._top = top
        self._named = target.path if target else None
        self._only = (f":(literal){target.path}",) if target else ()

    async def status(self) -> bytes:
        entries = iter(await self._git.names("status", "--porcelain", "--branch", "-z", "--", *self._only))
        lines = [next(entries, "")]
        for entry in entries:
            state, paths = entry[:2], [entry[3:]]
            if "R" in state or "C" in state:
                paths.insert(0, next(entries, ""))
            if self._permits(*paths):
                lines.append(f"{state} {' -> '.join(paths)}")
        return os.fsencode("\n".join(lines if lines[1:] else [*lines, "No changes."]))

    async def diff(self, revision: str | None, staged: bool, stat: bool) -> bytes:
        span = (await self._git.span(revision),) if revision else ()
        skipped = [] if staged or ".." in "".join(span) else await self._unreadable_in_working_tree()
        paths = (*(self._only or (":/",)), *skipped)
        return await self._patch(("diff", *_PATCH, *("--cached",) * staged, *span, "--", *paths), stat)

    async def log(self, revision: str | None, limit: int, patch: bool, stat: bool) -> bytes:
        selection = (f"--max-count={limit}", await self._git.span(revision or "HEAD"), "--", *self._only)
        if patch or stat:
            return await self._patch(("log", *_COMMITS, *_PATCH, *selection), stat)
        return await self._git.output("log", "--format=%h %as %an%d: %s", *selection)

    async def show(self, revision: str | None, stat: bool) -> bytes:
        if found := _FILE_AT_REVISION.fullmatch(revision or ""):
            return await self._content(found[1] or "HEAD", found[2])
        commit = await self._git.commit(revision or "HEAD")
        return await self._patch(("show", *_COMMITS, *_PATCH, commit, "--", *self._only), stat)

    async def blame(self, revision: str | None, offset: int, limit: int) -> bytes:
        if not self._named:
            raise Invalid("blame needs `path`: the file whose lines to trace.")
        commit = (await self._git.commit(revision),) if revision else ()
        arguments = ("--no-textconv", "--date=short", f"-L{offset},+{limit}", *commit, "--", self._named)
        return await self._git.output("blame", *arguments)

    async def _unreadable_in_working_tree(self) -> list[str]:
        """Pathspecs to exclude: git gives up on a whole diff if it cannot open one file."""
        touched = await self._git.names("diff-files", "--name-only", "-z")
        closed = {self._outermost_closed(name) for name in touched if not self._permits(name)}
        return [f":(top,literal,exclude){name}" for name in sorted(closed)]

    def _outermost_closed(self, name: str) -> str:
        """The folder that hides this file with its neighbours, since arguments have a limit."""
        while (folder := posixpath.dirname(name)) and not self._may_read(f"{folder}/"):
            if is_within(self._context.files.root, join(self._top, folder)):
                break
            name = folder
        return name

    async def _content(self, revision: str, name: str) -> bytes:
        base = self._git.folder if name.startswith(("./", "../")) else self._top
        path = posixpath.normpath(posixpath.join(base, name))
        if not is_within(path, self._top):
            raise Invalid(f"{name} is outside the repository. Give a path from its top folder.")
        relative = "" if path == self._top else shown_from(self._top, path)
        await self._context.request(
            Read(Target(path, path, path, shown_from(self._context.files.root, path)))
        )
        stored = f"{await self._git.commit(revision)}:{relative}"
        if await self._git.output("cat-file", "-t", stored) == b"tree\n":
            names = await self._git.names("ls-tree", "--full-tree", "--name-only", "-z", stored)
            return os.fsencode("\n".join(n for n in names if self._permits(posixpath.join(relative, n))))
        content = await self._git.output("cat-file", "blob", stored)
        return b"(a binary file of %d bytes)" % len(content) if b"\0" in content[:8000] else content

    async def _patch(self, arguments: tuple[str, ...], stat: bool) -> bytes:
        patch = await self._git.output(*arguments)
        return await offload(lambda: self._filtered(patch, stat), slow=len(patch) > QUICK_BYTES)

    def _filtered(self, patch: bytes, stat: bool) -> bytes:
        kept = []
        for section in sections(patch):
            if section.paths is None:
                self.withheld.add(os.fsdecode(section.text.partition(b"\n")[0]))
            elif self._permits(*section.paths):
                kept.append(section.summary() if stat else section.text)
        return b"".join(kept)

    def _permits(self, *names: str) -> bool:
        """A renamed file needs both of its names to be readable."""
        refused = {name for name in names if not self._may_read(name)}
        self.withheld |= refused
        return not refused

    def _may_read(self, name: str) -> bool:
        path = join(self._top, name.rstrip("/"))
        return path == self._named or self._context.files.may_read(path, name.endswith("/"))
