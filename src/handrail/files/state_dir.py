"""A state folder of a program's choice: whether it is fit for that, and what is closed along with it."""

import os

from handrail.core.errors import ConfigError
from handrail.core.paths import ancestors, is_within, lineage, outermost, parent_of
from handrail.files.disk import children
from handrail.files.state import config_folder, state_folder

MARKER = "handrail-state"
"""An empty file, by which a state folder is known."""


def claim_state_dir(given: str | os.PathLike[str] | None, workspace: str) -> str | None:
    """Its real path, made and marked if it is new. None stands for the usual folder."""
    if given is None:
        return None
    named = _absolute(given)
    if (path := os.path.realpath(named)) == state_folder():
        return None
    if is_within(workspace, path):
        raise _unfit(path, "holds the workspace", "Name a folder beside it.")
    if _has_link_in(workspace, named):
        # A command could point the link at grants and trust of its own making.
        raise _unfit(named, "is reached through a link in the workspace", f"Name {path} itself.")
    try:
        _mark(path)
        # What does not exist cannot be masked, and a command could make it.
        if is_within(state_folder(), workspace):
            os.makedirs(state_folder(), 0o700, exist_ok=True)
    except OSError as error:
        raise _unfit(path, f"cannot be used: {error.strerror}", "Name a folder that you can write.") from None
    return path


def existing_state_dir(given: str) -> str:
    """For a person who looks at state. A slip in the path must not pass for an empty history."""
    path = os.path.realpath(_absolute(given))
    if not (_is_marked(path) or path == state_folder()):
        raise _unfit(path, "holds no state of Handrail's", "Name the `state_dir` that the program gave.")
    return path


def closed_state(state_dir: str | None, workspace: str) -> tuple[str, ...]:
    """The state folders that a session keeps out of reach: the usual one, its own, and other tenants'."""
    if state_dir is None:
        return (state_folder(),)
    above = [path for path in ancestors(state_dir) if _is_marked(path) and not is_within(workspace, path)]
    beside = [] if above else filter(_is_marked, children(parent_of(state_dir)))
    others = (path for path in map(os.path.realpath, beside) if not is_within(workspace, path))
    return outermost({state_folder(), state_dir, *above, *others})


def _absolute(given: str | os.PathLike[str]) -> str:
    named = os.fspath(given) if isinstance(given, str | os.PathLike) else None
    if not isinstance(named, str) or not named or "\0" in named:
        raise _unfit(repr(given), "is not a path", "Name a folder, or leave it out for the usual one.")
    return os.path.join(os.getcwd(), named) if (named := os.path.expanduser(named))[0] != "/" else named


def _has_link_in(workspace: str, named: str, hops: int = 40) -> bool:
    """Also where one link leads through another."""
    for link in filter(os.path.islink, lineage(named.rstrip("/") or "/")):
        folder = os.path.realpath(parent_of(link))
        target = os.path.join(folder, os.readlink(link))
        if is_within(folder, workspace) or (hops and _has_link_in(workspace, target, hops - 1)):
            return True
    return False


def _mark(path: str) -> None:
    if is_within(config_folder(), path):
        raise _unfit(path, "holds Handrail's config", "Name a new or empty folder.")
    os.makedirs(path, 0o700, exist_ok=True)
    if os.stat(path).st_uid != os.geteuid():
        raise _unfit(path, "belongs to another user", "Name a folder of your own.")
    # The marker comes before all else, so this also holds while another toolbox opens the folder.
    if os.listdir(path) and not _is_marked(path):
        raise _unfit(path, "holds other files", "Name a new or empty folder.")
    os.chmod(path, 0o700)
    os.close(os.open(f"{path}/{MARKER}", os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600))


def _is_marked(path: str) -> bool:
    return os.path.isfile(f"{path}/{MARKER}")


def _unfit(path: str, why: str, remedy: str) -> ConfigError:
    return ConfigError(f"The state folder {path} {why}. {remedy}")
