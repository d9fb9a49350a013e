"""Expands the words, assignments and redirects of a simple command, judging what runs on the way."""

import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from handrail.policy.shell.environment import harmless_to_set, is_ordinary
from handrail.policy.shell.expansion import expand, expand_whole, value_of
from handrail.policy.shell.judge import COMPUTED_PROGRAM, CommandJudge, Input, ProgramCall
from handrail.policy.shell.lexer import ASSIGNMENT
from handrail.policy.shell.model import Word
from handrail.policy.shell.redirects import Redirects
from handrail.policy.shell.state import Branches, ShellState
from handrail.policy.shell.syntax import Evaluation, Part, RawWord, Script, Simple, Substitution

# Arithmetic that assigns, indexes, or builds a name out of pieces.
_INVOLVED = r"""[`"\[]|\$[^A-Za-z_]|\w\$|(?<![=!<>])=(?!=)|<<=|>>=|\+\+|--"""


class SimpleWalker(CommandJudge):
    def __init__(self, budget: int, plain_names: bool) -> None:
        super().__init__(budget)
        self._plain_names = plain_names
        self.holding_downloads: set[str] = set()

    @abstractmethod
    def script(self, script: Script, state: ShellState) -> Branches: ...

    @abstractmethod
    def run(self, call: ProgramCall, state: ShellState) -> Branches:
        """Judge a call of a function, a builtin or a program."""

    def simple(self, simple: Simple, state: ShellState) -> Branches:
        downloads = self.downloads
        targets = [redirect.target for redirect in simple.redirects]
        state = self.substitute(simple.words, state)
        words = self.words(simple.words, state)
        if self._plain_names:
            # As `./*.py`, it cannot become an option.
            words = [w._replace(pattern=f"./{w.pattern}") if _starts_wild(w) else w for w in words]
        after, assignments = self._assign(simple.assignments, state, keep=not words)
        # Whether redirects see the assignments depends on the command and on the version of bash.
        around = state.merge(after)
        if self.substitute(targets, around) is not around:
            around = after = replace(after, variables={})
        call = ProgramCall(
            simple.source, words, self.redirects(simple, around), assignments, self.downloads > downloads
        )
        if words:
            outcome = self._with_words(simple, call, after)
        else:
            self.without_program(call, state)
            outcome = Branches(after, after)
        self.feed([*simple.assignments, *simple.words, *targets], around, downloads)
        # A redirect that fails keeps the command from running.
        return Branches(outcome.success, outcome.failure.merge(after)) if targets else outcome

    def words(self, raw: Sequence[RawWord], state: ShellState) -> list[Word]:
        first = raw[0].bare if raw else ""
        words = []
        for word in raw:
            if first == "[[" or (first in ("export", "local") and ASSIGNMENT.match(word.start)):
                expanded = [expand_whole(word, state.variables)]
            else:
                expanded = expand(word, state.variables)
            self.spend(sum(len(word.text) + 1 for word in expanded), words=len(expanded))
            words += expanded
            if self._plain_names and any(map(_starts_wild, expanded)):
                # Nothing is known of the names in a computed folder, and `..` is never taken on trust.
                self.assumes_plain.update(dict.fromkeys(state.folders or ("..",)))
        return words

    def redirects(self, simple: Simple, state: ShellState) -> Redirects:
        redirects = Redirects()
        for redirect in simple.redirects:
            if redirect.operator.startswith("<<"):
                body = expand_whole(redirect.target, state.variables)
                self.spend(len(body.text))
                ending = "\n" if redirect.operator == "<<<" else ""
                redirects.add_document(redirect.descriptor, body._replace(text=body.text + ending))
            else:
                for target in self.words([redirect.target], state):
                    redirects.add(redirect.descriptor, redirect.operator, target)
        return redirects

    def without_program(self, call: ProgramCall, state: ShellState) -> None:
        """Record assignments and redirects that stand by themselves."""
        kept = [word.text for word in call.assignments if not harmless_to_set(word)]
        uses = self.redirected(call.redirects, state)
        known = call.redirects.plain and all(use.folders is not None for use in uses)
        self.note(call.source, kept, known and not kept, uses)

    def substitute(self, words: Sequence[RawWord], state: ShellState) -> ShellState:
        """Judge what runs while the words are expanded."""
        if self.holding_downloads:
            self.downloads += any(part.name in self.holding_downloads for w in words for part in w.parts)
        outer = self.input
        for nested in _nested(words):
            if isinstance(nested, Evaluation):
                state = self._evaluate(nested, state)
            elif not nested.fed:
                self.input = Input(outer.downloaded)
                self.script(nested.script, state)
        self.input = outer
        return state

    def feed(self, words: Sequence[RawWord], state: ShellState, downloads: int) -> None:
        """Judge each `>(...)`, whose input is what the command wrote."""
        outer = self.input
        for nested in _nested(words):
            if isinstance(nested, Substitution) and nested.fed:
                self.input = Input(outer.downloaded or self.downloads > downloads)
                self.script(nested.script, replace(state, variables={}))
                self.listed = ()
        self.input = outer

    def _with_words(self, simple: Simple, call: ProgramCall, state: ShellState) -> Branches:
        program = simple.words[0]
        if any(part.kind == "variable" and part.name not in ("HOME", "PWD") for part in program.parts):
            self.doubt(COMPUTED_PROGRAM)
        outcome = self.run(call, state)
        if program.bare != "export" or not all(ASSIGNMENT.match(word.start) for word in simple.words[1:]):
            return outcome
        state = outcome.either
        for word in call.words[1:]:
            name, _, value = word.text.partition("=")
            if word.literal and is_ordinary(name) and "~" not in value:
                state = state.assign(name, value_of(Word(value)))
        return Branches(state, state)

    def _assign(self, raw: Sequence[RawWord], state: ShellState, keep: bool) -> tuple[ShellState, list[Word]]:
        assignments = []
        for word in raw:
            downloads = self.downloads
            state = self.substitute([word], state)
            target, _, rest = word.start.partition("=")
            parts = (Part("text", rest), *word.parts[1:]) if rest else word.parts[1:]
            value = expand_whole(RawWord(parts), state.variables)
            self.spend(len(value.text))
            assignments.append(Word(f"{target}={value.text}", value.computed))
            known = keep and is_ordinary(target) and ":~" not in value.text
            state = state.assign(target.rstrip("+"), value_of(value) if known else None)
            if self.downloads > downloads:
                self.holding_downloads.add(target)
            if target.rstrip("+") == "IFS" and keep:
                state = replace(state, variables={})
        return state, assignments

    def _evaluate(self, evaluation: Evaluation, state: ShellState) -> ShellState:
        """Arithmetic takes a variable's value as an expression, and runs any `$(...)` in its subscripts."""
        self.spend(len(evaluation.source))
        expression = evaluation.expression
        if expression is not None and not re.search(_INVOLVED, expression):
            values = map(state.variables.get, re.findall(r"[A-Za-z_]\w*", expression))
            if all(value and value == Part("text", value.text) and value.text.isdigit() for value in values):
                return state
        self.note(evaluation.source, [evaluation.source], read_only=False)
        if any("$(" in value.text or "`" in value.text for value in state.variables.values()):
            self.doubt("It evaluates a variable that holds a command.")
        return replace(state, variables={})


def _starts_wild(word: Word) -> bool:
    return word.glob and not word.computed and word.pattern.startswith(("*", "?", "["))


def _nested(words: Iterable[RawWord]) -> Iterator[Substitution | Evaluation]:
    return (nested for word in words for nested in word.nested)
