"""Shows recorded changes as a unified diff."""

import stat

from handrail.core.diff import unified_diff
from handrail.core.encodings import decode
from handrail.core.ports.history import MayRead
from handrail.core.wording import count, encodable
from handrail.history import git
from handrail.history.archive import Archive
from handrail.history.names import shown
from handrail.history.nodes import Delta, Node, Parts
from handrail.history.store import Store
from handrail.policy.secret_files import SecretKind, secret_kind
from handrail.secrets.credentials import holds_key, holds_login

_LARGEST_FILE_SHOWN = 8 * 1024 * 1024
_MOST_CHARACTERS = 2_000_000
_FEW_PATHS = 10


def describe(archive: Archive, changes: Parts, may_read: MayRead, moves_back: bool = False) -> str:
    ends = ((shown(part.source), shown(part.target))[:: -1 if moves_back else 1] for part in changes[1:])
    parts = [f"{old}: moved to {new}\n" for old, new in ends]
    length = hidden = internal = rebuildable = left_out = 0
    for part in changes:
        for key, delta in sorted(part.deltas.items()):
            names = (key, part.source + key[len(part.target) :])
            if git.repository_of(key) and not git.may_run_code(key):
                internal += 1
            elif not all(may_read(archive.names.target(name).path) for name in names) or _held_secret(
                archive.store, names, delta
            ):
                hidden += 1
            elif any(node and node.rebuildable for node in delta) and len(part.deltas) > _FEW_PATHS:
                rebuildable += 1
            elif length > _MOST_CHARACTERS:
                left_out += 1
            else:
                parts.append(_one(archive.store, shown(key), delta))
                length += len(parts[-1])
    reasons = (
        (internal, "in git's own folder"),
        (hidden, "that may not be read"),
        (rebuildable, "in folders that a tool rebuilds"),
        (left_out, "for length"),
    )
    parts += [f"Not shown: {count(number, 'path')} {why}.\n" for number, why in reasons if number]
    return encodable("".join(parts))


def _held_secret(store: Store, names: tuple[str, str], delta: Delta) -> bool:
    """`may_read` goes by today's content, and the file may have changed or gone."""
    kinds = set(map(secret_kind, names)) - {None, SecretKind.DOTENV}
    files = [node for node in delta if node and node.is_file] if kinds else []
    contents = (store.read(node.content, _LARGEST_FILE_SHOWN) or b"" for node in files)
    texts = [decode(content, "utf-8") for content in contents]
    return (bool(texts) and SecretKind.STORE in kinds) or any(
        holds_key(text) or holds_login(text) for text in texts
    )


def _one(store: Store, name: str, delta: Delta) -> str:
    before, after = delta
    files = [node if node and node.is_file else None for node in delta]
    old, new = (store.read(node.content, _LARGEST_FILE_SHOWN) if node else None for node in files)
    if before and after and files == [before, after]:
        heading = f"{name}: mode {_mode(before)} -> {_mode(after)}\n" * (before.mode != after.mode)
        if before.content == after.content:
            return heading or f"{name}: its group or its attributes changed\n"
    elif files == [before, after] and (old or new):
        heading = ""
    else:
        heading = f"{name}: {_sort(before)} -> {_sort(after)}\n"
    if any(node and content is None for node, content in zip(files, (old, new), strict=True)):
        return f"{heading}{name}: too large to show, or its content was not kept\n"
    return heading + (unified_diff(name, old, new) if old or new else "")


def _mode(node: Node) -> str:
    return f"{stat.S_IMODE(node.mode):03o}"


def _sort(node: Node | None) -> str:
    if node is None:
        return "nothing"
    if stat.S_ISLNK(node.mode):
        return f"link to {node.content.decode(errors='replace')}"
    return f"{'folder' if node.is_folder else 'file' if node.is_file else 'special file'} ({_mode(node)})"
