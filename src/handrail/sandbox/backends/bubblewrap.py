"""Namespaces made by `bwrap`, for hosts that let it make them and no other program.

An outer bwrap gives the init the PIDs and the loopback that all profiles share. An inner one gives each
spawner its view of the files.
"""

import os
from collections.abc import Sequence

from handrail.core.errors import SandboxError
from handrail.core.paths import is_within, within_any
from handrail.core.ports.sandbox import Backend, Masks, SandboxSpec
from handrail.files.trusted import find_trusted
from handrail.sandbox import gaps
from handrail.sandbox.backends.base import InitRequest, with_interpreter
from handrail.sandbox.backends.namespaced import Namespaced
from handrail.sandbox.launch import supervisor_argv
from handrail.sandbox.layout import DEVICES, Layout, Mask, is_masked, mask_point
from handrail.sandbox.mount_plan import Mount, plan_mounts
from handrail.sandbox.supervisor.procfs import machine_wide_paths

_BINDS = {"read": "--ro-bind", "write": "--bind", "device": "--dev-bind"}
_MADE_BY_BWRAP = (*DEVICES, "/dev/pts")
# bwrap makes terminals only as part of a /dev, so the outer one puts a spare /dev over the host's terminals.
_SPARE_DEV = "/dev/pts"


def find_bwrap(spec: SandboxSpec) -> str:
    """It runs unconfined, so never one that a command could have put there."""
    changeable = (spec.workspace, *spec.writable, spec.private_home, spec.private_tmp)
    if program := find_trusted("bwrap", f"/usr/bin{os.pathsep}{spec.search_path}", changeable):
        return os.path.realpath(program)
    raise SandboxError("bwrap is not installed, or only in a folder that commands can write")


class Bubblewrap(Namespaced):
    def __init__(self, spec: SandboxSpec, most_abi: int | None = None) -> None:
        super().__init__(with_interpreter(spec), most_abi)
        self._bwrap = find_bwrap(spec)
        self._denied = f"{spec.scratch}/denied"
        if not os.path.exists(self._denied):
            os.close(os.open(self._denied, os.O_CREAT, 0))
        os.makedirs(f"{spec.scratch}/shm", exist_ok=True)

    def describe(self) -> Backend:
        with open(self._bwrap, "rb") as program:
            overlays = b"--overlay-src" in program.read()
        unenforced = gaps.of_bubblewrap(self.spec, self.abi)
        return Backend("bubblewrap", True, True, self.normal.has_private_tmp, True, overlays, unenforced)

    def init_argv(self) -> list[str]:
        namespaces = [f"--unshare-{name}" for name in ("user", "pid", "net", "ipc", "uts")]
        files = ["--dev-bind", "/", "/", "--proc", "/proc", "--dev", _SPARE_DEV]
        return [self._bwrap, *namespaces, *files, "--as-pid-1", "--new-session", *supervisor_argv("init")]

    def fingerprint(self, masks: Masks) -> object:
        # A new spawner cannot signal the old one's jobs, so none is started for a mask that is out of view.
        in_view = self.normal.masks(masks)
        kinds = (masks.hidden, masks.read_only, masks.pinned)
        hidden, read_only, pinned = (
            frozenset(map(mask_point, paths)).intersection(in_view) for paths in kinds
        )
        return super().fingerprint(Masks(hidden, read_only, pinned, stand_ins=masks.stand_ins))

    def start_request(self, key: int, layout: Layout, masks: Masks, ports: Sequence[int]) -> InitRequest:
        argv = [self._bwrap, "--unshare-user", *(["--unshare-net"] if layout.profile.offline else [])]
        mounts = {mount[0]: mount for mount in plan_mounts(layout)}
        mounts |= {path: (path, "read", path) for path in machine_wide_paths()}
        holes = {path: mask for path, mask in layout.masks(masks).items() if _is_plainly_there(path)}
        spared = {inner for _, inners in holes.values() for inner in inners}
        # Each bind comes from the host and buries what was mounted there, so outer ones go first.
        for path in sorted({*mounts, *holes, *spared}):
            if path in mounts and not is_masked(path, holes, "hidden", "read_only"):
                argv += _mount_options(mounts[path], layout)
            elif path in spared:
                argv += _show_again(path, layout)
            if path in holes:
                argv += self._mask_options(path, holes, layout, masks.stand_ins.get(path))
        covers = [path for path, (kind, _) in holes.items() if kind == "hidden" and os.path.isdir(path)]
        for path in (*covers, *(target for target, kind, _ in mounts.values() if kind == "empty")):
            argv += ["--remount-ro", path]
        return ("exec", key, [*argv, "--cap-drop", "ALL", "--chdir", "/", *supervisor_argv("spawner")])

    def _mask_options(
        self, path: str, holes: dict[str, Mask], layout: Layout, stand_in: str | None
    ) -> list[str]:
        kind, spared = holes[path]
        if kind == "hidden" and os.path.isdir(path):
            return ["--perms", "0111" if spared else "0000", "--tmpfs", path]
        if kind == "hidden":
            return ["--ro-bind", stand_in or self._denied, path]
        if kind == "read_only":
            return ["--ro-bind", path, path]
        if _is_overlaid(path, layout) or is_masked(path, holes, "read_only"):
            return []
        return ["--bind", path, path]


def _is_plainly_there(path: str) -> bool:
    return os.path.realpath(path) == path and os.path.exists(path)


def _is_overlaid(path: str, layout: Layout) -> bool:
    """A writable bind there would go past the overlay, to the real workspace."""
    is_own = within_any(path, layout.private)
    return layout.profile.overlay is not None and is_within(path, layout.spec.workspace) and not is_own


def _show_again(path: str, layout: Layout) -> list[str]:
    writable = within_any(path, layout.writable) and not _is_overlaid(path, layout)
    return ["--bind" if writable else "--ro-bind", path, path]


def _mount_options(mount: Mount, layout: Layout) -> list[str]:
    target, kind, source = mount
    if target == "/dev":
        return ["--dev", target, "--dev-bind", f"{_SPARE_DEV}/pts", "/dev/pts"]
    if target in _MADE_BY_BWRAP or (kind == "link" and os.path.dirname(target) == "/dev"):
        return []
    if kind in _BINDS:
        return [_BINDS[kind], source, target]
    if kind == "link":
        return ["--symlink", source, target]
    if kind == "overlay":
        return ["--overlay-src", target, "--overlay", f"{source}/upper", f"{source}/work", target]
    if kind == "throwaway":
        return ["--overlay-src", target, "--tmp-overlay", target]
    if kind == "pin" and source == target:
        return _show_again(target, layout)
    # What a command has made in its /tmp may be a link, and so is never the source of a bind.
    return ["--tmpfs", target] if kind == "pin" else []
