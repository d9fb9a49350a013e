"""Sees through programs whose job is to start another one."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from handrail.policy.shell.git import without_global_options
from handrail.policy.shell.model import PathUse, Word
from handrail.policy.shell.options import Arguments, read_arguments
from handrail.policy.shell.programs import family_of, is_standard, name_of
from handrail.policy.shell.usage import paths, possible_paths

_MAX_LEVELS = 12


@dataclass(frozen=True)
class Wrapper:
    options: str = ""
    skip: int = 0
    """How many operands come before the command."""
    harmless: bool = False
    """It changes nothing about what the command may do, so an allow rule looks through it."""


_UV_RUN = Wrapper("-p= --python= --with= --extra= --group= --package= --project= --directory= --env-file<")
_WRAPPERS = {
    "env": Wrapper("-i0v -uCS= --ignore-environment --unset= --chdir= --split-string=", harmless=True),
    "timeout": Wrapper("-v -ks= --kill-after= --signal= --foreground --preserve-status --verbose", 1, True),
    "nice": Wrapper("-# -n= --adjustment=", harmless=True),
    "ionice": Wrapper("-t -cn= --class= --classdata=", harmless=True),
    "stdbuf": Wrapper("-ioe= --input= --output= --error=", harmless=True),
    "time": Wrapper("-pvqa -f= -o> --portability --verbose --format= --output> --append", harmless=True),
    "command": Wrapper("-pvV", harmless=True),
    "builtin": Wrapper(harmless=True),
    "nohup": Wrapper(harmless=True),
    "exec": Wrapper("-cl -a=", harmless=True),
    "sudo": Wrapper("-ughpCDRTUrt= --user= --group="),
    "doas": Wrapper("-uC="),
    "flock": Wrapper("-wE= --timeout=", 1),
    "watch": Wrapper("-n= --interval="),
    "strace": Wrapper("-abeEIOpPsSuX= -o>"),
    "ltrace": Wrapper("-aelnpsu= -o>"),
    "xvfb-run": Wrapper("-efnpsw="),
    "uv run": _UV_RUN,
    **dict.fromkeys(("chroot", "taskset", "chrt", "setarch"), Wrapper(skip=1)),
    **dict.fromkeys(
        ("setsid", "busybox", "toybox", "unbuffer", "unshare", "nsenter", "fakeroot", "valgrind", "prlimit"),
        Wrapper(),
    ),
    **dict.fromkeys(("npx", "bunx", "uvx", "caffeinate", "setpriv"), Wrapper("-p= --package= --from=")),
    **dict.fromkeys(
        ("poetry run", "pipenv run", "pdm run", "conda run", "bundle exec", "npm exec", "pnpm exec"),
        Wrapper("-np= --name= --prefix="),
    ),
}
_HARMLESS = {name for name, wrapper in _WRAPPERS.items() if wrapper.harmless}
_FIRST_WORDS = {name.split()[0] for name in _WRAPPERS}


class Unwrapped:
    """A command with its wrappers taken off one by one."""

    def __init__(self, words: Sequence[Word]) -> None:
        self.levels = [words]
        self.visible = 0
        """The level that an allow rule sees: the first that is not a harmless wrapper."""
        self.assignments: list[Word] = []
        self.folders: list[Word] = []
        self.paths: list[PathUse] = []
        self.opaque = ""
        while inner := self._unwrap(self.levels[-1]):
            if len(self.levels) > _MAX_LEVELS:
                self.opaque = "It has too many wrappers to follow."
                skipped = takewhile(lambda word: name_of(word) in _HARMLESS or word.text.isdigit(), inner)
                self.levels.append(inner[min(len(list(skipped)), len(inner) - 1) :])
                break
            self.levels.append(inner)

    @property
    def transparent(self) -> bool:
        return self.visible == len(self.levels) - 1

    @property
    def in_shell(self) -> bool:
        """Whether the innermost command may be a builtin, and so change the shell itself."""
        outer = (words[0].text for words in self.levels[:-1])
        return "/" not in self.levels[-1][0].text and all(name in ("command", "builtin") for name in outer)

    def spellings(self) -> list[tuple[str, ...]]:
        found = []
        for program, *arguments in self.levels:
            texts = [word.text for word in arguments]
            found += [(program.text, *texts), (name_of(program), *texts)]
            if name_of(program) == "git":
                found.append(("git", *(word.text for word in without_global_options(arguments))))
            elif name_of(program).startswith("git-"):
                found.append(("git", name_of(program).removeprefix("git-"), *texts))
            elif family_of(program) == "python" and texts[:1] == ["-m"] and texts[1:]:
                found.append(tuple(texts[1:]))
        return found

    def _unwrap(self, words: Sequence[Word]) -> Sequence[Word]:
        name = name_of(words[0])
        if name not in _FIRST_WORDS or len(words) < 2:
            return ()
        count = 1 if name in _WRAPPERS else 2
        wrapper = _WRAPPERS.get(name) or _WRAPPERS.get(f"{name} {words[1].text}")
        if wrapper is None:
            return ()
        found = read_arguments(words[count:], wrapper.options, stop_at_operand=True)
        if name == "command" and found.has("-v -V"):
            return ()
        inner = found.operands[wrapper.skip :]
        if name in ("env", "sudo"):
            inner = self._environment(name, found)
        own = words[count : len(words) - len(inner)]
        if wrapper.harmless and inner and (found.unknown or any(word.splits or word.glob for word in own)):
            self.opaque = f"The arguments of {name} hide which program it starts."
        self.paths += paths(found.reads) + paths(found.writes, "write") + possible_paths(found.unknown[:8])
        # Under another name, a program such as busybox does something else.
        plain = not found.writes and not (name == "exec" and found.options)
        if inner and self.transparent and wrapper.harmless and plain and is_standard(words[0]):
            self.visible += 1
        return inner

    def _environment(self, name: str, found: Arguments) -> list[Word]:
        operands = found.operands
        if operands and operands[0].text == "-":
            operands = operands[1:]
        if name == "env":
            self.folders += found.values("-C --chdir")[-1:]
            if split := found.values("-S --split-string"):
                self.opaque = "env -S builds a command out of text."
                operands = [Word(text.strip("'\"")) for text in split[0].text.split()] + operands
        assignments = list(takewhile(lambda word: "=" in (word.pattern or word.text), operands))
        self.assignments += assignments
        return operands[len(assignments) :]
