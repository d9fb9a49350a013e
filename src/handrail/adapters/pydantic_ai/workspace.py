"""A pydantic-ai workspace backend. All that it does is a call of the toolbox."""

import errno
import os
import posixpath
import stat
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from pydantic_ai.workspaces import (
    CommandResult,
    FileEntry,
    WorkspaceCommand,
    WorkspaceOutputLimitError,
    WorkspaceRef,
    WorkspaceTimeoutError,
    WorkspaceUnavailableError,
)
from pydantic_ai.workspaces.protocol import validate_timeout

from handrail.adapters.output import decoded, exit_code_of, with_notes
from handrail.core.errors import HandrailError
from handrail.core.paths import is_within, lineage
from handrail.core.raw import Completed
from handrail.core.result import Status
from handrail.toolbox import Toolbox

_ERRNOS = {os.strerror(number): number for number in errno.errorcode} | {
    os.strerror(errno.EROFS): errno.EACCES
}
_ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)


class HandrailWorkspace:
    """Give it to a run as `workspace=`. A denied command exits with 126, and has the reason in `stderr`."""

    def __init__(self, box: Toolbox) -> None:
        if not isinstance(box, Toolbox):
            raise TypeError(f"HandrailWorkspace needs a Toolbox, and was given a {type(box).__name__}.")
        self._box = box

    @property
    def ref(self) -> WorkspaceRef:
        return WorkspaceRef(provider="handrail", id=str(self._box.workspace))

    async def working_dir(self) -> str:
        self._require_open()
        return str(self._box.workspace)

    async def run(
        self,
        command: WorkspaceCommand,
        *,
        shell: bool = False,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> CommandResult:
        cwd = await self.working_dir()
        return await self.run_in_directory(command, cwd=cwd, shell=shell, env=env, timeout=timeout)

    async def run_in_directory(
        self,
        command: WorkspaceCommand,
        *,
        cwd: str,
        shell: bool = False,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> CommandResult:
        if isinstance(command, str) != shell:
            raise TypeError("Give a string with shell=True, or a program and its arguments without it.")
        validate_timeout(timeout)
        done = await self._exec(command, cwd, env, timeout)
        stdout, stderr = decoded(done.stdout), decoded(done.stderr)
        if done.status is Status.TIMED_OUT:
            raise WorkspaceTimeoutError(done.text, stdout=stdout, stderr=stderr)
        if done.is_cut:
            limit = self._box.settings.limits.output_bytes
            raise WorkspaceOutputLimitError(done.text, limit=limit, stdout=stdout, stderr=stderr)
        return CommandResult(exit_code=exit_code_of(done), stdout=stdout, stderr=with_notes(stderr, done))

    async def read_bytes(self, path: str) -> bytes:
        with self._while_open():
            return await self._box.read_bytes(path)

    async def write_bytes(self, path: str, data: bytes) -> None:
        with self._while_open():
            await self._box.write_bytes(path, data)

    async def stat(self, path: str) -> FileEntry:
        mode, size = (await self._on(path, "stat", "-L", "-c", "%f %s", "--", path)).split()
        kind = int(mode, 16)
        return _entry(path, stat.S_ISDIR(kind), int(size) if stat.S_ISREG(kind) else None)

    async def exists(self, path: str) -> bool:
        try:
            await self.stat(path)
        except OSError as error:
            if error.errno not in _ABSENT:
                raise
            return False
        return True

    async def list_dir(self, path: str) -> Sequence[FileEntry]:
        # The slash makes a file an error, and has a link followed.
        folder = posixpath.join(self._box.workspace, path, "")
        fields = "%y %Y %s %f\\0"
        listing = await self._on(path, "find", folder, "-mindepth", "1", "-maxdepth", "1", "-printf", fields)
        rows = sorted((row.split(" ", 3) for row in listing.split("\0")[:-1]), key=lambda row: row[3])
        return [
            _entry(posixpath.join(path, name), led_to == "d", int(size) if kind == "f" else None)
            for kind, led_to, size, name in rows
        ]

    async def make_dir(self, path: str) -> None:
        await self._on(path, "mkdir", "-p", "--", path)

    async def remove(self, path: str) -> None:
        root = await self.working_dir()
        folder, name = posixpath.split(named := posixpath.normpath(posixpath.join(root, path)))
        if is_within(root, named) or is_within(root, posixpath.join(await self.realpath(folder), name)):
            raise ValueError(f"{path} is or holds the workspace. Name what is in it instead.")
        await self._on(path, "rm", "-r", "--interactive=never", "--", named)

    async def realpath(self, path: str) -> str:
        # These have no link in them, and the policy would ask about those above the workspace.
        if path in ("/", *lineage(await self.working_dir())):
            return path
        return (await self._on(path, "realpath", "-m", "-z", "--", path)).removesuffix("\0")

    # Without these two, pydantic-ai would read and write each file, and lose its mode and masked values.
    async def move(self, src: str, dst: str) -> None:
        await self.make_dir(posixpath.dirname(dst))
        await self._on(src, "mv", "-f", "-T", "--", src, dst)

    async def copy(self, src: str, dst: str) -> None:
        await self.make_dir(posixpath.dirname(dst))
        await self._on(src, "cp", "-R", "-P", "-T", "--remove-destination", "--", src, dst)

    async def _on(self, path: str, *argv: str) -> str:
        """What a file utility prints. Its complaint becomes the `OSError` that Python would have raised."""
        done = await self._exec(argv, None, {"LC_ALL": "C"}, None)
        is_denied = done.status is Status.DENIED or bool(done.refused_paths)
        if done.exit_code == 0 and not is_denied:
            return os.fsdecode(done.stdout)
        complaint = decoded(done.stderr).partition("\n")[0]
        number = _ERRNOS.get(complaint.rpartition(": ")[2], errno.EIO)
        why = "\n".join(filter(None, (complaint, done.text)))
        raise OSError(errno.EACCES if is_denied else number, why, path)

    async def _exec(
        self, command: WorkspaceCommand, cwd: str | None, env: Mapping[str, str] | None, timeout: float | None
    ) -> Completed:
        with self._while_open():
            done = await self._box.exec(command, cwd, env=env, timeout=timeout)
        self._require_open()
        return done

    @contextmanager
    def _while_open(self) -> Iterator[None]:
        try:
            yield
        except (HandrailError, OSError):
            self._require_open()
            raise

    def _require_open(self) -> None:
        if not self._box.is_open:
            raise WorkspaceUnavailableError(
                f"The toolbox on {self._box.workspace} is not open. Run the agent inside its `async with`."
            )


def _entry(path: str, is_dir: bool, size: int | None) -> FileEntry:
    return FileEntry(name=posixpath.basename(path.rstrip("/")), path=path, is_dir=is_dir, size=size)
