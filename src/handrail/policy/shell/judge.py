"""Judges simple commands whose words have been expanded, and collects what it finds."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from handrail.policy.shell.builtins import outcome_of
from handrail.policy.shell.environment import harmless_to_export
from handrail.policy.shell.expansion import value_of
from handrail.policy.shell.hazards import (
    DOWNLOAD_TO_SHELL,
    DOWNLOADERS,
    SOCKET_REDIRECT,
    hazards_of,
    likely_program,
)
from handrail.policy.shell.model import Analysis, Command, Hazard, PathUse, Word
from handrail.policy.shell.programs import INTERPRETERS, family_of, name_of, usage_of
from handrail.policy.shell.redirects import Redirects, is_stream
from handrail.policy.shell.shells import ShellCode, code_in_wrapper, code_of
from handrail.policy.shell.state import Branches, Folders, ShellState, enter
from handrail.policy.shell.syntax import MAX_COMMANDS, MAX_DEPTH, MAX_WORDS, TOO_DEEP, TOO_MANY, Unclear
from handrail.policy.shell.usage import ProgramUsage, paths, possible_paths
from handrail.policy.shell.wrappers import Unwrapped

COMPUTED_PROGRAM = "The name of a program is computed."
_SOURCE_LENGTH = 4096


@dataclass(frozen=True)
class ProgramCall:
    source: str
    words: Sequence[Word]
    redirects: Redirects
    assignments: Sequence[Word] = ()
    holds_download: bool = False
    """A substitution in its words or redirects downloads something."""


@dataclass(frozen=True)
class Input:
    """What is known about a command's standard input."""

    downloaded: bool = False
    files: Sequence[Word] = ()


class CommandJudge(ABC):
    def __init__(self, budget: int) -> None:
        self.budget = budget
        """The work that is left, in characters. It keeps loops and functions to linear time."""
        self.depth = 0
        self.statements = 0
        self.word_count = 0
        self.commands: dict[Command, None] = {}
        self.hazards: dict[Hazard, None] = {}
        self.opaque: dict[str, None] = {}
        self.assumes_plain: dict[str, None] = {}
        self.downloads = 0
        self.input = Input()
        self.listed: Sequence[Word] = ()
        """The files whose names the last command printed, if it printed nothing else."""

    @abstractmethod
    def text(self, text: str, state: ShellState) -> None:
        """Judge the code that a command gives to a shell."""

    def analysis(self) -> Analysis:
        return Analysis(
            tuple(self.commands), tuple(self.hazards), tuple(self.opaque), tuple(self.assumes_plain)
        )

    def doubt(self, reason: str) -> None:
        if reason:
            self.opaque[reason] = None

    def spend(self, amount: int, statements: int = 0, words: int = 0) -> None:
        self.budget -= amount
        self.statements += statements
        self.word_count += words
        if self.statements > MAX_COMMANDS:
            raise Unclear(TOO_MANY)
        if self.budget < 0 or self.word_count > MAX_WORDS:
            raise Unclear("It expands to too much to follow.")
        if self.depth > MAX_DEPTH:
            raise Unclear(TOO_DEEP)

    def note(self, source: str, words: Sequence[str], read_only: bool, uses: Iterable[PathUse] = ()) -> None:
        """Record something that the shell does without starting a program."""
        spelled = tuple(words)
        command = Command(source, (), spelled, (spelled,) if spelled else (), read_only, paths=tuple(uses))
        self.commands[command] = None

    def redirected(self, redirects: Redirects, state: ShellState) -> list[PathUse]:
        if redirects.connects:
            self.hazards[SOCKET_REDIRECT] = None
            self.downloads += 1
        return located(redirects.paths, state.folders)

    def call(self, call: ProgramCall, state: ShellState) -> Branches:
        self.spend(sum(len(word.text) + 1 for word in call.words))
        wrapped = Unwrapped(call.words)
        self._examine(wrapped)
        words = wrapped.levels[-1]
        if not words[0].literal:
            if call.holds_download and words[0].text.startswith(("$(", "`")) and len(words) == 1:
                self.hazards[DOWNLOAD_TO_SHELL] = None
            words = [likely_program(words[0]), *words[1:]]
            self.hazards.update(dict.fromkeys(hazards_of(words)))
        code = code_of(words)
        if len(wrapped.levels) > 1:
            code = code_in_wrapper(*wrapped.levels[-2:]) or code
        usage = _shell_usage(code, words) if code else usage_of(words, self.input.files)
        self.doubt(usage.opaque)

        folders, entered = _enter_all(state.folders, [*wrapped.folders, *usage.folders], call.words)
        uses = self.redirected(call.redirects, state) + located(wrapped.paths, state.folders)
        usage = usage if folders else replace(usage, read_only=False)
        command = _command(call, wrapped, usage, uses + entered + located(usage.paths, folders))
        self.commands[command] = None

        self._started_by(call, code, usage, ShellState(folders, {}))
        if self.input.downloaded and family_of(words[0]) in INTERPRETERS and words[1:] in ([], [Word("-")]):
            self.doubt("A download is piped into an interpreter.")
        passes = self.input.files if usage.filters else usage.lists
        self.listed = passes if command.read_only and not call.redirects.documents else ()
        if not wrapped.in_shell:
            return Branches(state, state)
        return outcome_of(words[0].text, words[1:], usage.read_only, state)

    def _examine(self, wrapped: Unwrapped) -> None:
        self.doubt(wrapped.opaque)
        for words in wrapped.levels:
            self.hazards.update(dict.fromkeys(hazards_of(words)))
            self.downloads += name_of(words[0]) in DOWNLOADERS
            if not words[0].literal:
                self.doubt(COMPUTED_PROGRAM)

    def _started_by(
        self, call: ProgramCall, code: ShellCode | None, usage: ProgramUsage, state: ShellState
    ) -> None:
        outer = self.input
        self.depth += 1
        self.input = Input(outer.downloaded)
        for launch in usage.launches:
            source = " ".join(word.text for word in launch.words)[:_SOURCE_LENGTH]
            inner = ProgramCall(source, launch.words, Redirects(), call.assignments, outer.downloaded)
            self.call(inner, replace(state, folders=enter(state.folders, launch.folder)))
        if code and code.source != "file":
            self._code(code, call, outer, state)
        self.input = outer
        self.depth -= 1

    def _code(self, code: ShellCode, call: ProgramCall, piped: Input, state: ShellState) -> None:
        self.doubt(code.opaque)
        text = {"text": code.text, "input": call.redirects.input}.get(code.source)
        if text is None:
            if code.source == "input" and call.redirects.input_is_file:
                return
            self.doubt("A shell reads its commands from a pipe.")
            if self.input.downloaded or call.holds_download or call.redirects.connects:
                self.hazards[DOWNLOAD_TO_SHELL] = None
            self.text(" ".join(word.text for word in piped.files if word.literal), state)
            return
        if not text.literal:
            self.doubt("The code that a shell runs is computed.")
            # A download that only supplies an argument to the code is not run.
            if call.holds_download and text.pattern.strip() in ("", "*"):
                self.hazards[DOWNLOAD_TO_SHELL] = None
        if code.differs_from_bash(text.text):
            self.doubt("It gives sh code that only bash is sure to read as intended.")
        self.text(text.text, with_arguments(state, code.arguments, first=0))


def allowance(text: str) -> int:
    """Enough work to go through `text` once, with room to spare."""
    return 100 + 6 * len(text)


def with_arguments(state: ShellState, arguments: Sequence[Word], first: int) -> ShellState:
    """Set `$1` and the like, up to the first word that may not be exactly one argument."""
    state = replace(state, variables={k: v for k, v in state.variables.items() if not k.isdigit()})
    for number, word in enumerate(arguments[:9], first):
        if not word.literal:
            break
        state = state.assign(str(number), value_of(word))
    return state


def located(uses: Iterable[PathUse], folders: Folders) -> list[PathUse]:
    kept = [use for use in uses if not is_stream(use)]
    if folders == (".",):
        return kept
    return [use if use.path.startswith(("/", "~")) else use._replace(folders=folders) for use in kept]


def _enter_all(
    start: Folders, targets: Sequence[Word], words: Sequence[Word]
) -> tuple[Folders, list[PathUse]]:
    """Follow options such as `git -C`, and return where they lead and the paths on the way."""
    folders, uses = start, []
    for target in targets:
        uses += located(paths([target], names_only=True), folders)
        # Unlike `cd`, a program follows links before it goes up.
        climbs_back = ".." in target.text.lstrip("./") or (".." in target.text and folders != (".",))
        folders = None if climbs_back else enter(folders, target)
    # The shell expands `$PWD` and patterns before the program moves.
    if targets and start and folders and any(word.pattern for word in words):
        folders = tuple(dict.fromkeys(folders + start))
    return folders, uses


def _shell_usage(code: ShellCode, words: Sequence[Word]) -> ProgramUsage:
    if code.transparent:
        return ProgramUsage(True, runs_code=True)
    return ProgramUsage(
        False, possible_paths(word for word in words[1:] if word is not code.text), runs_code=True
    )


def _command(call: ProgramCall, wrapped: Unwrapped, usage: ProgramUsage, uses: Sequence[PathUse]) -> Command:
    words = tuple(wrapped.levels[wrapped.visible])
    assignments = [*call.assignments, *wrapped.assignments]
    # `IFS= read` changes how that one builtin splits, and nothing else.
    kept = [
        word.text
        for word in assignments
        if not (harmless_to_export(word) or (word.text.startswith("IFS=") and words[0].text == "read"))
    ]
    allow_words = (*kept, *(word.text for word in words))
    known = call.redirects.plain and all(use.folders is not None for use in uses)
    documents = call.redirects.documents
    return Command(
        call.source,
        words,
        allow_words,
        tuple(dict.fromkeys([allow_words, *wrapped.spellings()])),
        read_only=usage.read_only and wrapped.transparent and known and not kept and words[0].literal,
        runs_code=usage.runs_code or not wrapped.transparent,
        stdin_text="".join(word.text for word in documents) if documents else None,
        paths=tuple(dict.fromkeys(uses)),
    )
