"""What a call would do. Tools declare effects, and only the pipeline judges them."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from handrail.core.kept import Exports
from handrail.core.paths import Target

Action = Literal["create", "modify", "delete"]


class Read(NamedTuple):
    target: Target
    recursive: bool = False
    """A search under a folder. The tool leaves out what `WorkspaceView.may_read` refuses."""

    def __str__(self) -> str:
        return f"read {self.target.shown}"


class Write(NamedTuple):
    target: Target
    action: Action = "modify"

    def __str__(self) -> str:
        return f"{self.action} {self.target.shown}"


class Execute(NamedTuple):
    command: str
    """A bash script."""
    cwd: str
    """Absolute, as the agent sees it."""
    argv: tuple[str, ...] = ()
    """Set when a program is started without a shell; `command` is then its quoted form."""
    preview: bool = False
    """It runs on an overlay with no network, and changes nothing."""
    variables: Exports = ()
    """What the shell has kept from earlier commands, or a program has given this one."""
    unapproved: frozenset[str] = frozenset()
    """Those of them that no yes has covered: a program's, and those set in the read-only sandbox."""
    by_program: bool = False
    """Its variables were given for it alone, and no shell keeps them."""
    has_input: bool = False

    def __str__(self) -> str:
        return f"run {self.command}"


class Connect(NamedTuple):
    host: str
    """A lower-case ASCII name, or an address without brackets."""
    port: int

    def __str__(self) -> str:
        return f"connect to {self.address}"

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class ConnectInside(Connect):
    """To a server that a command started, on the sandbox's loopback. It never reaches one of the host."""

    __slots__ = ()

    def __str__(self) -> str:
        return f"connect to the sandbox's own server at {self.address}"


@dataclass(frozen=True)
class Sign:
    """Git, in a running command, wants commits or tags signed outside the sandbox."""

    key: str
    """As the user's git config names it, or the fingerprint of one that is spelled out there."""

    def __str__(self) -> str:
        return f"sign commits and tags with your key {self.key}"


@dataclass(frozen=True)
class GitOverSsh:
    """Git, in a running command, wants to log in to a remote as the user."""

    action: Literal["fetch", "push"]
    remote: str
    """USER@HOST:PATH, or USER@[HOST:PORT]:PATH."""

    def __str__(self) -> str:
        return f"{'push to' if self.action == 'push' else 'fetch from'} {self.remote} with your SSH keys"


class External(NamedTuple):
    """A call to a tool of an MCP server."""

    server: str
    tool: str

    def __str__(self) -> str:
        return f"call {self.tool} on the MCP server {self.server}"


class RespelledExternal(External):
    """As another agent announces it, which may write `my.db` or `my-db` as `my_db`."""


class Spawn(NamedTuple):
    profile: str
    read_only: bool

    def __str__(self) -> str:
        return f"start a {'read-only ' if self.read_only else ''}sub-agent ({self.profile})"


class Escalate(NamedTuple):
    """Wider rights for one command. Paths are absolute and resolved; hosts are HOST[:PORT]."""

    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    all_hosts: bool = False
    write_all: bool = False
    unsandboxed: bool = False
    no_undo: bool = False
    """It may destroy what undo cannot save."""
    publish: tuple[int, ...] = ()
    """Ports of the sandbox to offer on the host's loopback."""

    def __str__(self) -> str:
        if self.unsandboxed:
            return "run outside the sandbox, with all your files, your network and no protected paths"
        wanted = [f"read {path}" for path in self.read] + [f"write {path}" for path in self.write]
        wanted += [f"reach {host}" for host in self.hosts]
        wanted += ["reach any public host"] * self.all_hosts + ["write anywhere"] * self.write_all
        wanted += ["destroy files that undo cannot save"] * self.no_undo
        wanted += [f"offer port {port} on this machine's 127.0.0.1" for port in self.publish]
        return f"let this one command {', '.join(wanted)}"


class Undeclared(NamedTuple):
    """Stands for a tool that declares nothing, and so may do anything."""

    tool: str

    def __str__(self) -> str:
        return f"run {self.tool}, which does not declare what it does"


@dataclass(frozen=True)
class Restore:
    """Says that the writes beside it put back what the history holds."""

    forced: bool = False
    """They overwrite later changes."""

    def __str__(self) -> str:
        return "force an undo or a redo" if self.forced else "put back an earlier state"


@dataclass(frozen=True)
class JobInput:
    """Input to a running job that can change files, whatever the input itself seems to do."""

    job: str

    def __str__(self) -> str:
        return f"type into job {self.job}"


KeyUse = Sign | GitOverSsh
Effect = (
    Read | Write | Execute | Connect | External | Spawn | Escalate | Undeclared | Restore | JobInput | KeyUse
)
