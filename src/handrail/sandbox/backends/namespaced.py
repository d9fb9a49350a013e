"""What `native` and `bubblewrap` share. Mounts decide what is there, and Landlock backs them up."""

import os
import time
from collections.abc import Sequence
from dataclasses import replace

from handrail.core.paths import is_within, within_any
from handrail.core.ports.sandbox import Masks, SandboxSpec
from handrail.files.disk import look
from handrail.sandbox.backends.base import Driver, Grant, Rules, may_read_commands
from handrail.sandbox.layout import Layout, mask_point

_SOCKET_SEARCH_SECONDS = 1.0


class Namespaced(Driver):
    mounts = True

    def __init__(self, spec: SandboxSpec, most_abi: int | None = None) -> None:
        super().__init__(spec, most_abi)
        self._sockets: frozenset[str] = frozenset()
        self._next_search = 0.0

    def rules(self, layout: Layout, masks: Masks, ports: Sequence[int]) -> Rules:
        temporary = (each.folder for each in layout.profile.temporary_folders)
        writable = [*layout.writable, *layout.own_mounts(), *temporary]
        grants: list[Grant] = [("/", "list"), *((path, "use") for path in ("/dev", "/dev/pts", "/proc"))]
        grants += [(path, "read") for path in layout.readable] + [(path, "write") for path in writable]
        grants += [(path, "connect") for path in _connectable(layout)]
        # Landlock's first version forbids every rename between folders, and adds little to the mounts.
        abi = self.abi if self.abi > 1 else 0
        listens = not layout.profile.offline and may_read_commands(strictest_scope=2)
        return Rules(
            abi,
            grants,
            max_processes=self.spec.max_processes,
            max_memory=self.spec.max_memory,
            stops=("changes",) if listens else (),
            signals_all_commands=not layout.profile.offline,
        )

    def complete(self, masks: Masks) -> Masks:
        """A socket on a read-only mount can be connected to. Before ABI 9, only a mask stops that."""
        if self.abi >= 9:
            return masks
        if self.is_due():
            allowed = (*self.normal.socket_folders(), *self.normal.sockets)
            self._sockets = frozenset(path for path in _bound_sockets() if not within_any(path, allowed))
            self._next_search = time.monotonic() + _SOCKET_SEARCH_SECONDS
        return replace(masks, hidden=masks.hidden | self._sockets)

    def is_due(self) -> bool:
        return self.abi < 9 and time.monotonic() >= self._next_search

    def fingerprint(self, masks: Masks) -> object:
        # Inode numbers are reused at once, so only the change time tells a file from its second replacement.
        # A pinned folder changes with every entry; but if it is replaced, so are the masked paths in it.
        covered = map(mask_point, (*masks.hidden, *masks.read_only))
        stamps = [status and (status.st_ino, status.st_ctime_ns) for status in map(look, covered)]
        inodes = [status and status.st_ino for status in map(look, (*masks.pinned, *self.spec.own))]
        return masks, stamps, inodes

    def exposed(self, masks: Masks) -> list[str]:
        return []


def _connectable(layout: Layout) -> list[str]:
    """Where the host's and other profiles' sockets are open. A profile's own need no grant."""
    if layout.profile.offline:
        return []
    places = [*layout.socket_folders(), *layout.sockets, "/dev/shm"]
    trees = (*layout.readable, *layout.writable)
    if any(is_within(tree, "/tmp") and not within_any(tree, (*places, *layout.private)) for tree in trees):
        # A grant on /tmp would extend to the host's folders that are mounted in it.
        places.remove(layout.spec.private_tmp)
    return places


def _bound_sockets() -> set[str]:
    with open("/proc/net/unix", "rb") as table:
        names = {line.rstrip(b"\n").split(None, 7)[-1] for line in table}
    return {os.path.realpath(os.fsdecode(name)) for name in names if name.startswith(b"/")}
