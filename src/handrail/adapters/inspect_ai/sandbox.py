"""One toolbox on an empty workspace for each sample."""

import asyncio
import errno
import os
import pwd
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any, Literal, overload

from inspect_ai.util import (
    ExecResult,
    OutputLimitExceededError,
    SandboxEnvironment,
    SandboxEnvironmentConfigType,
    SandboxEnvironmentLimits,
    SandboxTimeoutError,
    SandboxUnavailableError,
    SandboxUserUnsupportedError,
    sandboxenv,
)

import handrail
from handrail.adapters.inspect_ai.config import HandrailConfig, toolbox_options
from handrail.adapters.inspect_ai.launchers import written_out
from handrail.adapters.output import NOT_RUN, decoded, exit_code_of, with_notes
from handrail.adapters.scratch import Scratch, remove_abandoned
from handrail.core.errors import HandrailError
from handrail.core.offload import offload, outlast
from handrail.core.result import Status
from handrail.core.wording import size

_KIND = "inspect"
_AT_ONCE = 32
"""Each takes one of the user's inotify instances, of which Linux gives 128."""

# Inspect runs a task's samples and its cleanup with what `task_init` has set.
_open: ContextVar[set["HandrailSandboxEnvironment"]] = ContextVar("handrail_sandboxes")


@sandboxenv(name="handrail")
class HandrailSandboxEnvironment(SandboxEnvironment):
    """`box` is the sample's `Toolbox`, for undo and the rest."""

    def __init__(self, box: "handrail.Toolbox", scratch: Scratch) -> None:
        super().__init__()
        self.box, self._scratch = box, scratch
        self._among = _open.get(set())
        self._among.add(self)

    @classmethod
    def default_concurrency(cls) -> int:
        return _AT_ONCE

    @classmethod
    def config_deserialize(cls, config: dict[str, Any]) -> HandrailConfig:
        return HandrailConfig(**config)

    @classmethod
    async def task_init(cls, task_name: str, config: SandboxEnvironmentConfigType | None) -> None:
        """Bad settings end the task here, and not each of its samples."""
        with Scratch(_KIND) as scratch:
            _toolbox(scratch, config)
        _open.set(set())

    @classmethod
    async def sample_init(
        cls, task_name: str, config: SandboxEnvironmentConfigType | None, metadata: dict[str, str]
    ) -> dict[str, SandboxEnvironment]:
        scratch = Scratch(_KIND)
        try:
            sandbox = cls(_toolbox(scratch, config), scratch)
        except BaseException:
            scratch.close()
            raise
        try:
            await _to_its_end(sandbox.box.__aenter__())
        except BaseException:
            await _to_its_end(sandbox._close())
            raise
        return {"default": sandbox}

    @classmethod
    async def sample_cleanup(
        cls,
        task_name: str,
        config: SandboxEnvironmentConfigType | None,
        environments: dict[str, SandboxEnvironment],
        interrupted: bool,
    ) -> None:
        for environment in environments.values():
            await _to_its_end(environment.as_type(cls)._close())

    @classmethod
    async def task_cleanup(
        cls, task_name: str, config: SandboxEnvironmentConfigType | None, cleanup: bool
    ) -> None:
        """With `--no-sandbox-cleanup` the processes end, and the folders stay."""
        left = list(_open.get(set()))
        await _to_its_end(_close_all(left, keep=not cleanup))
        if left and not cleanup:
            folders = "".join(f"  {sandbox._scratch.folder}\n" for sandbox in left)
            print(f"Workspaces kept:\n{folders}To remove them: inspect sandbox cleanup handrail")

    @classmethod
    async def cli_cleanup(cls, id: str | None) -> None:
        removed = await offload(lambda: list(remove_abandoned(_KIND, id)))
        print("\n".join(f"Removed {folder}" for folder in removed) or "Found no workspace to remove.")

    async def exec(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,
        timeout_retry: bool = True,
        concurrency: bool = True,
    ) -> ExecResult[str]:
        argv, variables = written_out(cmd, env or {})
        with self._acting_as(user):
            done = await self.box.exec(argv, cwd, input or b"", variables, timeout)
        stdout, stderr, code = decoded(done.stdout), decoded(done.stderr), exit_code_of(done)
        if done.status is Status.DENIED:
            # Inspect shows this to the model as the tool's error, and adds a full stop.
            raise PermissionError(errno.EACCES, done.text.removesuffix("."))
        if done.status is Status.TIMED_OUT:
            raise SandboxTimeoutError(done.text, with_notes(stdout + stderr, done), reason="command")
        if done.is_cut:
            most = self.box.settings.limits.output_bytes
            raise OutputLimitExceededError(
                size(most), stdout[: SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE]
            )
        if done.exit_code == NOT_RUN and stderr == f"handrail: {argv[0]}: {os.strerror(errno.EACCES)}\n":
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), argv[0])
        return ExecResult(code == 0, code, stdout, with_notes(stderr, done))

    async def write_file(self, file: str, contents: str | bytes, *, user: str | None = None) -> None:
        with self._acting_as(user):
            await self.box.write_bytes(file, contents.encode() if isinstance(contents, str) else contents)

    @overload
    async def read_file(self, file: str, text: Literal[True] = True, *, user: str | None = None) -> str: ...

    @overload
    async def read_file(self, file: str, text: Literal[False], *, user: str | None = None) -> bytes: ...

    async def read_file(self, file: str, text: bool = True, *, user: str | None = None) -> str | bytes:
        most = min(SandboxEnvironmentLimits.MAX_READ_FILE_SIZE, self.box.settings.limits.edit_bytes)
        try:
            with self._acting_as(user):
                content = await self.box.read_bytes(file, most)
        except OSError as error:
            if error.errno != errno.EFBIG:
                raise
            is_inspects = most == SandboxEnvironmentLimits.MAX_READ_FILE_SIZE
            limit = SandboxEnvironmentLimits.MAX_READ_FILE_SIZE_STR if is_inspects else size(most)
            raise OutputLimitExceededError(limit, None) from None
        return content.decode() if text else content

    @contextmanager
    def _acting_as(self, user: str | None) -> Iterator[None]:
        if user is not None and not _is_this_user(user):
            raise SandboxUserUnsupportedError(
                f"A Handrail sandbox has one user, and cannot act as {user!r}. Leave `user` out."
            )
        try:
            yield
        except HandrailError as error:
            raise SandboxUnavailableError(str(error)) from error

    async def _close(self, keep: bool = False) -> None:
        self._among.discard(self)
        try:
            await self.box.close()
        finally:
            await offload(partial(self._scratch.close, keep=keep))


def _toolbox(scratch: Scratch, config: SandboxEnvironmentConfigType | None) -> "handrail.Toolbox":
    return handrail.Toolbox(scratch.workspace, state_dir=scratch.state_dir, **toolbox_options(config))


async def _close_all(sandboxes: list[HandrailSandboxEnvironment], keep: bool) -> None:
    """One failure does not keep the others open."""
    closing = (sandbox._close(keep) for sandbox in sandboxes)
    for outcome in await asyncio.gather(*closing, return_exceptions=True):
        if outcome:
            raise outcome


async def _to_its_end(work: Coroutine[Any, Any, object]) -> None:
    """Inspect cancels at every wait, which would leave a sandbox half open or half closed."""
    task = asyncio.create_task(work)
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        await outlast(task)
        raise


def _is_this_user(user: str) -> bool:
    with suppress(KeyError, ValueError):
        return (int(user) if user.isdecimal() else pwd.getpwnam(user).pw_uid) == os.geteuid()
    return False
