"""Finds out what a program does with its arguments."""

import re
from collections.abc import Sequence
from dataclasses import replace

from handrail.policy.shell.builtins import BUILTINS
from handrail.policy.shell.find import fill, use_find
from handrail.policy.shell.git import use_git
from handrail.policy.shell.model import Word
from handrail.policy.shell.options import read_arguments
from handrail.policy.shell.readers import READERS, VERSION_FLAGS
from handrail.policy.shell.reading import use_reader
from handrail.policy.shell.usage import UNKNOWN, InnerCommand, ProgramUsage, paths, possible_paths
from handrail.policy.shell.writers import WRITERS, use_writer

INTERPRETERS = {
    "python", "pypy", "ipython", "node", "nodejs", "deno", "bun", "tsx", "ts-node", "ruby", "irb", "perl",
    "php", "lua", "luajit", "Rscript", "R", "julia", "tclsh", "expect", "osascript", "pwsh", "powershell",
    "java", "jshell", "groovy", "scala", "ghci", "runghc", "erl", "elixir", "swift", "gdb", "lldb", "vim",
    "vi", "nvim", "ex", "ed", "emacs", "sqlite3", "psql", "mysql", "duckdb", "ssh", "parallel", "npx", "bunx",
    "uvx", "pipx", "source", ".", "let",
}  # fmt: skip
_XARGS = (
    "-0rtx -nLPsdIE= -a< -il? --null --no-run-if-empty --verbose --max-args= --max-lines? --max-procs= "
    "--delimiter= --replace? --arg-file<"
)


def name_of(program: Word) -> str:
    return program.text.rpartition("/")[2]


def family_of(program: Word) -> str:
    """The name without a version, so that `python3.12` is `python`."""
    return name_of(program).rstrip("0123456789.") or name_of(program)


def is_standard(program: Word) -> bool:
    """Whether the name says what it is. `./ls` could be anything."""
    return program.literal and program.text.removesuffix(name_of(program)) in ("", "/bin/", "/usr/bin/")


def usage_of(words: Sequence[Word], listed: Sequence[Word]) -> ProgramUsage:
    """Judge a program and its arguments. `listed` stands for the file names on its input, if it gets any."""
    program, arguments = words[0], words[1:]
    usage = _by_name(program, arguments, listed)
    if is_standard(program):
        return usage
    own = paths([program]) if "/" in program.text and not program.computed else []
    return replace(usage, read_only=False, paths=[*own, *usage.paths], lists=(), filters=False)


def asks_version(program: Word, arguments: Sequence[Word]) -> bool:
    name = name_of(program)
    flag = VERSION_FLAGS.get(family_of(program) if re.fullmatch(r"(python|pip)[23](\.\d+)?", name) else name)
    return flag is not None and [word.text for word in arguments] in (["--version"], [flag or "--version"])


def _by_name(program: Word, arguments: Sequence[Word], listed: Sequence[Word]) -> ProgramUsage:
    name = name_of(program)
    if name in READERS:
        return use_reader(name, arguments)
    if name in BUILTINS:
        return BUILTINS[name](arguments)
    if name in WRITERS:
        return use_writer(name, arguments)
    if asks_version(program, arguments):
        return ProgramUsage(True)
    match name:
        case "git":
            return use_git(arguments)
        case "find":
            return use_find(arguments)
        case "tar" | "unzip" if _lists_archive(name, arguments):
            return ProgramUsage(True, paths(arguments[1:]))
        case "xargs":
            return _xargs(arguments, listed)
        # These wrappers get here only when they start nothing.
        case "command":
            return ProgramUsage(all(word.literal for word in arguments[:1]))
        case "env":
            return ProgramUsage(not arguments)
    return ProgramUsage(False, possible_paths(arguments), runs_code=family_of(program) in INTERPRETERS)


def _lists_archive(name: str, words: Sequence[Word]) -> bool:
    """Just `tar -tf FILE` and `unzip -l FILE`. To tar, a name with a colon is on another machine."""
    if len(words) != 2 or not words[1].literal or words[1].text.startswith("-") or ":" in words[1].text:
        return False
    return bool(re.fullmatch(r"-?[vzjJ]*t[vzjJ]*f" if name == "tar" else "-l", words[0].text))


def _xargs(words: Sequence[Word], listed: Sequence[Word]) -> ProgramUsage:
    found = read_arguments(words, _XARGS, stop_at_operand=True)
    cuts_names = found.reads or any(word.text not in ("\\n", "\n") for word in found.values("-d --delimiter"))
    # A name may start with a dash or hold a blank, so any of them could become an option.
    files = [] if cuts_names else [word._replace(splits=True) for word in listed]
    command = found.operands or [Word("echo")]
    if found.has("-I -i --replace"):
        placeholders = found.values("-I -i --replace") or [Word("{}")]
        command = fill(command, placeholders[-1].text or "{}", files)
    # A later -L or -n turns the placeholder off again.
    if not found.has("-I -i --replace") or found.has("-L -l -n --max-args --max-lines"):
        command = [*command, *(files or [UNKNOWN])]
    unclear = found.unknown or found.shifty
    return ProgramUsage(
        all(value.literal for value in found.all_values),
        paths(found.reads),
        runs_code=True,
        launches=[InnerCommand(command)],
        opaque="The options of xargs hide which program it starts." if unclear else "",
    )
