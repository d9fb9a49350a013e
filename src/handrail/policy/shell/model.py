"""What the analysis says about a command line. Everything here is text: no file was looked at."""

from typing import Literal, NamedTuple

Access = Literal["read", "write", "delete"]


class Word(NamedTuple):
    """One argument, as the program would get it."""

    text: str
    """With quoting removed. Parts that are known only at run time keep their spelling, such as `$name`."""
    computed: bool = False
    """Part of it is known only at run time, so `text` is not its value."""
    glob: bool = False
    """The shell expands it as a file name pattern."""
    home: bool = False
    """It starts with `~`, and that stands for the home folder (it was `~`, `$HOME` or `${HOME}`)."""
    pattern: str = ""
    """The path that it stands for, where that is not `text`: a pattern has `*` for each computed part."""
    splits: bool = False
    """An unquoted expansion may turn it into any number of words."""
    single: bool = False
    """It is one of the pattern's matches, as `"$f"` is in `for f in *`."""
    found: Literal["", "some", "all"] = ""
    """It stands for some or all of the files below `pattern`, as the `{}` of `find -exec` does."""

    @property
    def literal(self) -> bool:
        """The program gets exactly one word here, and we know which."""
        return not (self.computed or self.glob or self.found)


class PathUse(NamedTuple):
    """A path that a command names."""

    path: str
    """Absolute, relative to each of `folders`, or under the home folder if it is `~` or starts with `~/`.

    `$HOME` is given as `~` and `$PWD` as `.`; a file that is really called `~` is given as `./~`.
    """
    access: Access = "read"
    folders: tuple[str, ...] | None = (".",)
    """Every folder that the command may be in, spelled like `path` and relative to the starting folder.

    There are several after a `cd` that may have failed. None if a `cd` went to a computed place.
    """
    recursive: bool = False
    """Whatever is below it is covered too."""
    glob: bool = False
    """`path` is a shell pattern (`*`, `?`, `[...]`), in which a wildcard does not match a leading dot."""
    redirect: bool = False
    """It comes from a redirect, which no `bash(...)` rule covers, and not from an argument."""
    certain: bool = True
    """False for an argument of an unknown program, which may be no path at all, or may be written."""
    computed: bool = False
    """Part of it is known only at run time. That part is given as `*`, and `glob` is set."""
    names_only: bool = False
    """Only names and attributes are read (`ls`, `find`, `stat`, `cd`), never a file's content."""
    follows_links: bool = False
    """The recursion follows symbolic links (`grep -R`), so only a sandbox keeps it below `path`."""
    stored: bool = False
    """It is no path, but git's name for something that it stores, such as `HEAD:a` or `3f9c2e1`."""


class Hazard(NamedTuple):
    """Something that a command does whatever its paths lead to, and that a policy may refuse."""

    level: Literal["floor", "strict"]
    """`floor` is always refused; `strict` only by the preset of that name."""
    kind: str
    """Floor: `privilege`, `download_to_shell`, `setuid`, `shutdown`.

    Strict: `network_client`, `package_manager`, `system`, `firewall`, `global_install`, `test_exec`.
    """
    reason: str
    """One sentence that says what was found."""


class Command(NamedTuple):
    """One simple command that would run. A statement with only redirects or assignments has no words."""

    source: str
    """Its text in the command line, for messages."""
    words: tuple[Word, ...]
    """The program and its arguments, after harmless wrappers such as `timeout 60`."""
    allow_words: tuple[str, ...]
    """What an allow rule must match. Assignments that may change what runs stay in front, as `PATH=.`."""
    spellings: tuple[tuple[str, ...], ...]
    """Every form that deny and ask rules are tried on.

    `allow_words`, each level of wrapping, and these less the program's folder and git's global options.
    """
    read_only: bool = False
    """The program with these arguments only reads. Redirects do not count here: they are in `paths`."""
    runs_code: bool = False
    """It is an interpreter, or runs whatever its arguments say, so a grant must be for this exact text."""
    stdin_text: str | None = None
    """The here-documents and here-strings that it is fed."""
    paths: tuple[PathUse, ...] = ()


class Analysis(NamedTuple):
    """A whole command line."""

    commands: tuple[Command, ...] = ()
    """What `bash -c`, `xargs` and `find -exec` start is listed as commands of its own."""
    hazards: tuple[Hazard, ...] = ()
    opaque: tuple[str, ...] = ()
    """Sentences that say why `commands` may be incomplete or wrong. Empty if it can be trusted."""
    assumes_plain: tuple[str, ...] = ()
    """It holds only if no name in these folders starts like an option. They are spelled as in `PathUse`."""

    @property
    def paths(self) -> tuple[PathUse, ...]:
        return tuple(use for command in self.commands for use in command.paths)

    @property
    def read_only(self) -> bool:
        """Nothing is opaque, every command only reads, and no redirect writes."""
        return not self.opaque and all(
            command.read_only and all(use.access == "read" for use in command.paths)
            for command in self.commands
        )
