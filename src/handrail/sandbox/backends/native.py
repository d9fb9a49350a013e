"""Namespaces, Landlock and seccomp, with nothing to install."""

import os
from collections.abc import Sequence

from handrail.core.ports.sandbox import Backend, Masks
from handrail.sandbox import gaps
from handrail.sandbox.backends.base import InitRequest
from handrail.sandbox.backends.namespaced import Namespaced
from handrail.sandbox.launch import supervisor_argv
from handrail.sandbox.layout import Layout
from handrail.sandbox.link import SupervisorLink
from handrail.sandbox.mount_plan import plan_mounts

_MOST_PIDS = 4_000_000


class Native(Namespaced):
    remounts = True

    def describe(self) -> Backend:
        unenforced = gaps.of_native(self.spec, self.abi, caps_root=_needs_and_has_pid_cap())
        return Backend("native", True, True, self.normal.has_private_tmp, True, True, unenforced)

    def init_argv(self) -> list[str]:
        return supervisor_argv("init", "namespaces")

    def prepare(self, init: SupervisorLink) -> None:
        most = self.spec.max_processes if _needs_and_has_pid_cap() else None
        init.ask("mount", self.spec.scratch, most and min(most, _MOST_PIDS))

    def start_request(self, key: int, layout: Layout, masks: Masks, ports: Sequence[int]) -> InitRequest:
        holes = layout.masks(masks), dict(masks.stand_ins)
        return ("view", key, plan_mounts(layout), *holes, layout.profile.offline)


def _needs_and_has_pid_cap() -> bool:
    """RLIMIT_NPROC does not bind root. Before Linux 6.14, `pid_max` is the whole machine's."""
    numbers = os.uname().release.replace("-", ".").split(".")[:2]
    return os.geteuid() == 0 and tuple(int(number) for number in numbers if number.isdigit()) >= (6, 14)
