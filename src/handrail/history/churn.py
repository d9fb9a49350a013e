"""Changes that happen in passing, and that no one means when they ask for an undo."""

from collections.abc import Callable

from handrail.files.disk import look
from handrail.history import git
from handrail.history.nodes import Delta, Node, Part, Parts
from handrail.history.store import Store


def rebuildable_top(key: str, node: Node | None) -> str | None:
    """The folder around it, or itself, that a tool rebuilds."""
    return key.rsplit("/", node.rebuildable - 1)[0] if node and node.rebuildable else None


def is_cache(key: str, node: Node | None) -> bool:
    """Python and its tools write these whenever they run."""
    name = (rebuildable_top(key, node) or "").rpartition("/")[2]
    is_hidden_cache = name.startswith(".") and name.endswith("cache")
    return is_hidden_cache or (bool(name) and "/__pycache__/" in f"/{key}/")


def is_shared_memory(path: str) -> bool:
    """SQLite's, which every reader of a database writes to, and which it builds again from the log."""
    return path.endswith("-shm") and look(f"{path.removesuffix('-shm')}-wal") is not None


def without_churn(parts: Parts, store: Store, real: Callable[[str], str]) -> Parts:
    """A step that only fills caches, or only adds objects that git has no name for, is no step."""
    if not parts:
        return parts
    deltas = {
        key: delta
        for key, delta in parts[0].deltas.items()
        if not git.only_refreshed(key, *delta, store.read)
    }
    is_all_churn = len(parts) == 1 and all(_is_churn(key, real(key), delta) for key, delta in deltas.items())
    return [] if is_all_churn else [Part(deltas), *parts[1:]]


def _is_churn(key: str, path: str, delta: Delta) -> bool:
    if delta.before and delta.after and is_shared_memory(path):
        return True
    return is_cache(key, delta.after) or (not delta.before and git.object_store_of(key) is not None)
