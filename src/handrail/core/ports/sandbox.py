"""The kernel sandbox, and the processes in it. All of it blocks, and none of it needs an event loop."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from socket import socket
from typing import Any, NamedTuple, Protocol

from handrail.core.decision import Confinement
from handrail.core.environment import ProcessLimits


@dataclass(frozen=True)
class Masks:
    """Holes in the readable and writable trees. Each path exists, and is absolute and resolved."""

    hidden: frozenset[str] = frozenset()
    """Reading these gives a permission error."""
    read_only: frozenset[str] = frozenset()
    pinned: frozenset[str] = frozenset()
    """Folders that stay writable but cannot be renamed, because a rule is tied to a place in them."""
    protected: frozenset[str] = frozenset()
    """Where a listener turns changes into drafts. Unlike the others, these need not exist."""
    stand_ins: Mapping[str, str] = field(default_factory=dict)
    """For some hidden files, the file under `outputs` that commands read in their place."""


class DraftCall(NamedTuple):
    """A system call on a protected path, which waits for its answer."""

    kind: str
    path: str
    arguments: tuple[Any, ...]
    """They end with a descriptor if a file is moved in."""
    by_git: bool
    """By the name that the program gives itself."""


Drafter = Callable[[DraftCall], tuple[bool, int | None]]
"""Gives whether to put an empty entry at the path, and any descriptor to hand over. `OSError` refuses."""


@dataclass(frozen=True)
class SandboxSpec:
    """What a policy compiles to. Paths keep their place inside; whatever is not listed is hidden."""

    workspace: str
    readable: tuple[str, ...]
    writable: tuple[str, ...]
    """Includes the workspace."""
    private_tmp: str
    private_home: str
    outputs: str
    """These three lie in Handrail's state, and are reachable even where that is masked."""
    scratch: str
    """A folder for the backend's own files. Commands never reach it. When a sandbox that confines has
    ended, even with a killed owner, it leaves the file `ended` there."""
    sockets: tuple[str, ...] = ()
    """Unix sockets of the host that may be connected to."""
    host_ports: tuple[int, ...] = ()
    """Loopback ports of the host that rules open. Matters where there is no network namespace."""
    masks: Masks = Masks()
    max_processes: int | None = None
    max_memory: int | None = None
    own: tuple[str, ...] = ()
    """Handrail's config and state. Hidden like `scratch`, whatever the masks and escalations say."""
    search_path: str = ""
    """The user's PATH."""
    limits: ProcessLimits | None = None
    """For commands to inherit, in place of this process's."""
    logs: str | None = None
    """The folder where the listener saves what commands are about to change. None saves nothing."""
    exact: tuple[str, ...] = ()
    """Those of `readable` that had no link on their way. One that has gained a link is left out."""
    workspace_links: tuple[str, ...] = ()
    """Other paths of the workspace. Their links are shown for as long as they lead there."""


@dataclass(frozen=True)
class Backend:
    """What a started backend can do on this machine."""

    name: str
    confines: bool
    hides_files: bool
    """It can make holes: `Masks` are enforced."""
    private_tmp: bool
    """Commands find the private /tmp at /tmp. Otherwise only TMPDIR leads there."""
    private_network: bool
    overlays: bool
    unenforced: tuple[str, ...] = ()
    """A sentence for each guarantee that it does not give here, with how to mend that."""
    tmpdir: str = ""
    """What TMPDIR should be: the shortest path by which commands reach the private /tmp."""
    listens: bool = False
    """It sees each change before it is made, and can save what that would destroy."""

    @property
    def stands_in(self) -> bool:
        """It can show another file in a hidden one's place. Seatbelt only refuses."""
        return self.hides_files and self.name != "seatbelt"


class Launch(NamedTuple):
    argv: tuple[str, ...]
    """The program is looked up on the PATH of `env`, inside the sandbox."""
    cwd: str
    stdio: tuple[int, int, int]
    """Descriptors. The caller keeps and closes its own copies."""
    env: Mapping[str, str]
    confinement: Confinement = Confinement()
    terminal: bool = False
    """Make stdin, a pseudo-terminal, the controlling terminal."""
    overlay: str | None = None
    """An empty host folder. The command sees the workspace through an overlay whose changes land in
    `upper` under it, and has no network."""
    log: str | None = None
    """The name of its log in the spec's `logs`, which must exist."""
    heeds_masks: bool = False
    """It is a search of Handrail's own, which leaves hidden files out by itself."""
    drafter: Drafter | None = None
    """Without one, its changes to protected paths are refused."""


@dataclass(frozen=True)
class Exit:
    code: int
    """As a shell reports it: 128 plus the number of a signal."""
    signal: int | None = None
    left_running: bool = False
    """Processes that it started are still alive."""


class Process(Protocol):
    mark: int
    """What it and all that it starts are known by."""

    def fileno(self) -> int:
        """Becomes readable when `wait` would not block."""

    def wait(self) -> Exit:
        """Wait for the first process. Raises `SandboxError` if the sandbox died under it."""

    def signal(self, number: int) -> None:
        """Signal its process group."""

    def kill(self) -> None:
        """End it and all that it started, also what left its group or session."""

    def alive(self) -> bool:
        """Whether it, or anything that it started, still runs."""

    def cut(self, log: str) -> None:
        """Have what it changes from now on saved in another log."""

    def close(self) -> None:
        """Release the handle. What still runs is ended with the sandbox."""


class Sandbox(Protocol):
    """Safe to use from several threads."""

    backend: Backend

    def alive(self) -> bool: ...

    def remask(self, masks: Masks) -> None:
        """Make these the masks in force, mounting again any whose file the host has replaced."""

    def has_seen_all(self, since: float, only_creating: bool) -> bool:
        """Whether no command can have changed a protected path behind a listener's back, by `monotonic`."""

    def has_written(self, path: str) -> bool:
        """Whether a listener saw a command write the file that is there, in a step that is still open."""

    def exposed(self) -> list[str]:
        """The hidden paths that commands can read all the same, on a backend that cannot make every hole."""

    def open_terminal(self) -> tuple[int, int]:
        """The master and slave of a new pseudo-terminal that commands also find by name, in /dev/pts."""

    def spawn(self, launch: Launch) -> Process:
        """Start a process. A missing program gives exit code 127 and a line on stderr."""

    def listen(self, port: int = 0) -> socket:
        """A socket that listens on the sandbox's loopback, and that commands may connect to."""

    def listen_in_place_of(self, port: int) -> socket | None:
        """One that gets commands' connections to this loopback port. None if they cannot be turned aside."""

    def host_servers(self, port: int) -> Mapping[str, tuple[str, ...]]:
        """The sockets that listen on the host's port, each with the loopback addresses that lead to it.

        Empty unless each is surely no command's.
        """

    def connect(self, port: int) -> socket:
        """A connection to a server on the sandbox's loopback."""

    def serves(self, port: int) -> bool:
        """Whether processes inside, and no others, listen on this port of its loopback."""

    def caller(self, accepted: socket) -> int | None:
        """The mark of the process that made this connection to a socket from `listen`, if it is inside."""

    def close(self) -> None:
        """End every process inside, and wait until they are gone."""
