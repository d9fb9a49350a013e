"""Between paths on the host and the keys that history stores."""

from handrail.core.paths import Target, is_within, join
from handrail.history import git
from handrail.history.churn import rebuildable_top
from handrail.history.nodes import Parts, is_folder

PRIVATE = "//"


class PathKeys:
    """A key is relative inside the workspace and absolute outside it.

    The private /tmp ends with its session, so a key there starts with `//` and the session's id.
    """

    def __init__(self, workspace: str, session: str) -> None:
        self.workspace = workspace
        self._inside = join(workspace, "")
        self._private = f"{PRIVATE}{session}/tmp"
        self._tmp = ""

    def learn(self, target: Target) -> None:
        if target.real != target.path:
            self._tmp = target.real.removesuffix(target.path.removeprefix("/tmp"))

    def key(self, real: str) -> str:
        if self._tmp and is_within(real, self._tmp):
            return self._private + real[len(self._tmp) :]
        return real.removeprefix(self._inside)

    def is_reachable(self, key: str) -> bool:
        return not key.startswith(PRIVATE) or is_within(key, self._private)

    def reachable(self, parts: Parts) -> Parts:
        kept = [
            part._replace(deltas={key: delta for key, delta in part.deltas.items() if self.is_reachable(key)})
            for part in parts
            if self.is_reachable(part.source) and self.is_reachable(part.target)
        ]
        return kept if kept[1:] or (kept and kept[0].deltas) else []

    def real(self, key: str) -> str:
        if key.startswith(PRIVATE):
            return self._tmp + key[len(self._private) :]
        return key if key.startswith("/") else self._inside + key

    def target(self, key: str) -> Target:
        path = join(self.workspace, key) if not key.startswith("/") else shown(key)
        return Target(path, self.real(key), path, shown(key))


def shown(key: str) -> str:
    return key[key.index("/", len(PRIVATE)) :] if key.startswith(PRIVATE) else key


def changed_names(parts: Parts) -> tuple[str, ...]:
    """For a reader: files, and folders only where nothing under them is listed.

    A repository is one name, and so is a folder that a tool rebuilds. What moved whole has both of its names.
    """
    moved = [key for part in parts[1:] for key in (part.source, part.target)]
    deltas = [pair for part in parts for pair in part.deltas.items()]
    parents = {key.rpartition("/")[0] for key in (*moved, *(key for key, _ in deltas))}
    names = {f"{repository}/" if (repository := git.repository_of(key)) else key for key in moved}
    for key, (before, after) in deltas:
        if repository := git.repository_of(key):
            names.add(repository + "/" * (key != repository or is_folder(after or before)))
        elif top := rebuildable_top(key, before) or rebuildable_top(key, after):
            names.add(f"{top}/")
        elif not all(node is None or node.is_folder for node in (before, after)):
            names.add(key)
        elif key not in parents:
            names.add(f"{key}/")
    return tuple(sorted(map(shown, names)))
