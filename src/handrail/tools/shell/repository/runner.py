"""Runs git in the read-only sandbox, with nothing that a repository's config could turn into a program."""

import os
import re

from handrail.core.errors import Failed, Invalid, TimedOut
from handrail.core.ports.programs import Finished, Programs
from handrail.core.wording import clipped

SECONDS = 60

_GIT = (
    *("git", "--no-pager", "--no-optional-locks"),
    *("-c", "core.fsmonitor=false", "-c", "core.quotePath=false", "-c", "log.showSignature=false"),
    *("-c", "color.ui=false", "-c", "log.follow=false", "-c", "protocol.allow=never"),
)
_RANGE = re.compile(r"(\.\.\.?)")


class GitRunner:
    def __init__(self, programs: Programs, folder: str) -> None:
        self.folder = folder
        self.truncated = False
        """Some output was too long to take in whole."""
        self._programs = programs

    async def output(self, *arguments: str) -> bytes:
        finished = await self._run(*arguments)
        if finished.code and not finished.truncated:
            complaint = finished.stderr.decode(errors="replace").strip()
            raise Failed(f"git {arguments[0]} failed: {clipped(complaint, 2000)}")
        self.truncated |= finished.truncated
        return finished.stdout

    async def names(self, *arguments: str) -> list[str]:
        """The entries of an output that `-z` separates."""
        return os.fsdecode(await self.output(*arguments)).split("\0")[:-1]

    async def top(self) -> str:
        return os.fsdecode(await self.output("rev-parse", "--show-toplevel")).removesuffix("\n")

    async def commit(self, revision: str) -> str:
        """Only a commit will do: in a bare blob or tree, content has no path to be judged by."""
        if revision.startswith(("-", "^")):
            raise Invalid(f"`{clipped(revision, 80)}` is no revision. This tool takes no options of git's.")
        finished = await self._run("rev-parse", "--verify", "--quiet", f"{revision}^{{commit}}")
        found = finished.stdout.decode(errors="replace").strip()
        if finished.code or not re.fullmatch("[0-9a-f]{40,64}", found):
            raise Failed(
                f"`{clipped(revision, 80)}` names no commit. Give a branch, a tag or a commit's id; "
                "to see a file, use show with REVISION:PATH."
            )
        return found

    async def span(self, revision: str) -> str:
        """A commit, or `A..B` or `A...B`, as ids."""
        first, *rest = _RANGE.split(revision, maxsplit=1)
        if not rest:
            return await self.commit(first)
        dots, second = rest
        return f"{await self.commit(first or 'HEAD')}{dots}{await self.commit(second or 'HEAD')}"

    async def _run(self, *arguments: str) -> Finished:
        finished = await self._programs.run((*_GIT, *arguments), cwd=self.folder, timeout=SECONDS)
        if finished.timed_out:
            raise TimedOut(f"git {arguments[0]} took over {SECONDS} s. Narrow it with path or limit.")
        if finished.code == 127:
            raise Failed("git is not on the sandbox's PATH. Install it, and start a new session.")
        return finished
