"""Where Handrail keeps its config and state."""

import fcntl
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from hashlib import sha256

import platformdirs

from handrail.core.errors import ConfigError


def config_folder() -> str:
    return _own_folder("XDG_CONFIG_HOME", "~/.config", platformdirs.user_config_dir)


def state_folder(state_dir: str | None = None) -> str:
    """Here and elsewhere, a `state_dir` of None stands for the usual folder."""
    return state_dir or _own_folder("XDG_STATE_HOME", "~/.local/state", platformdirs.user_state_dir)


def workspace_state(workspace: str, state_dir: str | None = None) -> str:
    """The folder for what lasts from one session on this workspace to the next."""
    return private_folder(state_folder(state_dir), "workspaces", _key(workspace))


def workspace_state_path(workspace: str, state_dir: str | None = None) -> str:
    """The same, without making it."""
    return os.path.join(state_folder(state_dir), "workspaces", _key(workspace))


def private_folder(top: str, *names: str) -> str:
    """Make a folder under `top` such that only the user can enter either."""
    path = os.path.join(top, *names)
    try:
        os.makedirs(top, 0o700, exist_ok=True)
        os.makedirs(path, 0o700, exist_ok=True)
    except OSError as error:
        raise ConfigError(
            f"Cannot make {path}: {error.strerror}. "
            "Set XDG_STATE_HOME, or `state_dir`, to a folder that you can write."
        ) from error
    return path


@contextmanager
def locked(path: str, flags: int = 0) -> Iterator[None]:
    """Hold the lock of a file or a folder, against threads and processes."""
    descriptor = os.open(path, os.O_RDONLY | flags, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        # A child that is being forked has a copy of the descriptor, so closing would not be enough.
        fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)


def _key(workspace: str) -> str:
    return sha256(os.fsencode(workspace)).hexdigest()[:16]


def _own_folder(variable: str, default: str, of_platform: Callable[[str], str]) -> str:
    base = os.environ.get(variable, "")
    if not os.path.isabs(base):
        if sys.platform != "linux":
            return os.path.realpath(of_platform("handrail"))
        base = os.path.expanduser(default)
    return os.path.realpath(os.path.join(base, "handrail"))
