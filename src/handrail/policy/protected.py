"""The paths that Handrail guards without any rule, known by their names."""

from handrail.core.paths import is_within, within_any
from handrail.core.places import Places

SYSTEM_ACCOUNTS = tuple(
    f"{etc}/{name}{backup}"
    for etc in ("/etc", "/private/etc")
    for name in ("passwd", "shadow", "gshadow", "master.passwd")
    for backup in ("", "-")
)
"""No call may name these."""

AGENT_SETTINGS = (
    ".handrail", ".mcp.json", ".claude", ".codex", ".gemini", ".opencode", "opencode.json", "opencode.jsonc",
    ".cursor/mcp.json", ".cursor/hooks.json", ".cursor/cli.json", ".cursor/sandbox.json",
    ".vscode/settings.json", ".vscode/tasks.json", ".vscode/mcp.json", ".zed", ".envrc",
)  # fmt: skip
"""From the top of the workspace, these tell an agent, an editor or a shell what to run."""

GIT_CONFIGS = ("config", "config.worktree")
GIT_CONTROLS = frozenset({*GIT_CONFIGS, "commondir", "hooks"})
"""The entries of a git folder through which git can be made to run code."""


def is_protected(places: Places, path: str) -> bool:
    """Whether a change to the path is judged by content, because something outside the sandbox runs it."""
    if within_any(path, places.protected):
        return True
    for folder in places.git_folders:
        if is_within(path, folder) and _makes_git_run_code(path[len(folder) + 1 :].lower().split("/")):
            return True
    names = names_of(places, path)
    is_setting = names[0] in AGENT_SETTINGS or "/".join(names[:2]) in AGENT_SETTINGS
    if is_setting and is_within(path, places.workspace):
        return True
    return ".git" in names and _makes_git_run_code(names[names.index(".git") + 1 :])


def is_own(places: Places, path: str) -> bool:
    """Whether the path is in Handrail's config or state, but not in what a session is lent there."""
    if not within_any(path, places.own):
        return False
    lent = (places.private_home, places.private_tmp, places.outputs)
    return not any(folder and is_within(path, folder) for folder in lent)


def names_of(places: Places, path: str) -> list[str]:
    """The names along a path, from the workspace on. In lower case, which some disks do not tell apart."""
    start = len(places.workspace.rstrip("/")) if is_within(path, places.workspace) else 0
    return path[start + 1 :].lower().split("/")


def _makes_git_run_code(names: list[str]) -> bool:
    """`names` lead from a git folder to the entry."""
    if not names:
        return False
    if names[0] not in ("modules", "worktrees"):
        return names[0] in GIT_CONTROLS
    # A submodule's name may have slashes, so its own folder can end at any depth.
    inner = names[2:]
    for name, following in zip(inner, [*inner[1:], ""], strict=False):
        if name == "refs" and following in ("heads", "tags", "remotes"):
            return False
        if name == "hooks" or (name in GIT_CONTROLS and not following):
            return True
    return False
