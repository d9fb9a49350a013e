"""Reads commits and trees through git, and takes none on trust: a command can rewrite any object's file."""

import hashlib
import os
import select
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from handrail.core.ports.sandbox import Process

StartGit = Callable[[tuple[str, ...], tuple[int, int, int]], Process | None]
"""Starts git in the read-only sandbox, with these arguments and descriptors."""

_PATIENCE_SECONDS = 20
_LARGEST = 32 * 1024 * 1024
_FOLDER = b"40000"

TreeEntry = tuple[bytes, str]
"""A mode, as git spells it, and an id."""


def object_id(kind: bytes, content: bytes, like: str) -> str:
    """`like` is another id in the repository, whose length tells the hash."""
    algorithm = "sha1" if len(like) == 40 else "sha256"
    return hashlib.new(algorithm, b"%s %d\0%s" % (kind, len(content), content)).hexdigest()


class GitOutput:
    """A running git. Whatever goes wrong is an `OSError`."""

    def __init__(self, requests: int, replies: int) -> None:
        self._requests, self._replies = requests, replies
        self._deadline = time.monotonic() + _PATIENCE_SECONDS
        self._poller = select.poll()
        self._poller.register(replies, select.POLLIN)
        self._unread = bytearray()

    def ask(self, line: str) -> bytes:
        """Gives the first line of the reply."""
        os.write(self._requests, os.fsencode(f"{line}\n"))
        while (end := self._unread.find(b"\n")) < 0:
            self._wait(may_end=False)
        return self.take(end + 1)

    def take(self, size: int) -> bytes:
        while len(self._unread) < size:
            self._wait(may_end=False)
        taken, self._unread = self._unread[:size], self._unread[size:]
        return bytes(taken)

    def all(self) -> bytes:
        while self._wait(may_end=True):
            pass
        return bytes(self._unread)

    def _wait(self, may_end: bool) -> bool:
        if len(self._unread) > _LARGEST or not self._poller.poll(
            max(0, self._deadline - time.monotonic()) * 1000
        ):
            raise TimeoutError("git did not finish its answer")
        self._unread += (piece := os.read(self._replies, 65536))
        if not (piece or may_end):
            raise BrokenPipeError("git has ended")
        return bool(piece)


@contextmanager
def running_git(start: StartGit, folder: str, *arguments: str) -> Iterator[GitOutput]:
    """Git must succeed, unless the block is left by an error."""
    with ExitStack() as ours:
        with ExitStack() as theirs:
            (reading, requests), (replies, writing) = os.pipe(), os.pipe()
            null = os.open(os.devnull, os.O_WRONLY)
            asking = ours.enter_context(ExitStack())
            for stack, fd in (
                (theirs, reading),
                (theirs, writing),
                (theirs, null),
                (asking, requests),
                (ours, replies),
            ):
                stack.callback(os.close, fd)
            safely = ("--no-replace-objects", "-c", "protocol.allow=never", f"--git-dir={folder}")
            if (process := start((*safely, *arguments), (reading, writing, null))) is None:
                raise FileNotFoundError("there is no git to run")
        ours.callback(process.close)
        ours.callback(process.kill)
        yield (output := GitOutput(requests, replies))
        asking.close()
        output.all()
        if process.wait().code:
            raise ChildProcessError("git has failed")


class GitObjects:
    def __init__(self, batch: GitOutput) -> None:
        """`batch` is a `git cat-file --batch`."""
        self._batch = batch
        self._trees: dict[str, dict[bytes, TreeEntry]] = {}

    def links_of(self, commit: str) -> tuple[str | None, list[str]]:
        """Its tree and its parents. A tag has no tree, and leads to what it names."""
        head = self._read(commit, b"commit", b"tag").partition(b"\n\n")[0].decode(errors="replace")
        fields = [line.partition(" ")[::2] for line in head.split("\n")]
        tree = next((value for name, value in fields if name == "tree"), None)
        return tree, [value for name, value in fields if name in ("parent", "object")]

    def entry_at(self, tree: str, path: str) -> TreeEntry | None:
        """Raises `LookupError` if a tree on the way is missing or forged."""
        entry: TreeEntry | None = (_FOLDER, tree)
        for name in os.fsencode(path).split(b"/"):
            entry = self._entries(entry[1]).get(name) if entry and entry[0] == _FOLDER else None
        return entry

    def _entries(self, tree: str) -> dict[bytes, TreeEntry]:
        if tree not in self._trees:
            content, at, entries = self._read(tree, b"tree"), 0, {}
            while at < len(content):
                end = content.index(b"\0", at)
                mode, _, name = content[at:end].partition(b" ")
                at = end + 1 + len(tree) // 2
                entries[name] = mode, content[end + 1 : at].hex()
            self._trees[tree] = entries
        return self._trees[tree]

    def _read(self, name: str, *kinds: bytes) -> bytes:
        if len(heading := self._batch.ask(name).split()) != 3:
            raise LookupError(name)
        content = self._batch.take(int(heading[2]) + 1)[:-1]
        if heading[1] not in kinds or object_id(heading[1], content, name) != name:
            raise LookupError(name)
        return content
