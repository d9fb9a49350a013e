"""Keeps the compiled modules that `handrail exec` needs in one file, in Handrail's state.

Finding and opening each module's bytecode is a good part of a fresh start. And where there is none and
Python may write none, as in many containers, every start would compile them all.
"""

from __future__ import annotations

import marshal
import os
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType

PACKAGE_FOLDER = os.path.dirname(os.path.dirname(__file__))


class _Loader(SourceFileLoader):
    code: CodeType

    def get_code(self, fullname: str) -> CodeType:
        return self.code


class CodeCache:
    """An import finder for this package. An entry holds while its source file is the same."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._entries: dict[str, tuple[tuple[int, ...], CodeType]] = {}
        self._changed = False
        try:
            with open(path, "rb") as file:
                # Under `sudo -E` the state folder is another user's, who must not supply root's code.
                if os.fstat(file.fileno()).st_uid == os.geteuid():
                    self._entries = dict(marshal.loads(file.read()))
        except (OSError, EOFError, ValueError, TypeError):
            pass

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if not name.startswith("handrail."):
            return None
        base = PACKAGE_FOLDER + name.removeprefix("handrail").replace(".", "/")
        for source in (f"{base}.py", f"{base}/__init__.py"):
            try:
                found = os.stat(source)
            except OSError:
                continue
            loader = _Loader(name, source)
            loader.code = self._code(loader, (found.st_ino, found.st_size, found.st_ctime_ns))
            spec = ModuleSpec(name, loader, origin=source)
            spec.has_location = True
            spec.submodule_search_locations = None if source == f"{base}.py" else [base]
            return spec
        return None

    def save(self) -> None:
        if not self._changed:
            return
        draft = f"{self._path}.{os.getpid()}"
        try:
            with open(draft, "xb") as file:
                file.write(marshal.dumps(self._entries))
            os.replace(draft, self._path)
        except OSError:
            if os.path.exists(draft):
                os.unlink(draft)

    def _code(self, loader: _Loader, stamp: tuple[int, ...]) -> CodeType:
        entry = self._entries.get(loader.path)
        if not entry or entry[0] != stamp:
            code = SourceFileLoader.get_code(loader, loader.name)
            assert code
            entry = self._entries[loader.path] = (stamp, code)
            self._changed = True
        return entry[1]


def install() -> CodeCache:
    from handrail.files.state import state_folder

    cache = CodeCache(f"{state_folder()}/code.{sys.implementation.cache_tag}.{sys.flags.optimize}")
    sys.meta_path.insert(0, cache)
    return cache
