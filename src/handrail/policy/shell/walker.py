"""Follows a script's control flow, keeping track of the working folder and of known variables."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from handrail.policy.shell.environment import is_ordinary
from handrail.policy.shell.expansion import value_of
from handrail.policy.shell.judge import Input, ProgramCall, allowance, located, with_arguments
from handrail.policy.shell.lexer import parse
from handrail.policy.shell.salvage import salvage
from handrail.policy.shell.simple import SimpleWalker
from handrail.policy.shell.state import EXITS_ON_ERROR, PRESENT, Branches, ShellState
from handrail.policy.shell.syntax import (
    CASE,
    FOR,
    AndOr,
    Compound,
    Part,
    Script,
    ShellPipeline,
    Simple,
    Statement,
    Unclear,
)
from handrail.policy.shell.usage import patterns

_MAX_UNROLLED = 32
_MAY_JUMP = ("break", "continue", "return", "command", "builtin")


class Walker(SimpleWalker):
    def __init__(self, budget: int, plain_names: bool) -> None:
        super().__init__(budget, plain_names)
        self.functions: dict[str, dict[int, Statement]] = {}
        """Every body that a name may have."""
        self.jumped: ShellState | None = None
        """What is true at every `break`, `continue` and `return` of the current loop or function."""

    def text(self, text: str, state: ShellState) -> None:
        self.spend(len(text))
        try:
            script = parse(text, self.depth)
        except Unclear as unclear:
            self.doubt(str(unclear))
            script = salvage(text)
        judged: set[int] = set()
        for item in script:
            first = item.pipelines[0]
            alone = len(item.pipelines) == len(first.stages) == 1 and not item.background
            if alone and id(first.stages[0]) in judged:
                continue
            outcome = self.script([item], state)
            # Only here, outside any condition, is `set -e` sure to apply.
            checked = alone and isinstance(first.stages[0], Simple) and not first.negated
            stops = checked and EXITS_ON_ERROR in outcome.failure.variables
            before, state = state, outcome.success if stops else outcome.either
            if checked and state == before:
                judged.add(id(first.stages[0]))
            else:
                judged.clear()

    def search_roughly(self, text: str, state: ShellState) -> None:
        """Look for the floor in text that was too much to follow. No part can use up another's share."""
        self.functions.clear()
        for item in salvage(text):
            stages = item.pipelines[0].stages
            self.budget = sum(allowance(stage.source) for stage in stages if isinstance(stage, Simple))
            self.depth = self.statements = self.word_count = 0
            self.input = Input()
            with suppress(Unclear, RecursionError):
                state = self.script([item], state).either

    def script(self, script: Script, state: ShellState) -> Branches:
        self.depth += 1
        outcome = Branches(state, state)
        for item in script:
            state = outcome.either
            outcome = self._and_or(item, state)
            if item.background:
                outcome = Branches(state, state)
        self.depth -= 1
        return outcome

    def run(self, call: ProgramCall, state: ShellState) -> Branches:
        name = call.words[0].text
        if name in _MAY_JUMP:
            self.jumped = state.merge(self.jumped or state)
        return self._call_function(call, state) if name in self.functions else self.call(call, state)

    def _and_or(self, item: AndOr, state: ShellState) -> Branches:
        success, failure = self._pipeline(item.pipelines[0], state)
        for pipeline in item.pipelines[1:]:
            if pipeline.before == "&&":
                success, failed = self._pipeline(pipeline, success)
                failure = failure.merge(failed)
            else:
                succeeded, failure = self._pipeline(pipeline, failure)
                success = success.merge(succeeded)
        return Branches(success, failure)

    def _pipeline(self, pipeline: ShellPipeline, state: ShellState) -> Branches:
        if len(pipeline.stages) == 1:
            outcome = self._statement(pipeline.stages[0], state)
            return Branches(outcome.failure, outcome.success) if pipeline.negated else outcome
        outer, downloads = self.input, self.downloads
        for stage in pipeline.stages:
            # Only a lone command is sure to get a list of files, and to print nothing but its own.
            direct = isinstance(stage, Simple) and all(r.operator in (">", ">>") for r in stage.redirects)
            self.input = Input(self.input.downloaded, self.input.files if direct else ())
            self._statement(stage, state)
            self.input = Input(outer.downloaded or self.downloads > downloads, self.listed if direct else ())
        self.input = outer
        return Branches(state, state)

    def _statement(self, statement: Statement, state: ShellState) -> Branches:
        self.spend(1, statements=1)
        self.listed = ()
        if isinstance(statement, Simple):
            return self.simple(statement, state)
        if isinstance(statement, Compound):
            return self._compound(statement, state)
        self.functions.setdefault(statement.name, {})[id(statement)] = statement.body
        # The body is judged here too, since bash calls some functions by itself.
        self._statement(statement.body, ShellState(state.folders, {}))
        state = state.assign(f"{statement.name}()", PRESENT)
        return Branches(state, state)

    def _call_function(self, call: ProgramCall, state: ShellState) -> Branches:
        name = call.words[0].text
        if f"{name}()" in state.variables:
            after = state
            self.without_program(replace(call, assignments=()), state)
            self.note(
                call.source, [word.text for word in (*call.assignments, *call.words)], not call.assignments
            )
        else:
            after = state.merge(self.call(call, state).either)
        outer = self.input
        self.input = Input(outer.downloaded)
        with self._own_jumps():
            for body in list(self.functions[name].values()):
                after = after.merge(self._statement(body, with_arguments(state, call.words[1:], 1)).either)
            after = after.merge(self.jumped or after)
        self.input, self.listed = outer, ()
        return Branches(after, after)

    @contextmanager
    def _own_jumps(self) -> Iterator[None]:
        """Earlier jumps do not land here, though one from here may land further out."""
        outer, self.jumped = self.jumped, None
        yield
        if outer:
            self.jumped = outer.merge(self.jumped or outer)

    def _compound(self, compound: Compound, state: ShellState) -> Branches:
        outer, downloads = self.input, self.downloads
        closer = compound.closer
        targets = [redirect.target for redirect in closer.redirects]
        if targets:
            state = self.substitute(targets, state)
            self.without_program(ProgramCall(closer.source, (), self.redirects(closer, state)), state)
        self.input = Input(outer.downloaded or self.downloads > downloads)
        state = self.substitute(compound.words, state)
        with self._own_jumps():
            outcome = self._body(compound, state)
        self.input = outer
        self.feed([*compound.words, *targets], state.merge(outcome.either), downloads)
        return Branches(outcome.success, outcome.failure.merge(state)) if targets else outcome

    def _body(self, compound: Compound, state: ShellState) -> Branches:
        kind, first = compound.blocks[0]
        if kind == "{":
            return self.script(first, state)
        if kind == "(":
            self.script(first, state)
        elif kind == "if":
            state = self._if(compound, state)
        elif kind == CASE:
            state = self._case(compound, state)
        elif kind == FOR:
            state = self._for(compound, state)
        else:
            state = self._repeat([script for _, script in compound.blocks], state)
        return Branches(state, state)

    def _if(self, compound: Compound, state: ShellState) -> ShellState:
        tested = Branches(state, state)
        after = replace(state, live=False)
        for keyword, script in compound.blocks:
            if keyword == "then":
                after = after.merge(self.script(script, tested.success).either)
            else:
                tested = self.script(script, tested.failure)
        return after.merge(tested.either if compound.blocks[-1][0] == "else" else tested.failure)

    def _case(self, compound: Compound, state: ShellState) -> ShellState:
        # A branch may fall through to the next, whose patterns are expanded only then.
        for _, script in compound.blocks:
            state = state.merge(self.script(script, state).either)
        return self.substitute(compound.words[1:], state)

    def _for(self, compound: Compound, state: ShellState) -> ShellState:
        name, body = compound.name, compound.blocks[-1][1]
        words = self.words(compound.words, state)
        harmless = name in ("", "_") or is_ordinary(name)
        listed = located(patterns(words, names_only=True), state.folders)
        if listed or not harmless:
            known = all(use.folders is not None for use in listed)
            self.note(f"for {name}", [] if harmless else [f"{name}="], harmless and known, listed)
        if not words or len(words) > _MAX_UNROLLED or not is_ordinary(name):
            return self._repeat([body], state.assign(name, None), name)
        for word in words:
            if word.literal:
                state = self.script(body, state.assign(name, value_of(word))).either
                state = state.merge(self.jumped or state)
            else:
                state = self._repeat([body], state, name, value_of(word))
        return state

    def _repeat(
        self, scripts: Sequence[Script], state: ShellState, name: str = "", value: Part | None = None
    ) -> ShellState:
        """Walk a loop until one more turn tells nothing new."""
        while True:
            current, after = state.assign(name, value), state
            for script in scripts:
                current = self.script(script, current).either
                after = after.merge(current)
            after = after.merge(self.jumped or after)
            if after == state:
                return state
            state = after if after.folders == state.folders else replace(after, folders=None)
