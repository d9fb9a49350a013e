"""What the backends have in common."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

from handrail.core.ports.sandbox import Backend, Masks, SandboxSpec
from handrail.sandbox.launch import PACKAGE, PYTHON, supervisor_argv
from handrail.sandbox.layout import Layout, Profile
from handrail.sandbox.link import SupervisorLink

Grant = tuple[str | int, str]
"""A path or the index of a descriptor, and a kind of access that `supervisor.landlock` knows."""
InitRequest = tuple[object, ...]


@dataclass(frozen=True)
class Rules:
    """What a spawner does to itself on Linux."""

    abi: int
    """Of Landlock. Zero leaves it out."""
    grants: list[Grant]
    ports: list[int] | None = None
    """Where TCP may connect. None in a network namespace."""
    refuse: tuple[str, ...] = ()
    """Names in `supervisor.seccomp.EXTRAS`."""
    max_processes: int | None = None
    max_memory: int | None = None
    stops: tuple[str, ...] = ()
    """Names in `supervisor.seccomp.STOPS`, for a listener if the kernel agrees to one. Where that judges
    connections, `ports` do not apply."""
    listened_grants: list[Grant] | None = None
    """Set if the listener keeps the masks. It then has the `grants`, and commands have only these."""
    signals_all_commands: bool = False
    """Let it signal other profiles' commands too, if that leaves every spawner out of reach."""


class Driver:
    """One way to start and confine the supervisor."""

    mounts = False
    """Commands see a file system made of mounts."""
    remounts = False
    """The init changes masks under running commands. Otherwise new masks need a new spawner."""
    has_listener = False
    """Known once a spawner has started."""

    def __init__(self, spec: SandboxSpec, most_abi: int | None = None) -> None:
        self.spec = spec
        self.normal = Layout(spec, Profile())
        self.canary = f"{spec.scratch}/canary"
        """A file that each new spawner must fail to open."""
        os.close(os.open(self.canary, os.O_CREAT | os.O_WRONLY, 0o600))
        self.abi = 0
        self._most_abi = most_abi

    def found_landlock(self, abi: int) -> None:
        self.abi = abi if self._most_abi is None else min(abi, self._most_abi)

    def describe(self) -> Backend:
        raise NotImplementedError

    def init_argv(self) -> list[str]:
        return supervisor_argv("init")

    def prepare(self, init: SupervisorLink) -> None:
        """Called once, when the init is up."""

    def start_request(self, key: int, layout: Layout, masks: Masks, ports: Sequence[int]) -> InitRequest:
        """What to ask of the init for a new spawner. `ports` are those that the host listens on."""
        return ("fork", key)

    def rules(self, layout: Layout, masks: Masks, ports: Sequence[int]) -> Rules | None:
        return None

    def complete(self, masks: Masks) -> Masks:
        """The masks, with any that this backend needs for itself."""
        return masks

    def is_due(self) -> bool:
        """Whether `complete` should look again. Asked before every command."""
        return False

    def fingerprint(self, masks: Masks) -> object:
        """Changes when the masks must be made anew."""
        return None

    def exposed(self, masks: Masks) -> list[str]:
        """The hidden paths that commands can read all the same."""
        return sorted(masks.hidden)


def may_read_commands(strictest_scope: int) -> bool:
    """Whether Yama lets a listener read their memory."""
    try:
        with open("/proc/sys/kernel/yama/ptrace_scope") as scope:
            return int(scope.read()) <= strictest_scope
    except FileNotFoundError:
        return True


def with_interpreter(spec: SandboxSpec) -> SandboxSpec:
    """For a spawner that starts when it is already confined, and so must be able to read its own code."""
    needed = (PYTHON, os.path.dirname(os.path.dirname(os.__file__)), f"{PACKAGE}/supervisor")
    return replace(spec, readable=(*spec.readable, *needed))
