"""Entering the namespaces of the `native` backend."""

import _socket
import os

from . import kernel, mounts, procfs, wire

_SIGKILL, _SET_INTERFACE_FLAGS, _UP_AND_RUNNING = 9, 0x8914, 0x41


def enter() -> None:
    """Returns in a child that is PID 1 of the new namespaces. This process only waits for it."""
    _enter_user_namespace()
    kernel.call("unshare", kernel.NEW_MOUNTS | kernel.NEW_PIDS | kernel.NEW_IPC | kernel.NEW_UTS)
    isolate_network()
    _open_low_ports()
    if init := os.fork():
        wire.close_from(0)
        os.waitpid(init, 0)
        os._exit(0)
    kernel.prctl(kernel.SET_PDEATHSIG, _SIGKILL)
    os.setsid()
    _mount_proc()


def _mount_proc() -> None:
    """Done once, while the host is still busy, and copied into each view."""
    kernel.call("mount", None, "/", None, mounts.RECURSIVE_PRIVATE, None, about="/")
    mounts.mount_new("proc", "/proc")
    for path in procfs.machine_wide_paths():
        mounts.attach(mounts.clone(path, mounts.READ_ONLY), path)


def isolate_network() -> None:
    """Move to a network that has only a loopback of its own."""
    kernel.call("unshare", kernel.NEW_NETWORK)
    handle = _socket.socket(_socket.AF_INET, _socket.SOCK_DGRAM)
    request = b"lo".ljust(16, b"\0") + kernel.words(_UP_AND_RUNNING, 0, 0)
    kernel.call("ioctl", handle.fileno(), _SET_INTERFACE_FLAGS, request, about="loopback")
    handle.close()


def _open_low_ports() -> None:
    """No command has the capability that port 80 takes, and in this network it guards nothing."""
    try:
        _write("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0")
    except OSError:
        return  # A container may keep these settings read-only.


def _enter_user_namespace() -> None:
    user, group = os.geteuid(), os.getegid()
    if user == 0:
        _unshare_keeping_all_ids()
    else:
        kernel.call("unshare", kernel.NEW_USERS, about="of the user namespace")
    if not _read("/proc/self/uid_map"):
        _write("/proc/self/uid_map", f"{user} {user} 1")
    if not _read("/proc/self/gid_map"):
        _write("/proc/self/setgroups", "deny")
        _write("/proc/self/gid_map", f"{group} {group} 1")


def _unshare_keeping_all_ids() -> None:
    """Root can map every id, so that files keep their owners, but only from outside the new namespace."""
    wait, proceed = os.pipe()
    helper = os.fork()
    if not helper:
        try:
            os.close(proceed)
            os.read(wait, 1)
            for name in ("uid_map", "gid_map"):
                ranges = [line.split() for line in _read(f"/proc/self/{name}").splitlines()]
                _write(f"/proc/{os.getppid()}/{name}", "".join(f"{at} {at} {n}\n" for at, _, n in ranges))
        finally:
            os._exit(0)
    try:
        kernel.call("unshare", kernel.NEW_USERS, about="of the user namespace")
    finally:
        wire.close_all([wait, proceed])
        os.waitpid(helper, 0)


def _read(path: str) -> str:
    with open(path, "rb") as file:
        return file.read().decode()


def _write(path: str, text: str) -> None:
    with open(path, "wb", buffering=0) as file:
        file.write(text.encode())
