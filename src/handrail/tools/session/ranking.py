"""Orders tools by how well they fit a query."""

import math
import re
from collections import Counter

from handrail.core.tool import Tool

NAME_WEIGHT = 2
WEAKEST_SHARE = 0.4
"""A tool is left out if it scores less than this share of the best score."""

_COMMON_WORDS = frozenset({
    "a", "an", "and", "are", "as", "at", "be", "by", "can", "do", "for", "from", "have", "how", "i", "in",
    "into", "is", "it", "its", "me", "my", "not", "of", "on", "or", "so", "some", "that", "the", "this",
    "to", "tool", "tools", "what", "which", "who", "with", "you",
})  # fmt: skip
_SYNONYMS = {
    "folder": "dir directory directories",
    "create": "make",
    "delete": "rm remove erase",
    "copy": "cp duplicate",
    "move": "mv",
    "undo": "revert reverse rollback restore",
    "build": "compile",
    "references": "callers calls usages",
}
_USUAL_WORD = {word: usual for usual, words in _SYNONYMS.items() for word in words.split()}


def ranked(query: str, tools: list[Tool]) -> list[Tool]:
    """Tools that the query names come first, then the best by BM25 over names and descriptions."""
    texts = {each: Counter(_stems(each.name) * NAME_WEIGHT + _stems(each.description)) for each in tools}
    usual_length = sum(text.total() for text in texts.values()) / max(len(tools), 1) or 1
    scores = dict.fromkeys(tools, 0.0)
    wanted = set(_stems(query))
    for stem in wanted:
        holders = [each for each in tools if stem in texts[each]]
        rarity = math.log(1 + (len(tools) - len(holders) + 0.5) / (len(holders) + 0.5))
        for each in holders:
            uses = texts[each][stem]
            scores[each] += rarity * uses / (uses + 0.3 + 0.9 * texts[each].total() / usual_length)
    # One rare word in a tool's name should not outweigh a match of the whole query.
    scores = {each: score * len(wanted & texts[each].keys()) for each, score in scores.items()}
    weakest = max(scores.values(), default=0) * WEAKEST_SHARE
    named = set(re.findall(r"[\w-]+", query))
    found = [each for each in tools if each.name in named or scores[each] > weakest]
    return sorted(found, key=lambda each: (each.name not in named, -scores[each]))


def _stems(text: str) -> list[str]:
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())
    return [
        re.sub(r"(?<=...)(ies|ing|ed|es|s|e|y)$", "", _USUAL_WORD.get(word, word))
        for word in words
        if word not in _COMMON_WORDS
    ]
