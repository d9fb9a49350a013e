"""Follows a script's control flow, keeping track of the working folder and of known variables."""

import re
from collections.abc import Iterable, Sequence

from handrail.policy.shell.environment import harmless_to_export, harmless_to_set
from handrail.policy.shell.expansion import expand, expand_whole, value_of
from handrail.policy.shell.judge import COMPUTED_PROGRAM, Call, Input, Judge, located, with_arguments
from handrail.policy.shell.lexer import ASSIGNMENT, parse
from handrail.policy.shell.model import Word
from handrail.policy.shell.redirects import Redirects
from handrail.policy.shell.salvage import salvage
from handrail.policy.shell.state import Outcome, State
from handrail.policy.shell.syntax import (
    CASE,
    FOR,
    AndOr,
    Compound,
    Evaluation,
    Function,
    Part,
    Pipeline,
    RawWord,
    Script,
    Simple,
    Statement,
    Unclear,
)
from handrail.policy.shell.usage import patterns

_MAX_UNROLLED = 32
_DEFINED = Part("text", "")


class Walker(Judge):
    def __init__(self, budget: int) -> None:
        super().__init__(budget)
        self.functions: dict[str, dict[int, Statement]] = {}
        self.jumped: State | None = None
        """What is true wherever a `break`, `continue` or `return` has been seen."""

    def text(self, text: str, state: State) -> None:
        self.spend(len(text))
        try:
            script = parse(text, self.depth)
        except Unclear as unclear:
            self.doubt(str(unclear))
            script = salvage(text)
        self.script(script, state)

    def script(self, script: Script, state: State) -> Outcome:
        self.depth += 1
        outcome = Outcome(state, state)
        for item in script:
            state = outcome.either
            outcome = self._and_or(item, state)
            if item.background:
                self.background = True
                outcome = Outcome(state, state)
        self.depth -= 1
        return outcome

    def _and_or(self, item: AndOr, state: State) -> Outcome:
        success, failure = self._pipeline(item.pipelines[0], state)
        for pipeline in item.pipelines[1:]:
            if pipeline.before == "&&":
                success, failed = self._pipeline(pipeline, success)
                failure = failure.merge(failed)
            else:
                succeeded, failure = self._pipeline(pipeline, failure)
                success = success.merge(succeeded)
        return Outcome(success, failure)

    def _pipeline(self, pipeline: Pipeline, state: State) -> Outcome:
        if len(pipeline.stages) == 1:
            outcome = self._statement(pipeline.stages[0], state)
            return Outcome(outcome.failure, outcome.success) if pipeline.negated else outcome
        outer, downloads = self.input, self.downloads
        for stage in pipeline.stages:
            # Only a lone command is sure to get the list, and to print nothing but its own.
            direct = isinstance(stage, Simple) and all(r.operator in (">", ">>") for r in stage.redirects)
            self.input = Input(self.input.downloaded, self.input.files if direct else ())
            self._statement(stage, state)
            self.input = Input(outer.downloaded or self.downloads > downloads, self.listed if direct else ())
        self.input = outer
        return Outcome(state, state)

    def _statement(self, statement: Statement, state: State) -> Outcome:
        self.spend(1)
        self.listed = ()
        if isinstance(statement, Simple):
            return self._simple(statement, state)
        if isinstance(statement, Compound):
            return self._compound(statement, state)
        self._define(statement, state)
        state = state.assign(f"{statement.name}()", _DEFINED)
        return Outcome(state, state)

    def _define(self, function: Function, state: State) -> None:
        """The body is judged here too, since bash calls some functions by itself."""
        self.functions.setdefault(function.name, {})[id(function)] = function.body
        self._statement(function.body, State(state.folders, {}))

    def _simple(self, simple: Simple, state: State) -> Outcome:
        downloads = self.downloads
        raw = [*simple.words, *(redirect.target for redirect in simple.redirects)]
        state = self._substitute(raw, state)
        words = self._words(simple.words, state)
        after, assignments = self._assign(simple.assignments, state, keep=not words)
        # Without a command, the assignments are made before the redirects are expanded.
        redirects = self._redirects(simple, state if words else state.merge(after))
        call = Call(simple.source, words, redirects, assignments, self.downloads > downloads)
        if words:
            outcome = self._run(simple, call, after)
        else:
            self._bare(call, state)
            outcome = Outcome(after, after)
        self._feed(raw, state, downloads)
        if simple.redirects and words:
            return Outcome(outcome.success, outcome.failure.merge(after))
        return outcome

    def _words(self, raw: Sequence[RawWord], state: State) -> list[Word]:
        first = raw[0].bare if raw else ""
        words = []
        for word in raw:
            if first == "[[" or (first in ("export", "local") and ASSIGNMENT.match(word.start)):
                expanded = [expand_whole(word, state.variables)]
            else:
                expanded = expand(word, state.variables)
            if not word.bare or len(expanded) > 1:
                self.spend(sum(len(word.text) + 1 for word in expanded) // 2)
            words += expanded
        return words

    def _bare(self, call: Call, state: State) -> None:
        kept = [
            word.text
            for word in call.assignments
            if not (harmless_to_export(word) or _is_ordinary(word.text.partition("=")[0].rstrip("+")))
        ]
        uses = self.redirected(call.redirects, state)
        known = call.redirects.plain and all(use.folders is not None for use in uses)
        self.note(call.source, kept, known and not kept, uses)

    def _run(self, simple: Simple, call: Call, state: State) -> Outcome:
        name = call.words[0].text
        if any(
            part.kind == "variable" and part.name not in ("HOME", "PWD") for part in simple.words[0].parts
        ):
            self.doubt(COMPUTED_PROGRAM)
        if name in ("break", "continue", "return", "command", "builtin"):
            self.jumped = state.merge(self.jumped or state)
        if name in self.functions:
            return self._call_function(call, state)
        outcome = self.call(call, state)
        if name == "export" and all(ASSIGNMENT.match(word.start) for word in simple.words[1:]):
            state = outcome.success
            for word in call.words[1:]:
                key, _, value = word.text.partition("=")
                if word.literal and _is_ordinary(key) and "~" not in value:
                    state = state.assign(key, value_of(Word(value)))
            return Outcome(state, state)
        return outcome

    def _call_function(self, call: Call, state: State) -> Outcome:
        name = call.words[0].text
        if f"{name}()" in state.variables:
            after = state
            self._bare(call._replace(assignments=()), state)
            if call.assignments:
                self.note(call.source, [word.text for word in call.assignments], False)
        else:
            after = state.merge(self.call(call, state).either)
        outer = self.input
        self.input = Input(outer.downloaded)
        self.depth += 1
        for body in list(self.functions[name].values()):
            after = after.merge(self._statement(body, with_arguments(state, call.words[1:], 1)).either)
        self.depth -= 1
        self.input, self.listed = outer, ()
        after = after.merge(self.jumped or after)
        return Outcome(after, after)

    def _assign(self, raw: Sequence[RawWord], state: State, keep: bool) -> tuple[State, list[Word]]:
        assignments = []
        for word in raw:
            state = self._substitute([word], state)
            self._feed([word], state, self.downloads)
            target, _, rest = word.start.partition("=")
            parts = (Part("text", rest), *word.parts[1:]) if rest else word.parts[1:]
            value = expand_whole(RawWord(parts), state.variables)
            self.spend(len(value.text))
            assignments.append(Word(f"{target}={value.text}", value.computed))
            known = keep and _is_ordinary(target) and ":~" not in value.text
            state = state.assign(target.rstrip("+"), value_of(value) if known else None)
            if target == "IFS" and keep:
                state = state._replace(variables={})
        return state, assignments

    def _redirects(self, simple: Simple, state: State) -> Redirects:
        redirects = Redirects()
        for redirect in simple.redirects:
            if redirect.operator.startswith("<<"):
                body = expand_whole(redirect.target, state.variables)
                self.spend(len(body.text) // 8)
                ending = "\n" if redirect.operator == "<<<" else ""
                redirects.add_document(redirect.descriptor, body._replace(text=body.text + ending))
            else:
                for target in self._words([redirect.target], state):
                    redirects.add(redirect.descriptor, redirect.operator, target)
        return redirects

    def _substitute(self, words: Iterable[RawWord], state: State) -> State:
        """Judge what runs while the words are expanded."""
        outer = self.input
        for nested in (nested for word in words for nested in word.nested):
            if isinstance(nested, Evaluation):
                state = self._evaluate(nested, state)
            elif not nested.fed:
                self.input = Input(outer.downloaded)
                self.script(nested.script, state)
        self.input = outer
        return state

    def _feed(self, words: Iterable[RawWord], state: State, downloads: int) -> None:
        """Judge each `>(...)`, whose input is what the command wrote."""
        outer, listed = self.input, self.listed
        for nested in (nested for word in words for nested in word.nested):
            if not isinstance(nested, Evaluation) and nested.fed:
                self.input = Input(outer.downloaded or self.downloads > downloads)
                self.script(nested.script, state)
                listed = ()
        self.input, self.listed = outer, listed

    def _evaluate(self, evaluation: Evaluation, state: State) -> State:
        """Arithmetic takes a variable's value as an expression, and runs any `$(...)` in its subscripts."""
        self.spend(len(evaluation.source))
        expression = evaluation.expression
        if expression is not None and not re.search(
            r"[`\[]|\$[^A-Za-z_]|(?<![=!<>])=(?!=)|<<=|>>=|\+\+|--", expression
        ):
            names = re.findall(r"[A-Za-z_]\w*", expression)
            if all((value := state.variables.get(name)) and _is_number(value) for name in names):
                return state
        self.note(evaluation.source, [evaluation.source], False)
        if any("$(" in value.text or "`" in value.text for value in state.variables.values()):
            self.doubt("It evaluates a variable that holds a command.")
        return state._replace(variables={})

    def _compound(self, compound: Compound, state: State) -> Outcome:
        outer, downloads = self.input, self.downloads
        targets = [redirect.target for redirect in compound.closer.redirects]
        if targets:
            state = self._substitute(targets, state)
            self._bare(Call(compound.closer.source, (), self._redirects(compound.closer, state)), state)
        self.input = Input(outer.downloaded or self.downloads > downloads)
        outcome = self._body(compound, state)
        self.input = outer
        self._feed(targets, state, downloads)
        return Outcome(outcome.success, outcome.failure.merge(state)) if targets else outcome

    def _body(self, compound: Compound, state: State) -> Outcome:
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
        return Outcome(state, state)

    def _if(self, compound: Compound, state: State) -> State:
        tested = Outcome(state, state)
        after = state._replace(live=False)
        for keyword, script in compound.blocks:
            if keyword == "then":
                after = after.merge(self.script(script, tested.success).either)
            else:
                tested = self.script(script, tested.failure)
        return after.merge(tested.either if compound.blocks[-1][0] == "else" else tested.failure)

    def _case(self, compound: Compound, state: State) -> State:
        state = self._substitute(compound.words, state)
        # A branch may fall through to the next, whose patterns are expanded only then.
        for _, script in compound.blocks:
            state = state.merge(self.script(script, state).either)
        self._substitute(compound.words[1:], state)
        self._feed(compound.words, state, self.downloads)
        return state

    def _for(self, compound: Compound, state: State) -> State:
        name, body = compound.name, compound.blocks[-1][1]
        state = self._substitute(compound.words, state)
        self._feed(compound.words, state, self.downloads)
        words = self._words(compound.words, state)
        ordinary = not name or _is_ordinary(name) or name == "_"
        listed = located(patterns(words, names_only=True), state.folders)
        if listed or not ordinary:
            known = all(use.folders is not None for use in listed)
            self.note(f"for {name}", [] if ordinary else [f"{name}="], ordinary and known, listed)
        if not words or len(words) > _MAX_UNROLLED or not _is_ordinary(name):
            return self._repeat([body], state.assign(name, None), name)
        for word in words:
            if word.literal:
                state = self.script(body, state.assign(name, value_of(word))).either
                state = state.merge(self.jumped or state)
            else:
                state = self._repeat([body], state, name, value_of(word))
        return state

    def _repeat(
        self, scripts: Sequence[Script], state: State, name: str = "", value: Part | None = None
    ) -> State:
        """Walk a loop until one more turn tells nothing new."""
        while True:
            current, after = state.assign(name, value), state
            for script in scripts:
                current = self.script(script, current).either
                after = after.merge(current)
            after = after.merge(self.jumped or after)
            if after == state:
                return state
            state = after if after.folders == state.folders else after._replace(folders=None)


def _is_ordinary(name: str) -> bool:
    return harmless_to_set(name) and not harmless_to_export(Word(f"{name}="))


def _is_number(value: Part) -> bool:
    return value.kind == "text" and not value.name and value.text.isdigit()
