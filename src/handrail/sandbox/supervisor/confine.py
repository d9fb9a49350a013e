"""What a spawner gives up on Linux before it runs a command. None of it can be undone."""

from __future__ import annotations

import _socket
import os
import resource

from . import kernel, landlock, pids, seccomp, wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def confine(rules: dict[str, Any], fds: list[int], password: int, has_reserved_pid: bool) -> list[int]:
    """Apply the fields of the host's `Rules`. Returns the listener's descriptor, if it has got one."""
    _cap(resource.RLIMIT_NPROC, rules["max_processes"])
    _cap(resource.RLIMIT_DATA, rules["max_memory"])
    kernel.prctl(kernel.SET_NO_NEW_PRIVS, 1)
    listeners = _call_in_listener(rules["stops"]) if rules["stops"] else []
    keeps_masks = bool(listeners) and rules["listened_grants"] is not None
    if rules["abi"]:
        grants = landlock.with_descriptors(rules["listened_grants" if keeps_masks else "grants"], fds)
        ports = [] if listeners and "connections" in rules["stops"] else rules["ports"]
        # Only Landlock can keep signals from other spawners whose numbers are not known in advance.
        scope_signals = not (rules["signals_all_commands"] and has_reserved_pid)
        landlock.restrict(rules["abi"], grants, ports, scope_signals)
    kernel.drop_capabilities()
    # Closes ptrace, and /proc/PID/fd and mem, to commands. They become dumpable again when they exec.
    kernel.prctl(kernel.SET_DUMPABLE, 0)
    known = [pid for pid in {os.getpid(), os.getppid(), os.getpgrp()} if pid > 0]
    shield = seccomp.aimed_below(pids.RESERVED) if has_reserved_pid else seccomp.aimed_at(known)
    extras = [refusal for name in rules["refuse"] for refusal in seccomp.EXTRAS[name]]
    extras += seccomp.past_the_listener(keeps_masks) if listeners else []
    seccomp.install(seccomp.escapes() + shield + seccomp.interference(password) + extras)
    return listeners


def _call_in_listener(stops: list[str]) -> list[int]:
    try:
        listener = seccomp.listen(stops)
    except OSError:
        return []  # Only one may listen, and the container around this one does.
    parent = _socket.socket(fileno=wire.LIFELINE_FD)
    wire.send(parent, os.getpid(), [listener])
    parent.detach()
    return [listener]


def _cap(limit: int, most: int | None) -> None:
    if most is not None:
        present = [value for value in resource.getrlimit(limit) if value != resource.RLIM_INFINITY]
        resource.setrlimit(limit, (min([most, *present]),) * 2)
