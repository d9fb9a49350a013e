"""The common programs that change files, and which of their arguments they change."""

from collections.abc import Callable, Sequence

from handrail.policy.shell.model import PathUse, Word
from handrail.policy.shell.options import Arguments, may_be_option, read_arguments, tail
from handrail.policy.shell.usage import ProgramUsage, paths, possible_paths

_TARGET = "-t> --target-directory> -S= --suffix= "


def _recursive(found: Arguments) -> bool:
    abbreviated = any("--recursive".startswith(word.text) for word in found.unknown)
    return abbreviated or found.has("-r -R -a --recursive --archive")


def _remove(found: Arguments) -> list[PathUse]:
    hidden_option = any(word.computed and may_be_option(word) for word in found.operands + found.unknown)
    return paths(found.operands, "delete", recursive=_recursive(found) or hidden_option)


def _write(found: Arguments) -> list[PathUse]:
    return paths(found.operands, "write")


def _sources_and_target(found: Arguments) -> tuple[list[Word], list[Word]]:
    if found.writes or len(found.operands) < 2:
        return found.operands, []
    return found.operands[:-1], found.operands[-1:]


def _copy(found: Arguments) -> list[PathUse]:
    sources, target = _sources_and_target(found)
    return paths(sources, recursive=_recursive(found)) + paths(target, "write")


def _move(found: Arguments) -> list[PathUse]:
    sources, target = _sources_and_target(found)
    return paths(sources, "delete", recursive=True) + paths(target, "write")


def _link(found: Arguments) -> list[PathUse]:
    sources, target = _sources_and_target(found)
    # The source of a symbolic link is only text, and is relative to the link.
    return paths(sources, certain=not found.has("-s --symbolic")) + paths(target, "write")


def _change_attributes(found: Arguments) -> list[PathUse]:
    # A mode such as `-x` looks like an option, and then every operand is a file.
    mode_given = found.reads or found.unknown
    return paths(found.operands[0 if mode_given else 1 :], "write", recursive=found.has("-R --recursive"))


def _dd(found: Arguments) -> list[PathUse]:
    def named(key: str) -> list[Word]:
        values = [tail(word, len(key)) for word in found.operands if word.text.startswith(key)]
        return [value._replace(home=value.text.startswith("~/")) for value in values]

    return paths(named("if=")) + paths(named("of="), "write")


_ATTRIBUTES = "-Rcfvh --recursive --verbose --quiet --reference<"
WRITERS: dict[str, tuple[str, Callable[[Arguments], list[PathUse]]]] = {
    **dict.fromkeys(("chmod", "chown", "chgrp"), (_ATTRIBUTES, _change_attributes)),
    **dict.fromkeys(("rmdir", "unlink"), ("", _remove)),
    "rm": ("-rR --recursive", _remove),
    "shred": ("-ns=", _remove),
    "touch": ("-dt= -r< --date= --reference<", _write),
    "mkdir": ("-m= --mode=", _write),
    "mkfifo": ("-m= --mode=", _write),
    "truncate": ("-s= -r< --size= --reference<", _write),
    "tee": ("-a --append", _write),
    "cp": (_TARGET + "-rRa --recursive --archive", _copy),
    "install": (_TARGET + "-mog= --mode= --owner= --group=", _copy),
    "mv": (_TARGET, _move),
    "ln": (_TARGET + "-s --symbolic", _link),
    "dd": ("", _dd),
}


def use_writer(name: str, words: Sequence[Word]) -> ProgramUsage:
    options, uses_of = WRITERS[name]
    found = read_arguments(words, options)
    uses = uses_of(found) + paths(found.reads) + paths(found.writes, "write")
    return ProgramUsage(False, uses + possible_paths(dict.fromkeys(found.unknown)))
