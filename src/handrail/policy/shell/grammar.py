"""Gives tokens their structure with tree-sitter-bash, and checks the tree that it returns."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from handrail.policy.shell.syntax import (
    COMMAND,
    FUNCTION,
    INVALID,
    AndOr,
    Compound,
    Function,
    RawWord,
    Script,
    ShellPipeline,
    Simple,
    Statement,
    Token,
    Unclear,
)

# The grammar's recovery from errors takes quadratic time, so one statement may only be so long.
MAX_TOKENS = 4000

_BASH = Language(tree_sitter_bash.language())
_COMPOUND = {
    "subshell", "compound_statement", "if_statement", "while_statement", "for_statement", "case_statement",
    "function_definition",
}  # fmt: skip
# The grammar nests lists and pipelines in the wrong order, so they are flattened and grouped again.
_FLATTENED = {
    "program", "list", "pipeline", "command", "command_name", "do_group", "elif_clause", "else_clause",
    "case_item",
}  # fmt: skip
_OPERATORS = {";", "&", "&&", "||", "|"}

# The positions of tokens, with a tuple for each compound statement.
Shape = tuple["int | Shape", ...]


def parse(tokens: list[Token]) -> Script:
    texts = tuple(token.text for token in tokens)
    if texts in ((COMMAND,), (COMMAND, ";")):
        return [AndOr([ShellPipeline([_statement(0, tokens)], negated=tokens[0].negated)])]
    return _script(_shape(texts), tokens)


@lru_cache(maxsize=256)
def _shape(texts: tuple[str, ...]) -> Shape:
    # A parser belongs to the thread that made it, and a new one costs little.
    root = Parser(_BASH).parse(" ".join(texts).encode()).root_node
    starts = accumulate((len(text) + 1 for text in texts[:-1]), initial=0)
    unseen = {start: position for position, start in enumerate(starts)}
    if root.has_error:
        raise Unclear(INVALID)
    shape = tuple(_flatten(root, unseen))
    if unseen:
        raise Unclear(INVALID)
    return shape


def _flatten(parent: Node, unseen: dict[int, int]) -> Iterator[int | Shape]:
    stack = parent.children[::-1]
    while stack:
        node = stack.pop()
        if node.type in _COMPOUND:
            yield tuple(_flatten(node, unseen))
        elif node.type in _FLATTENED:
            stack += node.children[::-1]
        elif node.child_count:
            raise Unclear(INVALID)
        elif node.start_byte in unseen:
            yield unseen.pop(node.start_byte)


def _script(shape: Shape, tokens: list[Token]) -> Script:
    """Group statements by the operators between them."""
    script: Script = []
    operator = ";"
    for item in shape:
        text = tokens[item].text if isinstance(item, int) else COMMAND
        if (text in _OPERATORS) == bool(operator):
            raise Unclear(INVALID)
        if text in _OPERATORS:
            operator = text
            if text == "&":
                script[-1] = replace(script[-1], background=True)
            continue
        if operator in (";", "&"):
            script.append(AndOr([]))
        if operator != "|":
            script[-1].pipelines.append(ShellPipeline([], operator, _first(item, tokens).negated))
        script[-1].pipelines[-1].stages.append(_statement(item, tokens))
        operator = ""
    if operator in ("&&", "||", "|"):
        raise Unclear(INVALID)
    return script


def _first(item: int | Shape, tokens: list[Token]) -> Token:
    return tokens[item] if isinstance(item, int) else _first(item[0], tokens)


def _statement(item: int | Shape, tokens: list[Token]) -> Statement:
    first = _first(item, tokens)
    if isinstance(item, int):
        if first.text != COMMAND or first.content is None:
            raise Unclear(INVALID)
        return first.content
    if first.text == FUNCTION:
        if isinstance(body := _statement(item[-1], tokens), Function):
            raise Unclear(INVALID)
        return Function(first.name, body)
    blocks: list[tuple[str, list[int | Shape]]] = []
    words: list[RawWord] = []
    for inner in item[:-1]:
        token = _first(inner, tokens)
        if isinstance(inner, int) and token.text != COMMAND and token.text not in _OPERATORS:
            blocks.append((token.text, []))
            words += token.content.words if token.content else []
        else:
            blocks[-1][1].append(inner)
    closer = _first(item[-1], tokens).content
    if not isinstance(closer, Simple) or closer.words:
        raise Unclear(INVALID)
    return Compound(
        [(text, _script(tuple(items), tokens)) for text, items in blocks], first.name, words, closer
    )
