"""Judges `find`, whose arguments are an expression and not options."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import islice, takewhile

from handrail.policy.shell.model import PathUse, Word
from handrail.policy.shell.options import may_be_option
from handrail.policy.shell.usage import HERE, UNKNOWN, InnerCommand, ProgramUsage, below, paths

_PLAIN = {
    "(", ")", "!", ",", "-a", "-and", "-o", "-or", "-not", "-true", "-false", "-print", "-print0", "-ls",
    "-prune", "-quit", "-empty", "-readable", "-writable", "-executable", "-nouser", "-nogroup", "-depth",
    "-xdev", "-mount", "-daystart", "-noleaf", "-follow", "-ignore_readdir_race",
}  # fmt: skip
_NARROWING = {
    "-name", "-iname", "-path", "-ipath", "-wholename", "-iwholename", "-regex", "-iregex", "-lname",
    "-ilname", "-size", "-perm", "-user", "-group", "-uid", "-gid", "-links", "-inum", "-mtime", "-atime",
    "-ctime", "-mmin", "-amin", "-cmin", "-newermt", "-newerat", "-newerct",
}  # fmt: skip
_WITH_VALUE = _NARROWING | {"-type", "-xtype", "-maxdepth", "-mindepth", "-regextype", "-fstype", "-printf"}
_COMPARING = frozenset(("-newer", "-anewer", "-cnewer", "-samefile"))
_WRITING = frozenset(("-fprint", "-fprint0", "-fprintf", "-fls"))
_RUNNING = frozenset(("-exec", "-execdir", "-ok", "-okdir"))
_ACTIONS = ("-delete", "-files0-from", ";", "+", *_WRITING, *_RUNNING)
_MAX_ROOTS = 32


def use_find(words: Sequence[Word]) -> ProgramUsage:
    options = [word.text for word in takewhile(lambda word: word.text in ("-H", "-L", "-P", "--"), words)]
    rest = words[len(options) :]
    given = list(takewhile(lambda word: not word.text.startswith("-") and word.text not in ("(", "!"), rest))
    roots = given or [HERE]
    expression = list(_primaries(iter(rest[len(given) :])))
    names = {name for name, _ in expression}
    follows = "-L" in options or "-follow" in names
    everything = names.isdisjoint(_NARROWING | _COMPARING | {"-empty"})
    files = below(roots, everything) + _named_git(roots, expression)
    uses = paths(roots, recursive=True, names_only=True, follows_links=follows)
    for name, values in expression:
        uses += _paths(name, values, files)
    launches = [_launch(name, values, files) for name, values in expression if name in _RUNNING and values]
    known = names <= _PLAIN | _WITH_VALUE | _COMPARING | {"-exec"} and not (follows and launches)
    lists = known and not (follows or launches or names & {"-printf", "-ls"})
    return ProgramUsage(
        known and not any(map(_may_be_action, words)),
        uses,
        runs_code=bool(launches),
        launches=launches,
        lists=files if lists else (),
    )


def _primaries(words: Iterator[Word]) -> Iterator[tuple[str, list[Word]]]:
    for word in words:
        name = word.text
        if name in _RUNNING:
            yield name, list(_command(words))
        else:
            count = (name in _WITH_VALUE or name in _COMPARING or name in _WRITING) + (name == "-fprintf")
            yield name, list(islice(words, count))


def _command(words: Iterator[Word]) -> Iterator[Word]:
    previous = ""
    for word in words:
        if word.text == ";" or (word.text == "+" and "{}" in previous):
            return
        previous = word.text
        yield word


def _may_be_action(word: Word) -> bool:
    if word.computed or word.splits or len(word.pattern) > 256:
        return True
    if not word.glob:
        return False
    if "[" in word.pattern:
        return may_be_option(word)
    return any(fnmatchcase(action, word.pattern) for action in _ACTIONS)


def _named_git(roots: Sequence[Word], expression: Sequence[tuple[str, list[Word]]]) -> list[Word]:
    """The `.git` that a search picks out by name, rather than leaves out."""
    names = {name for name, _ in expression}
    if names & {"-o", "-or", "-not", "!"} or ("-name", [Word(".git")]) not in expression:
        return []
    return below((Word(f"{root.text}/.git", home=root.home) for root in roots if root.literal), True)


def _paths(name: str, values: Sequence[Word], files: Sequence[Word]) -> list[PathUse]:
    if name == "-delete":
        return paths(files[:_MAX_ROOTS], "delete")
    if name in _WRITING:
        return paths(values[:1], "write")
    return paths(values, names_only=True) if name in _COMPARING else []


def _launch(name: str, command: Sequence[Word], files: Sequence[Word]) -> InnerCommand:
    return InnerCommand(fill(command, "{}", files), UNKNOWN if name.endswith("dir") else HERE)


def fill(command: Sequence[Word], placeholder: str, files: Sequence[Word]) -> list[Word]:
    """Put what `find` or `xargs` supplies in the place of `placeholder`."""
    filled: list[Word] = []
    for word in command:
        if word.text == placeholder and 0 < len(files) <= _MAX_ROOTS:
            filled += files
        elif placeholder in word.text:
            filled.append(word._replace(computed=True, pattern=word.text.replace(placeholder, "*")))
        else:
            filled.append(word)
    return filled
