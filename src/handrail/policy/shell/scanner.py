"""Reads one word by bash's rules for quotes and expansions, in a single pass."""

import re
from abc import ABC, abstractmethod
from typing import Self

from handrail.policy.shell.syntax import (
    MAX_COMMANDS,
    MAX_DEPTH,
    MAX_WORDS,
    TOO_DEEP,
    TOO_MANY,
    TOO_MANY_WORDS,
    Evaluation,
    Part,
    RawWord,
    Script,
    Substitution,
    Unclear,
)

_UNQUOTED = re.compile(r"""[^ \t\n|&;()<>\\'"`$]+""")
_ORDINARY = re.compile(r"""[^\\'"`$(){}<>]+""")
_IN_QUOTES = re.compile(r"""[^\\"`$]+""")
_PARAMETER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*|[0-9@*#?$!-]")
# The forms of ${...} that neither assign nor evaluate a variable's content.
_INERT = r"(?a)#?(\w+|[@*#?$!-])(\[(\d+|[@*])\])?(\Z|:?[-+?]|[#%/^,]|:[ \d-]+(:[ \d-]+)?\Z)"
_BUILDS_SYNTAX = "Brace expansion may put together a further expansion."
_ESCAPE = r"(?s)\\(x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{1,4}|U[0-9a-fA-F]{1,8}|[0-7]{1,3}|.)"
_ESCAPED = dict(zip("abeEfnrtv\\'\"?", "\a\b\x1b\x1b\f\n\r\t\v\\'\"?", strict=True))


class Scanner(ABC):
    def __init__(self, text: str, depth: int = 0) -> None:
        self.text = text
        self.at = 0
        self.depth = depth
        self.commands = 0
        self._pieces = 0
        self.nested: list[Substitution | Evaluation] = []

    @abstractmethod
    def script(self, closed: bool) -> Script:
        """Read commands up to the end of the text, or past the `)` that ends a substitution."""

    def peek(self, length: int = 1) -> str:
        return self.text[self.at : self.at + length]

    def take(self, text: str) -> bool:
        if found := self.text.startswith(text, self.at):
            self.at += len(text)
        return found

    def match(self, pattern: re.Pattern[str]) -> str:
        if not (found := pattern.match(self.text, self.at)):
            return ""
        self.at = found.end()
        return found[0]

    def word(self) -> RawWord:
        """Read a word, which has no parts if there is none here."""
        outer, self.nested = self.nested, []
        parts: list[Part] = []
        while True:
            pieces = [self.match(_UNQUOTED)]
            while self.take("\\\n"):
                pieces.append(self.match(_UNQUOTED))
            if text := "".join(pieces):
                # Between `Z` and `a` lie the backslash and the backtick.
                if ".." in text and re.search(r"\{([A-Z]\.\.[a-z]|[a-z]\.\.[A-Z])", text):
                    raise Unclear(_BUILDS_SYNTAX)
                self._count_piece()
                parts.append(Part("text", text))
            if not (special := self._special()):
                break
            parts += special
        nested, self.nested = self.nested, outer
        return RawWord(tuple(parts), tuple(nested))

    def document(self, body: str) -> RawWord:
        """Read the body of a here-document whose delimiter is not quoted."""
        inner = self._within(body)
        return RawWord(tuple(inner._double_quoted(end="")), tuple(inner.nested))

    def arithmetic(self) -> Evaluation:
        """Read from after `((` to after `))`."""
        start, level = self.at, 0
        while level or not self.take("))"):
            char = self.peek()
            level += (char == "(") - (char == ")")
            if level < 0 or char in ("", "'", "\\"):
                raise Unclear("An arithmetic expression has no clear end.")
            if char in '"`$':
                self._special(quoted=True)
            elif not self.match(_ORDINARY):
                self.at += 1
        expression = self.text[start : self.at - 2]
        return Evaluation(f"(({expression}))", expression)

    def count_command(self) -> None:
        self.commands += 1
        if self.commands > MAX_COMMANDS:
            raise Unclear(TOO_MANY)

    def _count_piece(self) -> None:
        self._pieces += 1
        if self._pieces > MAX_WORDS:
            raise Unclear(TOO_MANY_WORDS)

    def _substitute(self, script: Script, fed: bool = False) -> None:
        self.count_command()
        self.nested.append(Substitution(script, fed))

    def _within(self, text: str) -> Self:
        return type(self)(text, self.depth)

    def _special(self, quoted: bool = False) -> list[Part]:
        """Read a quotation or an expansion, if one starts here."""
        char = self.peek()
        if not char or char not in "\\'\"`$<>" or (char in "<>" and self.peek(2)[1:] != "("):
            return []
        if self.depth >= MAX_DEPTH:
            raise Unclear(TOO_DEEP)
        self._count_piece()
        self.depth += 1
        self.at += 1
        parts = self._after(char, quoted)
        self.depth -= 1
        return parts

    def _after(self, char: str, quoted: bool) -> list[Part]:
        start = self.at - 1
        if char == "\\":
            self.at += len(escaped := self.peek())
            return [Part("text", escaped or "\\", True)]
        if char == "'":
            return [Part("text", self._until(r"[^']*+'"), True)]
        if char == '"':
            return self._double_quoted(end='"')
        if char == "`":
            return [self._backticks(quoted)]
        if char == "$":
            return self._dollar(quoted)
        self.at += 1
        self._substitute(self.script(closed=True), fed=char == ">")
        return [Part("pipe", self.text[start : self.at])]

    def _until(self, pattern: str) -> str:
        if not (text := self.match(re.compile(pattern, re.S))):
            raise Unclear("A quotation is never closed.")
        return text[:-1]

    def _double_quoted(self, end: str) -> list[Part]:
        parts = [Part("text", self.match(_IN_QUOTES), True)]
        while (char := self.peek()) != end:
            if not char:
                raise Unclear("A quotation is never closed.")
            if char == "`" and not end:
                self.at += 1
                parts.append(self._backticks(quoted=False)._replace(quoted=True))
            elif char in "`$":
                parts += self._special(quoted=True)
            else:
                parts.append(Part("text", self._quoted_character(end), True))
            if text := self.match(_IN_QUOTES):
                parts.append(Part("text", text, True))
        self.at += len(end)
        return parts

    def _quoted_character(self, end: str) -> str:
        pair = self.peek(2)
        if len(pair) == 2 and pair[0] == "\\" and pair[1] in "\\$`\n" + end:
            self.at += 2
            return pair[1].strip("\n")
        self.at += 1
        return pair[0]

    def _backticks(self, quoted: bool) -> Part:
        body = self._until(r"(?:[^\\`]|\\.)*+`")
        escape = r'\\(?:([\\$`"])|\n)' if quoted else r"\\(?:([\\$`])|\n)"
        self._substitute(self._within(re.sub(escape, r"\1", body)).script(closed=False))
        return _output(f"`{body}`", quoted)

    def _dollar(self, quoted: bool) -> list[Part]:
        start = self.at - 1
        if self.take("(("):
            self.nested.append(self.arithmetic())
            return [Part("computed", self.text[start : self.at], True)]
        if self.take("("):
            self._substitute(self.script(closed=True))
            return [_output(self.text[start : self.at], quoted)]
        if self.take("{"):
            return [self._braced(quoted)]
        if not quoted and self.take("'"):
            return [Part("text", re.sub(_ESCAPE, _unescape, self._until(r"(?:[^\\']|\\.)*+'")), True)]
        if not quoted and self.take('"'):
            return self._double_quoted(end='"')
        name = self.match(_PARAMETER)
        if self.peek(2) == "\\\n" and not (name and self.peek(3)[2:] in " \t"):
            raise Unclear("An expansion is split across lines.")
        if not name and self.peek() == "[":
            raise Unclear("It uses the obsolete $[...].")
        if not name and not quoted and self.peek() in (",", "}"):
            raise Unclear(_BUILDS_SYNTAX)
        return [Part("variable", f"${name}", quoted, name) if name else Part("text", "$", True)]

    def _braced(self, quoted: bool) -> Part:
        start = self.at
        while not self.take("}"):
            char = self.peek()
            if not char:
                raise Unclear("A ${...} is never closed.")
            inner = self._special(quoted)
            # Within double quotes, bash pairs single quotes here and yet expands what is between them.
            if quoted and char == "'" and re.search(r'[$`"}\\]', inner[0].text):
                raise Unclear("The quotes inside a ${...} can be read in two ways.")
            if not inner and not self.match(_ORDINARY):
                self.at += 1
        body = self.text[start : self.at - 1]
        source = f"${{{body}}}"
        if body[:1] in " \t\n|\\" or (quoted and "$'" in body):
            raise Unclear("A ${...} means different things to different versions of bash.")
        if not re.match(_INERT, body):
            self.nested.append(Evaluation(source))
        if plain := re.fullmatch(r"(?as)(\w+)(?::?\?.*)?|(HOME|PWD)(?::?-.*|%/)", body):
            return Part("variable", source, quoted, plain[1] or plain[2])
        return Part("computed", source, quoted and "@" not in body)


def _output(source: str, quoted: bool) -> Part:
    if source in ("$(pwd)", "`pwd`"):
        return Part("variable", source, quoted, "PWD")
    return Part("computed", source, quoted)


def _unescape(found: re.Match[str]) -> str:
    code = found[1]
    if code[0] in "01234567":
        number = int(code, 8)
    elif code[0] in "xuU" and code[1:]:
        number = int(code[1:], 16)
    elif code in "cx":
        number = 0
    else:
        return _ESCAPED.get(code, found[0])
    if 0 < number < 0x80 or (code[0] in "uU" and 0 < number < 0x110000):
        return chr(number)
    raise Unclear("A $'...' holds bytes that are not text.")
