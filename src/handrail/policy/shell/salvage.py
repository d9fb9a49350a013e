"""A rough reading of text that could not be parsed, so that the floor is still found in it."""

import re

from handrail.policy.shell.lexer import ASSIGNMENT
from handrail.policy.shell.syntax import AndOr, Part, RawWord, Script, ShellPipeline, Simple, bare_word

_MAX_PIECES = 2000
_MAX_STAGES = 8
_MAX_WORDS = 2000
_LEAST_WORDS = 16
# In a long text, only the commands with one of these words are looked at.
_RELEVANT = (
    r"\b(sudo|su|doas|pkexec|rm|find|chmod|shutdown|reboot|halt|poweroff|systemctl|init|curl|wget|[a-z]{0,2}sh"
    r"|shadow|passwd)\b|\bcd [/~]"
)
_LEADING = {"{", "!", "if", "then", "elif", "else", "while", "until", "do", "coproc", "eval", "-c", "-lc"}


def salvage(text: str) -> Script:
    """Take every separator at face value, and ignore quotes. Each distinct pipeline is given once."""
    text = re.sub(r"""\\\n|['"\\\0]""", "", text).replace("${HOME}", "~").replace("$HOME", "~")
    pieces = dict.fromkeys(re.split(r"\|\||[;&\n()`]", text.replace("|&", "|")))
    pipelines = [list(dict.fromkeys(piece.split("|"))) for piece in pieces]
    if sum(map(len, pipelines)) > _MAX_PIECES:
        relevant = re.compile(_RELEVANT).search
        pipelines = [kept for stages in pipelines if (kept := list(filter(relevant, stages))[:_MAX_STAGES])]
        pipelines = pipelines[:_MAX_PIECES]
    share = _MAX_WORDS // (sum(map(len, pipelines)) or 1) + _LEAST_WORDS
    return [AndOr([ShellPipeline([_command(stage, share) for stage in stages])]) for stages in pipelines]


def _command(source: str, most_words: int) -> Simple:
    texts = re.split(r"[\s<>]+", source.strip())
    start = 0
    while start < len(texts) and (
        texts[start] in _LEADING
        or ASSIGNMENT.match(texts[start])
        or (texts[start].endswith("sh") and texts[start + 1 : start + 2] in (["-c"], ["-lc"]))
    ):
        start += 1
    first, rest = texts[start : start + most_words], dict.fromkeys(texts[start + most_words :])
    # What the floor is about is short, and an option or a path from the root or the home folder.
    telling = sorted((text for text in rest if text.startswith(("/", "~", "-"))), key=len)[:most_words]
    return Simple(source.strip(), [], [_word(text) for text in first + telling if text], [])


def _word(text: str) -> RawWord:
    return RawWord((Part("computed", text),)) if "$" in text or "{" in text else bare_word(text)
