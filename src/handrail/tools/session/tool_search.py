import math
import re
from collections import Counter

from pydantic import Field

from handrail.core.context import Context
from handrail.core.plan import Plan
from handrail.core.ports.session import ToolIndex
from handrail.core.result import Result
from handrail.core.tool import Kind, Tool, ToolInput, tool
from handrail.core.wording import count, listed

NAME_WEIGHT = 3
WEAKEST_SHARE = 0.3
"""A tool is left out if it scores less than this share of the best score."""
_COMMON_WORDS = frozenset(
    ("a", "an", "and", "for", "in", "is", "it", "of", "on", "or", "that", "the", "to", "with")
)


class ToolSearchInput(ToolInput):
    query: str = Field(min_length=1, max_length=1000, description="What you want to do, or tools' names.")
    limit: int = Field(5, ge=1, le=20)


@tool(kind=Kind.SESSION, feature="deferred_tools")
async def tool_search(args: ToolSearchInput, index: ToolIndex) -> Plan:
    async def run(context: Context) -> Result:
        candidates = index.deferred()
        found = ranked(args.query, candidates)[: args.limit]
        if not found:
            names = listed([candidate.name for candidate in candidates], 60) or "none"
            return Result(f"No tool matches. Those that can be loaded are: {names}.", {"tools": []})
        index.load(found)
        lines = [
            f"- {each.name}({', '.join(each.schema.get('properties', ()))}): {each.short_description}"
            for each in found
        ]
        return Result(
            "\n".join((f"Loaded {count(len(found), 'tool')}:", *lines)),
            {"tools": [each.name for each in found]},
        )

    return Plan.running(f"Find tools: {args.query}", run)


def ranked(query: str, tools: list[Tool]) -> list[Tool]:
    """Tools that the query names come first, then the best by BM25 over names and descriptions."""
    texts = {each: Counter(_stems(each.name) * NAME_WEIGHT + _stems(each.description)) for each in tools}
    usual_length = sum(text.total() for text in texts.values()) / max(len(tools), 1) or 1
    scores = dict.fromkeys(tools, 0.0)
    for stem in set(_stems(query)):
        holders = [each for each in tools if stem in texts[each]]
        rarity = math.log(1 + (len(tools) - len(holders) + 0.5) / (len(holders) + 0.5))
        for each in holders:
            uses = texts[each][stem]
            scores[each] += rarity * uses / (uses + 0.3 + 0.9 * texts[each].total() / usual_length)
    weakest = max(scores.values(), default=0) * WEAKEST_SHARE
    named = set(re.findall(r"[\w-]+", query))
    found = [each for each in tools if each.name in named or scores[each] > weakest]
    return sorted(found, key=lambda each: (each.name not in named, -scores[each]))


def _stems(text: str) -> list[str]:
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())
    return [
        re.sub(r"(?<=...)(ies|ing|ed|es|s|e|y)$", "", word) for word in words if word not in _COMMON_WORDS
    ]
