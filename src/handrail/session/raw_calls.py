"""The calls that a program makes with bytes, and their results in Python's own terms."""

import errno
import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from handrail.core.cutting import cutting_by, without_last_word
from handrail.core.offload import QUICK_BYTES, offload
from handrail.core.raw import Completed, Streams
from handrail.core.result import Result, Status
from handrail.core.tool import Tool
from handrail.pipeline.call import Call
from handrail.pipeline.parts import Agent
from handrail.secrets.masking import Masker
from handrail.session.session import Session
from handrail.tools.raw.command import raw_bash
from handrail.tools.raw.files import raw_read, raw_write

Path = str | os.PathLike[str]
_ERRNOS = {Status.DENIED: errno.EACCES, Status.INVALID: errno.EINVAL, Status.CANCELLED: errno.ECANCELED}


@dataclass(frozen=True)
class RawCalls:
    session: Session
    agent: Agent

    async def exec(
        self,
        command: str | Sequence[Path],
        cwd: Path | None,
        stdin: bytes | str | None,
        env: Mapping[str, str] | None,
        timeout: float | None,
    ) -> Completed:
        argv = [] if isinstance(command, str) else [os.fspath(word) for word in command]
        streams = Streams(stdin.encode() if isinstance(stdin, str) else bytes(stdin or b""))
        given = {"cwd": cwd and os.fspath(cwd), "timeout": timeout, "env": dict(env) if env else None}
        arguments = {name: value for name, value in given.items() if value is not None}
        script = command if isinstance(command, str) else shlex.join(argv)
        call, result = await self._call(raw_bash(argv, streams), {"command": script, **arguments})
        mask = partial(_as_printed, call.masker, result.status is not Status.OK)
        stdout, stderr = await _masked(streams.stdout, mask), await _masked(streams.stderr, mask)
        exit_code, halt = result.data.get("exit_code"), result.data.get("halt", "")
        is_masked = stdout != streams.stdout or stderr != streams.stderr
        self.agent.was_given_masked_bytes |= is_masked
        refused = tuple(result.data.get("refused_paths", ()))
        return Completed(
            result.status, exit_code, stdout, stderr, result.text, streams.is_cut, halt, is_masked, refused
        )

    async def read_bytes(self, path: Path, limit: int | None) -> bytes:
        call, result = await self._call(raw_read(streams := Streams(), limit), {"path": os.fspath(path)})
        _raise_unless_ok(result, path)
        masker = call.masker
        content = await _masked(streams.stdout, masker.hide) if masker.knows_any else bytes(streams.stdout)
        self.agent.was_given_masked_bytes |= content != streams.stdout
        return content

    async def write_bytes(self, path: Path, data: bytes) -> None:
        data = bytes(memoryview(data))
        text = data.decode(errors="ignore")
        _, result = await self._call(raw_write(data, text), {"path": os.fspath(path), "content": text})
        _raise_unless_ok(result, path)

    async def _call(self, variant: Tool, arguments: dict[str, Any]) -> tuple[Call, Result]:
        call = self.session.new_call(variant.name, arguments, self.agent)
        call.variant = variant
        return call, await self.session.pipeline.call(call)


async def _masked(output: bytearray, hide: Callable[[str], str]) -> bytes:
    def mask() -> bytes:
        return hide(output.decode(errors="surrogateescape")).encode(errors="surrogateescape")

    return await offload(mask, slow=len(output) > QUICK_BYTES)


def _as_printed(masker: Masker, was_stopped: bool, text: str) -> str:
    with cutting_by(masker.whole_length):
        return masker.hide_in_output(without_last_word(text) if was_stopped else text)


def _raise_unless_ok(result: Result, path: Path) -> None:
    if not result.ok:
        number = result.data.get("errno") or _ERRNOS.get(result.status, errno.EIO)
        raise OSError(number, result.text, os.fspath(path))
