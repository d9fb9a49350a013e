"""`read` and `write` on a whole file's bytes. A failure has the `errno` that Python's own call would give."""

import errno
import os
import stat
from dataclasses import replace
from functools import partial

from handrail.core.changes import Put
from handrail.core.context import Context
from handrail.core.diff import unified_diff
from handrail.core.effects import Read, Write
from handrail.core.offload import QUICK_BYTES, offload
from handrail.core.paths import Target
from handrail.core.plan import Plan
from handrail.core.raw import Streams
from handrail.core.result import Result, Status
from handrail.core.tool import Tool, ToolInput
from handrail.core.view import WorkspaceView
from handrail.core.wording import size
from handrail.tools.files.read import read
from handrail.tools.files.write import write


class ReadBytesInput(ToolInput):
    path: str


class WriteBytesInput(ToolInput):
    path: str
    content: str
    """All of it that is text, for rules, hooks and the audit log."""


def raw_read(streams: Streams, limit: int | None) -> Tool:
    async def planner(args: ReadBytesInput, view: WorkspaceView) -> Plan:
        target = view.resolve(args.path)
        title, most = f"Read {target.shown}", view.limits.edit_bytes
        most = most if limit is None else min(most, limit)
        failure = _obstacle(view, target, stat.S_IRUSR, most)
        if failure := failure or (_failure(errno.ENOTDIR) if args.path.endswith("/") else None):
            return Plan.answering(title, failure, Read(target))

        async def run(context: Context) -> Result:
            streams.stdout += await offload(partial(context.files.read_bytes, target))
            return _too_large(most) if len(streams.stdout) > most else Result()

        return Plan.running(title, run, Read(target))

    return replace(read, input=ReadBytesInput, planner=planner, ports=(WorkspaceView,), draft=None)


def raw_write(data: bytes, text: str) -> Tool:
    """`data` is written, unless a hook has changed its `text`."""

    async def planner(args: WriteBytesInput, view: WorkspaceView) -> Plan:
        target, content = view.resolve(args.path), data if args.content == text else args.content.encode()
        title, most, found = f"Write {target.shown}", view.limits.edit_bytes, view.stat(target)
        failure = _obstacle(view, target, stat.S_IWUSR, most)
        if args.path.endswith("/") or len(content) > most:
            failure = _too_large(most) if len(content) > most else _failure(errno.EISDIR)
        if failure and failure.data["errno"] != errno.ENOENT:
            return Plan.answering(title, failure, Write(target))
        slow = bool(found and found.st_size > QUICK_BYTES)
        before = await offload(partial(view.read_bytes, target), slow=slow) if found else None
        diff = partial(unified_diff, target.shown, before, content)
        return Plan.changing(Put(target, content, before), summary="", title=title, diff=diff)

    return replace(write, input=WriteBytesInput, planner=planner, ports=(WorkspaceView,), draft=None)


def _obstacle(view: WorkspaceView, target: Target, right: int, most: int) -> Result | None:
    """Modes hold for root too, as they do for its commands."""
    try:
        view.stat(target)  # It notes the look.
        found = os.lstat(target.real)
    except OSError as error:
        return _failure(error.errno or errno.EIO)
    if stat.S_ISDIR(found.st_mode):
        return _failure(errno.EISDIR)
    if not stat.S_ISREG(found.st_mode):
        return (
            _failure(errno.ELOOP)
            if stat.S_ISLNK(found.st_mode)
            else _failure(errno.EINVAL, "Not a regular file")
        )
    if not found.st_mode & (right if found.st_uid == os.geteuid() else right >> 3 | right >> 6):
        return _failure(errno.EACCES)
    return _too_large(most) if found.st_size > most else None


def _too_large(most: int) -> Result:
    return _failure(errno.EFBIG, f"Larger than the limit of {size(most)}")


def _failure(number: int, why: str = "") -> Result:
    return Result(why or os.strerror(number), {"errno": number}, Status.FAILED)
