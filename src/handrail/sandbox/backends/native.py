"""Namespaces, Landlock and seccomp, with nothing to install."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence

from handrail.core.ports.sandbox import Backend, Masks, SandboxSpec
from handrail.sandbox import gaps
from handrail.sandbox.backends.base import Driver, Grant, Rules, identity
from handrail.sandbox.launch import supervisor_argv
from handrail.sandbox.layout import Layout, under_any
from handrail.sandbox.link import Link
from handrail.sandbox.mount_plan import plan_mounts

_SOCKET_SEARCH_SECONDS = 1.0
_MOST_PIDS = 4_000_000


def kernel_version() -> tuple[int, ...]:
    numbers = os.uname().release.replace("-", ".").split(".")[:2]
    return tuple(int(number) for number in numbers if number.isdigit())


class Namespaced(Driver):
    """Mounts decide what is there. Landlock backs them up, and adds what they cannot express."""

    mounts = True

    def __init__(self, spec: SandboxSpec, most_abi: int | None = None) -> None:
        super().__init__(spec, most_abi)
        self._sockets: frozenset[str] = frozenset()
        self._next_search = 0.0

    def rules(self, layout: Layout, masks: Masks, ports: Sequence[int]) -> Rules:
        shared = ["/dev/shm", *(["/tmp"] if layout.has_private_tmp else [])]
        writable = [*layout.writable, *shared, *(folder for folder, _ in layout.profile.stand_ins)]
        connectable = [*layout.socket_folders(), *layout.sockets, *([] if layout.profile.offline else shared)]
        if layout.spec.private_tmp in connectable and not self._tmp_is_ours(layout):
            connectable = [path for path in connectable if path not in ("/tmp", layout.spec.private_tmp)]
        grants: list[Grant] = [("/", "read"), ("/dev", "use"), ("/proc", "use")]
        grants += [(path, "write") for path in writable] + [(path, "connect") for path in connectable]
        # Landlock's first version forbids every rename between folders, and adds little to the mounts.
        abi = self.abi if self.abi > 1 else 0
        return Rules(abi, grants, max_processes=self.spec.max_processes, max_memory=self.spec.max_memory)

    def _tmp_is_ours(self, layout: Layout) -> bool:
        """A grant on /tmp would extend to the host's folders that are mounted in it."""
        ours = (*layout.private, *layout.socket_folders(), *layout.sockets)
        trees = (*layout.readable, *layout.writable)
        return not any(tree.startswith("/tmp/") and not under_any(tree, ours) for tree in trees)

    def complete(self, masks: Masks) -> Masks:
        if self.abi >= 9:
            return masks
        if time.monotonic() >= self._next_search:
            allowed = (*self.normal.socket_folders(), *self.normal.sockets)
            self._sockets = frozenset(path for path in _bound_sockets() if not under_any(path, allowed))
            self._next_search = time.monotonic() + _SOCKET_SEARCH_SECONDS
        return masks._replace(hidden=masks.hidden | self._sockets)

    def exposed(self, masks: Masks) -> list[str]:
        return []


class Native(Namespaced):
    remounts = True

    def describe(self) -> Backend:
        unenforced = gaps.of_namespaces(self.spec, self.abi, caps_root=self._caps_pids())
        return Backend("native", True, True, self.normal.has_private_tmp, True, True, unenforced)

    def keeper_argv(self) -> list[str]:
        return supervisor_argv("keeper", "namespaces")

    def _caps_pids(self) -> bool:
        # On an older kernel, the same setting would change the whole machine's limit.
        return os.geteuid() == 0 and kernel_version() >= (6, 14)

    def prepare(self, keeper: Link) -> None:
        most = self.spec.max_processes
        keeper.ask("mount", self.spec.scratch, min(most, _MOST_PIDS) if most and self._caps_pids() else None)

    def start_request(
        self, key: int, layout: Layout, masks: Masks, ports: Sequence[int]
    ) -> tuple[object, ...]:
        return ("view", key, plan_mounts(layout), layout.masks(masks), layout.profile.offline)

    def fingerprint(self, masks: Masks) -> object:
        # A pinned folder changes with every entry. If it is replaced, so are the masked paths in it.
        pins = [identity(path, with_time=False) for path in masks.pinned]
        return masks, pins, [identity(path) for path in (*masks.hidden, *masks.read_only, *self.spec.own)]


def _bound_sockets() -> set[str]:
    with open("/proc/net/unix", "rb") as table:
        names = {line.rstrip(b"\n").split(None, 7)[-1] for line in table}
    return {os.path.realpath(os.fsdecode(name)) for name in names if name.startswith(b"/")}
