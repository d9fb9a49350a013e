"""Recognises the sed and awk programs that do nothing but print."""

import re

_MAX_LENGTH = 20_000
_BRACKET = r"\[\^?+\]?+(?:\[:[a-z]+:\]|(?!\[[:.=])[^\]\n])*+\]"
_SED_SEPARATOR = r"[ \t\n;]*"
_SED_LINE = r"[ \t]*(?:\d+(?:~\d+)?|\$|[+~]\d+)"
_SED_SIMPLE = (
    r"\{|(?:[pPdDnNgGhHxzF=}]|[qQl][ \t]*\d*|[btT:][ \t]*\w*)[ \t]*(?=[;}\n]|\Z)"
    r"|(?:[aic](?:\\\n)?|#)(?:[^\n\\]|\\[^\n])*+(?=\n|\Z)"
)
_AWK_TOKEN = r"""(?s)[ \t]+|#[^\n]*|"(?:[^"\\\n]|\\.)*+"|[\w.]+|\|\||\+\+|--|."""
_AWK_WORDS = ("length", "case", "in", "exit", "print", "printf", "return", "else", "do")
_AWK_BEFORE_REGEX = {*"\n{}(,;!~&=?:<>+-*%^[", "||", "print", "printf", "return", "else", "do"}


class _Text:
    def __init__(self, text: str) -> None:
        self.text = text
        self.at = 0

    def take(self, pattern: str) -> str:
        found = re.compile(pattern).match(self.text, self.at)
        self.at = found.end() if found else self.at
        return found[0] if found else ""


def sed_only_prints(script: str) -> bool:
    """Whether every command is known, and none of them is `w`, `r`, `e` or an `s` with such a flag."""
    if len(script) > _MAX_LENGTH:
        return False
    text = _Text(script)
    text.take(_SED_SEPARATOR)
    while text.at < len(script):
        if not (_sed_address(text) and (not text.take(r"[ \t]*,") or _sed_address(text))):
            return False
        text.take(r"[ \t]*!?[ \t]*")
        if not (text.take(_SED_SIMPLE) or _sed_substitution(text)):
            return False
        text.take(_SED_SEPARATOR)
    return True


def sed_files(script: str) -> list[str]:
    """A guess at the files that a script reads or writes by itself."""
    return re.findall(r"(?<![A-Za-z])[gp]?[rRwW] ?([/.~][^\s]*)$", script[: _MAX_LENGTH // 10], re.M)


def _sed_address(text: _Text) -> bool:
    """Pass an address, if there is one, and say whether it was well formed."""
    if opener := text.take(r"[ \t]*(?:/|\\[|#%,@!:_])"):
        return bool(text.take(_sed_regex(opener[-1]) + "[IM]*"))
    text.take(_SED_LINE)
    return True


def _sed_regex(delimiter: str) -> str:
    end = re.escape(delimiter)
    return rf"(?:\\[^\n]|{_BRACKET}|[^\\\[\n{end}])*+{end}"


def _sed_substitution(text: _Text) -> bool:
    if not (opener := text.take(r"""[sy][/|#%,@!:_;~+=]""")):
        return False
    end = re.escape(opener[1])
    replacement = rf"(?:\\[\s\S]|[^\\\n{end}])*+{end}"
    first = _sed_regex(opener[1]) if opener[0] == "s" else replacement
    return bool(text.take(rf"{first}{replacement}[gpiImM\d]*+[ \t]*(?=[;}}\n]|\Z)"))


def awk_only_prints(program: str) -> bool:
    """Whether it has no redirect, pipe or call that reaches beyond its input and output."""
    if len(program) > _MAX_LENGTH or "\\\n" in program or "\r" in program:
        return False
    # A `getline` that nothing follows only moves on to the next line.
    tokens = _awk_tokens(re.sub(r"\bgetline(?= ?[;}])", "0", program))
    if tokens is None:
        return False
    level, printing_at = 0, None
    for token in tokens:
        level += (token == "(") - (token == ")")
        if token in ("|", "@", '"') or (token == ">" and printing_at is not None and level <= printing_at):
            return False
        # A number may run into the next name, as in `1system(...)`.
        if token[0] != '"' and re.search("system|getline|ARGV|ARGC|SYMTAB|extension", token):
            return False
        if token.endswith(("print", "printf")):
            printing_at = level
        elif token in (";", "}"):
            printing_at = None
    return True


def _awk_tokens(program: str) -> list[str] | None:
    """The tokens, with `0` for each regular expression. None where awks disagree about a `/`."""
    text = _Text(program)
    tokens = ["\n"]
    before_parentheses: list[str] = []
    while token := text.take(_AWK_TOKEN):
        previous = tokens[-1]
        if token == "/" and previous in _AWK_BEFORE_REGEX:
            regex = text.take(rf"(?:\\.|{_BRACKET}|[^\\\[/\n])*+/")
            if not regex or ("/" in re.sub(r"\\.", "", regex[:-1]) and _could_hide_code(program)):
                return None
            token = "0"
        elif token == "/" and not _is_operand(previous) and _could_hide_code(program):
            return None
        if token == "(":
            before_parentheses.append(previous)
        closed = before_parentheses.pop() if token == ")" and before_parentheses else None
        if token[0] not in " \t#":
            tokens.append(token)
        # What follows the condition of a statement may be a regular expression. Any other `)` ends a value.
        if closed is not None and not closed.endswith(("if", "while", "for", "switch")):
            tokens.append("0")
    return tokens


def _is_operand(token: str) -> bool:
    return token == "]" or (token[0].isalnum() and not token.endswith(_AWK_WORDS))


def _could_hide_code(program: str) -> bool:
    return any(sign in program for sign in (">", "|", "@", "system", "getline", "ARG", "SYMTAB", "extension"))
