"""Cuts a command line into operators, reserved words and simple commands.

tree-sitter-bash misreads words, redirects and here-documents without reporting an error, so they are
read here, every byte in turn, and the grammar is shown a placeholder for each simple command.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import dropwhile

from handrail.policy.shell import grammar
from handrail.policy.shell.scanner import Scanner
from handrail.policy.shell.syntax import (
    CASE,
    COMMAND,
    FOR,
    FUNCTION,
    INVALID,
    MAX_DEPTH,
    PATTERN,
    TOO_DEEP,
    Evaluation,
    Part,
    RawWord,
    Redirect,
    Script,
    Simple,
    Token,
    Unclear,
    bare_word,
)

ASSIGNMENT = re.compile(r"([A-Za-z_][A-Za-z0-9_]*)(\+?)=")
_BLANKS = re.compile(r"(?:[ \t]|\\\n)*+(?:#[^\n]*)?")
_OPERATOR = re.compile(r"&&|\|[|&]?|;;&?|;&?|&(?!>)|\)")
_REDIRECT = re.compile(r"&>>?|<<[<-]?|[<>]&|<>|>[>|]|[<>](?!\()")
_PLAIN_COMMAND = re.compile(r"[\w./=-]++(?: [\w./=-]++){0,8}+(?= ?(?:[;|\n]|&&))")
_SYNONYMS = {"|&": "|", ";&": ";;", ";;&": ";;"}
_OPENERS = {"(", "{", "if", "while", "until", FOR, CASE}
_CLOSERS = {")", "}", "fi", "done", "esac"}
_KEYWORDS = {"{", "if", "then", "elif", "else", "while", "until", "do"}


class Lexer(Scanner):
    def __init__(self, text: str, depth: int = 0) -> None:
        super().__init__(text, depth)
        self.documents: list[Redirect] = []
        self.in_substitution = False
        self.plain_commands: dict[str, Token] = {}
        """A command that is repeated is read once, and then judged once."""

    def script(self, closed: bool) -> Script:
        outer = self.documents, self.in_substitution
        start = self.at
        self.documents, self.in_substitution = [], closed
        statements = list(self._statements())
        if closed and _continues_after_document(token for tokens in statements for token in tokens):
            raise Unclear("Commands follow a here-document inside a substitution.")
        script = [item for tokens in statements for item in grammar.parse(tokens)]
        if self.documents or (outer[0] and self.text.find("\n", start, self.at) >= 0):
            raise Unclear("A here-document has no clear body.")
        self.documents, self.in_substitution = outer
        return script

    def _statements(self) -> Iterator[list[Token]]:
        """Yield the tokens of each outermost statement, which keeps the grammar's input short."""
        tokens: list[Token] = []
        level = 0
        while (token := self._token(tokens[-1].text if tokens else ";", level)) is not None:
            level += (token.text in _OPENERS) - (token.text in _CLOSERS)
            if level + self.depth > MAX_DEPTH:
                raise Unclear(TOO_DEEP)
            tokens.append(token)
            if len(tokens) > grammar.MAX_TOKENS:
                raise Unclear(f"One statement has more than {grammar.MAX_TOKENS:,} parts.")
            if level == 0 and token.text in (";", "&"):
                yield tokens
                tokens = []
        if tokens:
            yield tokens

    def _token(self, previous: str, level: int) -> Token | None:
        self.match(_BLANKS)
        if (previous == COMMAND or previous in _CLOSERS) and self._newline():
            return Token(";")
        self._skip_lines()
        if self.at >= len(self.text):
            if self.in_substitution:
                raise Unclear("A substitution is never closed.")
            return None
        if previous in (CASE, ";;"):
            return self._pattern()
        start = self.at
        operator = self.match(_OPERATOR)
        if operator == ")":
            return None if self.in_substitution and level == 0 else self._closer(")", start)
        if operator:
            return Token(_SYNONYMS.get(operator, operator))
        plain = self.match(_PLAIN_COMMAND)
        if plain in self.plain_commands:
            return self.plain_commands[plain]
        self.at = start
        self.count_command()
        token = self._command(piped=previous == "|")
        if token.text == COMMAND and token.content and token.content.source == plain:
            self.plain_commands[plain] = token
        return token

    def _command(self, piped: bool) -> Token:
        negated = False
        while True:
            self.match(_BLANKS)
            start = self.at
            word = self.word()
            if word.bare == "!" and not piped:
                negated = not negated
            elif word.bare != "time" or piped or not self._time_keyword():
                token = self._starting_with(word, start)
                return token._replace(negated=True) if negated else token

    def _time_keyword(self) -> bool:
        self.match(_BLANKS)
        return self.take("-p ") or self.peek() != "-"

    def _starting_with(self, word: RawWord, start: int) -> Token:
        if not word.parts and self.take("(("):
            words = [bare_word(":"), self._evaluated()]
            return Token(COMMAND, self._redirects_after(words, start))
        if not word.parts and self.take("("):
            return Token("(")
        match word.bare:
            case keyword if keyword in _KEYWORDS:
                return Token(keyword)
            case keyword if keyword in _CLOSERS:
                return self._closer(keyword, start)
            case "for":
                return self._for()
            case "case":
                return self._case()
            case "function":
                name = self._required_word().bare
                self._parentheses()
                return Token(FUNCTION, name=name)
            case "[[":
                return Token(COMMAND, self._redirects_after(self._condition(), start))
            case "coproc" | "select" | "in" | "]]" | "!":
                raise Unclear(INVALID)
        if word.bare and "=" not in word.bare and self._parentheses():
            return Token(FUNCTION, name=word.bare)
        return Token(COMMAND, self._simple(word, start))

    def _simple(self, word: RawWord, start: int) -> Simple:
        assignments: list[RawWord] = []
        words: list[RawWord] = []
        redirects: list[Redirect] = []
        end = start
        while True:
            if redirect := self._redirect(word):
                redirects.append(redirect)
            elif not word.parts:
                break
            elif ASSIGNMENT.match(word.start):
                (words or assignments).append(self._with_array(word))
            else:
                words.append(word)
            end = self.at
            self.match(_BLANKS)
            word = self.word()
        if end == start or self.peek() == "(":
            raise Unclear(INVALID)
        return Simple(self.text[start:end], assignments, words, redirects)

    def _redirect(self, word: RawWord) -> Redirect | None:
        """Read a redirect if one starts here. `word` is what stands right before it."""
        descriptor = word.bare
        if word.parts:
            if self.peek() not in ("<", ">"):
                return None
            if word.start.startswith("{"):
                raise Unclear("A redirect keeps its descriptor in a variable.")
            if not (descriptor.isascii() and descriptor.isdigit() and len(descriptor) < 10):
                return None
        if not (operator := self.match(_REDIRECT)):
            return None
        self.match(_BLANKS)
        # The dash that closes a descriptor is a word of its own, whatever follows it.
        closes = operator in ("<&", ">&") and self.take("-")
        redirect = Redirect(descriptor, operator, bare_word("-") if closes else self._required_word())
        if _is_document(redirect):
            self.documents.append(redirect)
        return redirect

    def _redirects_after(self, words: list[RawWord], start: int) -> Simple:
        redirects: list[Redirect] = []
        while True:
            end = self.at
            self.match(_BLANKS)
            word = self.word() if self.peek().isdigit() else RawWord(())
            if not (redirect := self._redirect(word)):
                self.at = end
                return Simple(self.text[start:end], [], words, redirects)
            redirects.append(redirect)

    def _closer(self, text: str, start: int) -> Token:
        return Token(text, self._redirects_after([], start))

    def _with_array(self, word: RawWord) -> RawWord:
        start = self.at
        if not (word.bare.endswith("=") and self.take("(")):
            return word
        items = []
        while self._skip_lines() != ")":
            items.append(self._required_word())
        self.at += 1
        if self.peek() not in " \t\n;&|)":
            raise Unclear(INVALID)
        source = self.text[start : self.at]
        nested = [inner for item in items for inner in item.nested]
        if any(item.start.startswith("[") for item in items):
            nested.append(Evaluation(source))
        return RawWord((*word.parts, Part("computed", source, True)), tuple(nested))

    def _evaluated(self) -> RawWord:
        outer, self.nested = self.nested, []
        evaluation = self.arithmetic()
        nested, self.nested = self.nested, outer
        return RawWord((Part("computed", evaluation.source, True),), (*nested, evaluation))

    def _for(self) -> Token:
        self.match(_BLANKS)
        if self.take("(("):
            name, words = "", [self._evaluated()]
        else:
            name, words = self._required_word().bare, [RawWord((Part("computed", "$@"),))]
            if self._skip_lines(2) == "in" and self.word().bare == "in":
                words = list(self._words())
        self.match(_BLANKS)
        self.take(";")
        return Token(FOR, Simple("", [], words, []), name)

    def _case(self) -> Token:
        subject = self._required_word()
        self._skip_lines()
        if self.word().bare != "in":
            raise Unclear(INVALID)
        return Token(CASE, Simple("", [], [subject], []))

    def _pattern(self) -> Token:
        start = self.at
        opened = self.take("(")
        words = [self._required_word()]
        if words[0].bare == "esac" and not opened:
            return self._closer("esac", start)
        self.match(_BLANKS)
        while self.take("|"):
            words.append(self._required_word())
            self.match(_BLANKS)
        if not self.take(")"):
            raise Unclear(INVALID)
        return Token(PATTERN, Simple("", [], words, []))

    def _condition(self) -> list[RawWord]:
        """Read the rest of `[[ ... ]]`, in which operators are words."""
        words = [bare_word("[[")]
        level = 0
        while True:
            blanks = self.match(_BLANKS)
            word = self.word()
            if not word.parts:
                word = bare_word(self.match(re.compile(r"&&|[|()<>]")))
            level += (word.bare == "(") - (word.bare == ")")
            if "#" in blanks or word == bare_word("") or (word.bare == "]]" and (level or not blanks)):
                raise Unclear("A [[ ... ]] has no clear end.")
            words.append(word)
            if word.bare == "]]":
                return words

    def _words(self) -> Iterator[RawWord]:
        self.match(_BLANKS)
        while (word := self.word()).parts:
            yield word
            self.match(_BLANKS)

    def _required_word(self) -> RawWord:
        self.match(_BLANKS)
        if not (word := self.word()).parts:
            raise Unclear(INVALID)
        return word

    def _parentheses(self) -> bool:
        return self.peek() in " \t(" and bool(self.match(re.compile(r"[ \t]*+\([ \t]*+\)")))

    def _skip_lines(self, length: int = 1) -> str:
        """Pass blanks, comments and empty lines, and say what comes next."""
        self.match(_BLANKS)
        while self._newline():
            self.match(_BLANKS)
        return self.peek(length)

    def _newline(self) -> bool:
        if not self.take("\n"):
            return False
        documents, self.documents = self.documents, []
        for redirect in documents:
            parts = redirect.target.parts
            if any(part.kind != "text" or "$" in part.text for part in parts):
                raise Unclear("A here-document has an unusual delimiter.")
            quoted = any(part.quoted for part in parts)
            body = self._body("".join(part.text for part in parts), quoted, redirect.operator == "<<-")
            redirect.target = RawWord((Part("text", body, True),)) if quoted else self.document(body)
        return True

    def _body(self, delimiter: str, quoted: bool, strip_tabs: bool) -> str:
        pattern = re.compile(r"[^\n]*\n?" if quoted else r"(?s)(?:[^\n\\]++|\\.?)*+\n?")
        lines: list[str] = []
        while line := self.match(pattern):
            line = line if quoted else line.replace("\\\n", "")
            line = line.lstrip("\t") if strip_tabs else line
            if line.removesuffix("\n") == delimiter:
                return "".join(lines)
            # In a substitution, bash also ends the body at a line such as `EOF)`.
            if self.in_substitution and line.startswith(delimiter) and ")" in line:
                break
            lines.append(line)
        raise Unclear("A here-document has no clear end.")


def _continues_after_document(tokens: Iterable[Token]) -> bool:
    """Bash 5.2 runs a reprinted copy of each substitution, which loses a `;` after a here-document."""
    after = dropwhile(
        lambda token: not (token.content and any(map(_is_document, token.content.redirects))), tokens
    )
    texts = [token.text for token in after]
    return any(text not in (COMMAND, "|", "&&", "||") for text in texts[:-1])


def _is_document(redirect: Redirect) -> bool:
    return redirect.operator in ("<<", "<<-")


def parse(text: str, depth: int = 0) -> Script:
    """Parse a whole command line, or raise `Unclear`."""
    if "\0" in text or "\x01" in text or "\x7f" in text:
        raise Unclear("It holds a control character that bash treats specially.")
    if "\\\n" in text and re.search(r"[&|;<>(](?:\\\n)++[&|;<>(]", text):
        raise Unclear("An operator is split across lines.")
    return Lexer(text, depth).script(closed=False)
