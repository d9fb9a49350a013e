"""Landlock and seccomp alone, for hosts without user namespaces. Commands see the host's paths and ports."""

import os
from collections.abc import Iterator, Sequence

from handrail.core.errors import SandboxError
from handrail.core.paths import is_within, within_any
from handrail.core.ports.sandbox import Backend, Masks
from handrail.sandbox import gaps
from handrail.sandbox.backends.base import Driver, Grant, Rules, may_read_commands
from handrail.sandbox.layout import DEVICES, Layout, Mask
from handrail.sandbox.link import SupervisorLink


class Landlock(Driver):
    def prepare(self, init: SupervisorLink) -> None:
        if not self.abi:
            raise SandboxError("this kernel has no Landlock (it needs Linux 5.13, with landlock in `lsm=`)")

    def describe(self) -> Backend:
        unenforced = gaps.of_landlock(self.spec, self.abi, self.has_listener)
        return Backend("landlock", True, self.has_listener, False, False, False, unenforced)

    def rules(self, layout: Layout, masks: Masks, ports: Sequence[int]) -> Rules:
        offline = layout.profile.offline
        # A tree that is granted piece by piece takes no new entries, so the workspace is left whole.
        left_to_listener = self._in_writable_trees(masks)
        maskable = Masks(hidden=masks.hidden - left_to_listener)
        holes = {path: mask for path, mask in layout.masks(maskable).items() if mask[0] == "hidden"}
        grants: list[Grant] = [(device, "use") for device in (*DEVICES, "/dev/ptmx")]
        # Debuggers write to /proc/PID/mem. Root could write to the machine's settings there.
        grants += [("/proc", "use" if os.geteuid() else "read"), ("/dev/shm", "write")]
        for access, trees in (("read", layout.readable), ("write", layout.writable)):
            grants += [grant for tree in trees for grant in _around(tree, access, holes)]
        grants += [(path, "list") for path in layout.node_projects()]
        grants += [(path, "connect") for path in (*layout.socket_folders(), *layout.sockets)]
        reachable = [] if offline else [*ports, *self.spec.host_ports]
        refusals = self._refusals(layout)
        wanted = {
            "changes": not offline,
            "reads": (left_to_listener or masks.stand_ins) and not layout.profile.heeds_masks,
            "connections": "internet" not in refusals,
        }
        may_listen = may_read_commands(strictest_scope=1)
        stops = tuple(name for name, is_wanted in wanted.items() if is_wanted and may_listen)
        limits = self._process_cap(), self.spec.max_memory
        return Rules(self.abi, grants, reachable, refusals, *limits, stops, _without_writing(grants, layout))

    def _refusals(self, layout: Layout) -> tuple[str, ...]:
        """What this Landlock cannot judge, seccomp refuses altogether."""
        needed = {
            "internet": layout.profile.offline or self.abi < 4,
            "all but tcp": True,
            "unix sockets": self.abi < 9 and not layout.sockets,
            "metadata": layout.profile.read_only,
            "truncate": self.abi < 3,
        }
        return tuple(name for name, is_needed in needed.items() if is_needed)

    def _process_cap(self) -> int | None:
        """Outside a user namespace, the limit also counts the threads that the user already runs."""
        if not self.spec.max_processes:
            return None
        with open("/proc/loadavg") as load:
            return self.spec.max_processes + int(load.read().split()[3].partition("/")[2])

    def exposed(self, masks: Masks) -> list[str]:
        return [] if self.has_listener else sorted(self._in_writable_trees(masks))

    def fingerprint(self, masks: Masks) -> object:
        """Reads are stopped only while there is something to hide, which a filter cannot learn later."""
        left_to_listener = self._in_writable_trees(masks)
        return masks.hidden - left_to_listener, bool(left_to_listener)

    def _in_writable_trees(self, masks: Masks) -> set[str]:
        trees = [tree for tree in self.normal.writable if tree not in self.normal.private]
        return {
            path for path in masks.hidden if within_any(path, trees) and not within_any(path, self.normal.own)
        }


def _without_writing(grants: list[Grant], layout: Layout) -> list[Grant]:
    free = [tree for tree, is_covered in layout.covered(mounts=False).items() if not is_covered]
    return [
        (at, "write through the listener" if access == "write" and at not in free else access)
        for at, access in grants
    ]


def _around(tree: str, access: str, holes: dict[str, Mask]) -> Iterator[Grant]:
    """Grant a tree but for its holes. Landlock has no holes, so their siblings are granted one by one."""
    if any(is_within(tree, hole) and not within_any(tree, spared) for hole, (_, spared) in holes.items()):
        return
    inside = [hole for hole in holes if is_within(hole, tree)]
    if inside:
        yield (tree, "list")
    yield from _pieces(tree, access, inside)


def _pieces(path: str, access: str, holes: list[str]) -> Iterator[Grant]:
    if not holes:
        yield (path, access)
    elif path not in holes and os.access(path, os.R_OK):
        with os.scandir(path) as entries:
            children = [entry.path for entry in entries if not entry.is_symlink()]
        for child in children:
            if child not in ("/proc", "/dev", "/sys"):
                yield from _pieces(child, access, [hole for hole in holes if is_within(hole, child)])
