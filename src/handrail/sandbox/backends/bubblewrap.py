"""Namespaces made by `bwrap`, for hosts that let it make them and no other program.

An outer bwrap gives the keeper the PIDs and the loopback that all profiles share. An inner one gives each
spawner its view of the files.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from handrail.core.errors import SandboxError
from handrail.core.paths import is_within
from handrail.core.ports.sandbox import Backend, Masks, SandboxSpec
from handrail.sandbox import gaps
from handrail.sandbox.backends.base import with_interpreter
from handrail.sandbox.backends.namespaced import Namespaced
from handrail.sandbox.launch import supervisor_argv
from handrail.sandbox.layout import DEVICES, Layout, Mask, under_any
from handrail.sandbox.mount_plan import Mount, plan_mounts

_BINDS = {"read": "--ro-bind", "write": "--bind", "device": "--dev-bind"}
_MADE_BY_BWRAP = (*DEVICES, "/dev/pts")


def find_bwrap(spec: SandboxSpec) -> str:
    """It runs unconfined, so never one that a command could have put there."""
    changeable = (spec.workspace, *spec.writable, spec.private_home, spec.private_tmp)
    for folder in ("/usr/bin", *os.environ.get("PATH", "").split(os.pathsep)):
        program = os.path.realpath(f"{folder}/bwrap")
        places = (program, os.path.realpath(folder))
        if (
            os.path.isabs(folder)
            and os.access(program, os.X_OK)
            and not any(under_any(p, changeable) for p in places)
        ):
            return program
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

    def keeper_argv(self) -> list[str]:
        namespaces = [f"--unshare-{name}" for name in ("user", "pid", "net", "ipc", "uts")]
        files = ["--dev-bind", "/", "/", "--proc", "/proc", "--tmpfs", f"{self.spec.scratch}/shm"]
        return [self._bwrap, *namespaces, *files, "--as-pid-1", "--new-session", *supervisor_argv("keeper")]

    def start_request(
        self, key: int, layout: Layout, masks: Masks, ports: Sequence[int]
    ) -> tuple[object, ...]:
        argv = [self._bwrap, "--unshare-user", *(["--unshare-net"] if layout.profile.offline else [])]
        mounts = plan_mounts(layout)
        for mount in mounts:
            argv += _mount_options(mount, layout)
        for path, mask in sorted(layout.masks(masks).items()):
            if os.path.realpath(path) == path and os.path.exists(path):
                argv += self._mask_options(path, mask, layout)
        for target in [target for target, kind, _ in mounts if kind == "empty"]:
            argv += ["--remount-ro", target]
        return ("exec", key, [*argv, "--cap-drop", "ALL", "--chdir", "/", *supervisor_argv("spawner")])

    def _mask_options(self, path: str, mask: Mask, layout: Layout) -> Iterator[str]:
        kind, spared = mask
        is_cover = kind == "hidden" and os.path.isdir(path)
        if is_cover:
            yield from ("--perms", "0111" if spared else "0000", "--tmpfs", path)
        elif kind == "hidden":
            yield from ("--ro-bind", self._denied, path)
        elif kind == "read_only":
            yield from ("--ro-bind", path, path)
        elif not (layout.profile.overlay and is_within(path, layout.spec.workspace)):
            yield from ("--bind", path, path)
            spared = (layout.spec.outputs,) if is_within(layout.spec.outputs, path) else ()
        for inner in spared:
            yield from _show_again(inner, layout)
        if is_cover:
            yield from ("--remount-ro", path)


def _show_again(path: str, layout: Layout) -> list[str]:
    if layout.profile.overlay and is_within(path, layout.spec.workspace) and path not in layout.private:
        return ["--ro-bind", path, path]  # A bind comes from the host, and would go past the overlay.
    writable = under_any(path, layout.writable) and path != layout.spec.outputs
    return ["--bind" if writable else "--ro-bind", path, path]


def _mount_options(mount: Mount, layout: Layout) -> list[str]:
    target, kind, source = mount
    if target == "/dev":
        return ["--dev", target]
    if target in _MADE_BY_BWRAP or (kind == "link" and os.path.dirname(target) == "/dev"):
        return []
    if kind in _BINDS:
        return [_BINDS[kind], source, target]
    if kind == "link":
        return ["--symlink", source, target]
    if kind == "overlay":
        return ["--overlay-src", target, "--overlay", f"{source}/upper", f"{source}/work", target]
    if kind == "pin" and source == target:
        return _show_again(target, layout)
    # What a command has made in its /tmp may be a link, and so is never the source of a bind.
    return ["--tmpfs", target] if kind == "pin" else []
