"""A layout as mounts, for the backends that have a mount namespace."""

import os

from handrail.core.paths import ancestors, is_within
from handrail.sandbox.layout import DEVICES, Layout, TemporaryFolder

Mount = tuple[str, str, str]
"""A target, a kind and a source. The kinds are `read`, `write` and `device`, which bind the source;
`overlay`, whose source holds its upper layer; `throwaway`, an overlay in memory; `link`; `empty`; and `pin`,
which keeps a folder from being renamed, and has a source if that folder is the host's."""
_Table = dict[str, tuple[str, str]]

_DEVICE_LINKS = {
    "/dev/fd": "/proc/self/fd",
    "/dev/stdin": "/proc/self/fd/0",
    "/dev/stdout": "/proc/self/fd/1",
    "/dev/stderr": "/proc/self/fd/2",
    "/dev/ptmx": "pts/ptmx",
}


def plan_mounts(layout: Layout) -> list[Mount]:
    """In the order to make them: a folder before what is in it."""
    spec = layout.spec
    table = _basics(layout)
    kinds = dict.fromkeys(layout.readable, "read") | dict.fromkeys(layout.writable, "write")
    for path, kind in sorted(kinds.items()):
        above, (kind_above, source) = _enclosing(path, table)
        is_shown = source == above and kind_above in (kind, "write")
        if not is_shown or path == spec.outputs or (layout.profile.overlay and path == spec.workspace):
            is_device = is_within(path, "/dev") and not is_within(path, "/dev/shm")
            table[path] = ("device" if is_device else kind, path)
    if layout.profile.overlay:
        table[spec.workspace] = ("overlay", layout.profile.overlay)
        table[spec.private_home] = ("throwaway", "")
    for temporary in sorted(layout.profile.temporary_folders):
        _temporary(temporary, layout, table)
    for link, destination in (_root_links() | layout.links).items():
        if link not in table and _enclosing(link, table)[1][0] == "empty":
            table[link] = ("link", destination)
    _pin_parents(table)
    return [(target, kind, source) for target, (kind, source) in sorted(table.items())]


def _basics(layout: Layout) -> _Table:
    scratch = layout.spec.scratch
    table: _Table = {"/": ("empty", ""), "/dev": ("empty", ""), "/proc": ("write", "/proc")}
    table |= {device: ("device", device) for device in DEVICES if os.path.exists(device)}
    table |= {link: ("link", destination) for link, destination in _DEVICE_LINKS.items()}
    table |= {"/dev/pts": ("device", f"{scratch}/pts"), "/dev/shm": ("write", f"{scratch}/shm")}
    if layout.profile.write_all:
        table["/sys"] = ("read", "/sys")
    if layout.has_private_tmp:
        table["/tmp"] = ("write", layout.spec.private_tmp)
    return table


def _root_links() -> dict[str, str]:
    """Such as /bin and /lib64, which a spec of resolved paths does not mention."""
    with os.scandir("/") as entries:
        return {entry.path: os.readlink(entry.path) for entry in entries if entry.is_symlink()}


def _enclosing(path: str, table: _Table) -> tuple[str, tuple[str, str]]:
    above = next(folder for folder in (path, *ancestors(path)) if folder in table)
    return above, table[above]


def _temporary(temporary: TemporaryFolder, layout: Layout, table: _Table) -> None:
    """Put a writable folder in its place, which shows, read-only, the entries that were shown before."""
    folder = temporary.folder
    above, (_, source) = _enclosing(folder, table)
    was_shown = source == above and not temporary.was_hidden
    table[folder] = ("write", temporary.source)
    for path in [os.path.join(folder, name) for name in os.listdir(folder)] if was_shown else ():
        table.setdefault(path, ("link", os.readlink(path)) if os.path.islink(path) else ("read", path))
    table |= {path: ("write", path) for path in layout.opened_to_write if is_within(path, folder)}
    for path in temporary.linked:
        del table[path]
    if folder == "/":
        table |= {link: ("link", destination) for link, destination in _root_links().items()}


def _pin_parents(table: _Table) -> None:
    """A mount point moves with a renamed parent, and would leave its masks behind."""
    for target in [target for target in table if target != "/"]:
        above, (kind, source) = _enclosing(os.path.dirname(target), table)
        if kind in ("write", "pin"):
            between = [at for at in ancestors(target) if at != above and is_within(at, above)]
            table |= {at: ("pin", at if source == above else "") for at in between}
