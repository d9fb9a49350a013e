"""The system calls that the listener stops, each brought to the form of its newest relative."""

from __future__ import annotations

import os

from .resolving import CWD
from .stop import as_int

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

NO_FOLLOW, REMOVE_FOLDER, FOLLOW, EMPTY_PATH = 0x100, 0x200, 0x400, 0x1000

_CREAT = os.O_CREAT | os.O_WRONLY | os.O_TRUNC

# A path is two values: the descriptor that it starts from, and its address. With no address, it is that file.
CALLS: dict[str, tuple[str, Callable[..., tuple[int | None, ...]]]] = {
    "open": ("open", lambda a, b, c, *_: (CWD, a, as_int(b), c)),
    "creat": ("open", lambda a, b, *_: (CWD, a, _CREAT, b)),
    "openat": ("open", lambda a, b, c, d, *_: (as_int(a), b, as_int(c), d)),
    "openat2": ("open_as_told", lambda a, b, c, *_: (as_int(a), b, c)),
    "truncate": ("truncate", lambda a, b, *_: (a, b)),
    "unlink": ("remove", lambda a, *_: (CWD, a, 0)),
    "rmdir": ("remove", lambda a, *_: (CWD, a, REMOVE_FOLDER)),
    "unlinkat": ("remove", lambda a, b, c, *_: (as_int(a), b, as_int(c))),
    "mkdir": ("make_folder", lambda a, b, *_: (CWD, a, b)),
    "mkdirat": ("make_folder", lambda a, b, c, *_: (as_int(a), b, c)),
    "mknod": ("make_node", lambda a, b, c, *_: (CWD, a, b, c)),
    "mknodat": ("make_node", lambda a, b, c, d, *_: (as_int(a), b, c, d)),
    "symlink": ("make_symlink", lambda a, b, *_: (a, CWD, b)),
    "symlinkat": ("make_symlink", lambda a, b, c, *_: (a, as_int(b), c)),
    "bind": ("bind", lambda a, b, c, *_: (b, as_int(c))),
    "link": ("link", lambda a, b, *_: (CWD, a, CWD, b, 0)),
    "linkat": ("link", lambda a, b, c, d, e, _: (as_int(a), b, as_int(c), d, as_int(e))),
    "rename": ("rename", lambda a, b, *_: (CWD, a, CWD, b, 0)),
    "renameat": ("rename", lambda a, b, c, d, *_: (as_int(a), b, as_int(c), d, 0)),
    "renameat2": ("rename", lambda a, b, c, d, e, _: (as_int(a), b, as_int(c), d, as_int(e))),
    "chmod": ("change_mode", lambda a, b, *_: (CWD, a, 0, b)),
    "fchmod": ("change_mode", lambda a, b, *_: (as_int(a), None, 0, b)),
    "fchmodat": ("change_mode", lambda a, b, c, *_: (as_int(a), b, 0, c)),
    "fchmodat2": ("change_mode", lambda a, b, c, d, *_: (as_int(a), b, as_int(d), c)),
    "chown": ("change_owner", lambda a, b, c, *_: (CWD, a, 0, b, c)),
    "lchown": ("change_owner", lambda a, b, c, *_: (CWD, a, NO_FOLLOW, b, c)),
    "fchown": ("change_owner", lambda a, b, c, *_: (as_int(a), None, 0, b, c)),
    "fchownat": ("change_owner", lambda a, b, c, d, e, _: (as_int(a), b, as_int(e), c, d)),
    "utime": ("set_times", lambda a, *_: (CWD, a, 0)),
    "utimes": ("set_times", lambda a, *_: (CWD, a, 0)),
    "futimesat": ("set_times", lambda a, b, *_: (as_int(a), b or None, 0)),
    "utimensat": ("set_times", lambda a, b, _, d, *__: (as_int(a), b, as_int(d))),
    "setxattr": ("set_attribute", lambda a, *rest: (CWD, a, 0, *rest[:4])),
    "lsetxattr": ("set_attribute", lambda a, *rest: (CWD, a, NO_FOLLOW, *rest[:4])),
    "fsetxattr": ("set_attribute", lambda a, *rest: (as_int(a), None, 0, *rest[:4])),
    "removexattr": ("remove_attribute", lambda a, b, *_: (CWD, a, 0, b)),
    "lremovexattr": ("remove_attribute", lambda a, b, *_: (CWD, a, NO_FOLLOW, b)),
    "fremovexattr": ("remove_attribute", lambda a, b, *_: (as_int(a), None, 0, b)),
    "landlock_restrict_self": ("give_up_rights", lambda *_: ()),
}
"""By name: the method of `Answer` that deals with it, and that method's arguments."""
