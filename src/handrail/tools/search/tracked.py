"""The files that git tracks though a pattern matches them. ripgrep knows no index, and passes them over."""

import re
from functools import lru_cache
from weakref import WeakKeyDictionary

from handrail.core.globs import ignore_lines, parse_ignore_file
from handrail.core.os_names import for_os, from_os
from handrail.core.paths import join, lineage
from handrail.core.view import Tracked
from handrail.tools.search.globs import escaped
from handrail.tools.search.ignoring import FOR_GIT, ignore_text
from handrail.tools.search.walking import Scope

_NOT_LITERAL = re.compile(r"\\.|\[.*\]|\{.*\}|[*?/]")
_KNOWN: WeakKeyDictionary[Tracked, dict[tuple[str, str, str], frozenset[str]]] = WeakKeyDictionary()


def overlooked(scope: Scope) -> frozenset[str]:
    """It may name a few more. Every hit is checked again."""
    view, top, tracked = scope.view, scope.top, scope.tracked
    if not tracked.files:
        return frozenset()
    sources = [("", top.path[len(scope.inherited.base) :], scope.inherited.for_git)]
    places = [("", FOR_GIT[1])] + [
        (each, FOR_GIT[0]) for each in view.having(top, ("", *tracked.folders), FOR_GIT[0])
    ]
    for folder, name in scope.in_time(places):
        prefix = folder and f"{folder}/"
        sources.append((prefix, "", ignore_text(view, top, join(top.path, prefix + name))))
    known = _KNOWN.setdefault(tracked, {})
    for source in scope.in_time(each for each in sources if each not in known):
        ignored = _ignored(scope, *source)
        if not scope.timed_out:
            known[source] = ignored
    return frozenset().union(*(known.get(source, ()) for source in sources))


def _ignored(scope: Scope, prefix: str, lead: str, text: str) -> frozenset[str]:
    """The files under `prefix` that an ignore file covers. It sees a path as `lead` and what follows that."""
    if not text:
        return frozenset()
    tracked = scope.tracked
    names = {
        f"{lead}/{path[len(prefix) :]}": path
        for paths in (tracked.files, tracked.folders)
        for path in paths
        if path.startswith(prefix)
    }
    # To try each rule on each file would take many seconds in a large repository.
    everything = "\0".join(names)
    suspects: dict[str, bool] = {}
    for line in scope.in_time(ignore_lines(text)):
        needle = max(_NOT_LITERAL.split(for_os(line)), key=len)
        if not line.startswith("!") and needle in everything:
            rule = parse_ignore_file(line, "ripgrep")
            holders = ((name, path in tracked.folders) for name, path in names.items() if needle in name)
            suspects.update(each for each in holders if rule.ignores(*each))
    rules = parse_ignore_file(text, "ripgrep")
    covered = {f"/{names[name]}" for name in scope.in_time(suspects) if rules.ignores(name, suspects[name])}
    if not covered:
        return frozenset()
    files = (path for path in names.values() if path in tracked.files)
    return frozenset(file for file in files if not covered.isdisjoint(lineage(f"/{file}")))


@lru_cache(maxsize=4)
def all_but(files: frozenset[str], start: str) -> bytes:
    """An ignore file that leaves only these. ripgrep would follow links in names on its command line."""
    paths = {path for file in files for path in lineage(f"/{file}")}
    spelled = (escaped(from_os(start + path)) for path in paths)
    lines = (
        line if line.isprintable() else "".join(c if c.isprintable() else "*" for c in line)
        for line in spelled
    )
    return "".join(["*\n", *(f"!{line}\n" for line in lines)]).encode()
