"""The one masker. How much it masks depends on how exact a text has to stay.

| Text | Known values | Well-known tokens | What is labelled as a secret |
|---|---|---|---|
| Files, diffs and other results: `hide` | yes | | |
| What commands print: `hide_in_output` | yes | yes | |
| Titles and logs: `hide_in_record` | yes | yes | yes |
"""

import re
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from handrail.secrets.labels import labelled_secrets
from handrail.secrets.replacing import Replacer, spellings
from handrail.secrets.signs import TOKEN_PREFIXES, names_a_secret, tokens_in

MASK = "[masked]"
LONGEST_TEXT = 2000
MOST_ITEMS = 40
DEEPEST = 6
SHORTEST_SECRET = 4
_LARGEST_NUMBER = 1e300
_UNFINISHED_TOKEN = re.compile(rf"(?<![A-Za-z0-9])(?:{'|'.join(TOKEN_PREFIXES)})[\w-]*\Z", re.ASCII)
_LONGEST_TOKEN = 300


class Masker:
    def __init__(self, secrets: Iterable[str] = (), stand_ins: Iterable[str] = ()) -> None:
        """`stand_ins` may look like tokens, and are left alone."""
        spelled = (each for secret in secrets for each in spellings(secret) if len(each) >= SHORTEST_SECRET)
        self._known = Replacer(dict.fromkeys(spelled, MASK))
        self._stand_ins = frozenset(stand_ins)
        self.knows_any = bool(self._known.replacements)

    def hide(self, text: str) -> str:
        return self._known.replace(text)

    def hide_in_output(self, text: str) -> str:
        text = self.hide(text)
        spans = [found.span() for found in tokens_in(text) if found[0] not in self._stand_ins]
        return _masked_at(text, spans)

    def settled_length(self, line: str) -> int:
        """How much of a line that still grows can be shown. The rest may be the start of a secret."""
        token = _UNFINISHED_TOKEN.search(line, max(len(line) - _LONGEST_TOKEN, 0))
        return self._known.settled_length(line[: token.start()] if token else line)

    def whole_length(self, text: str, most: int) -> int:
        """Up to `most` characters, ending before a secret that they would split."""
        return self._known.whole_length(text, most)

    def hide_in_record(self, text: str) -> str:
        """A long text is cut."""
        # Masking looks past the cut, so that the cut cannot leave half a secret that no pattern knows.
        head = self.hide_in_output(self.hide(text)[: LONGEST_TEXT + 500])
        head = _masked_at(head, labelled_secrets(head))
        return head if len(text) <= LONGEST_TEXT else f"{head[:LONGEST_TEXT]}… ({len(text):,} characters)"

    def hide_within(self, value: Any, structure: tuple[str, ...] = ()) -> Any:
        """A password may be a common word, so the keys and names that hold a message together are spared."""
        if not self.knows_any:
            return value
        if isinstance(value, list):
            return [self.hide_within(item, structure) for item in value]
        if isinstance(value, tuple):
            items = tuple(self.hide_within(item, structure) for item in value)
            return value if items == value else items  # A named one keeps its type if it can.
        if not isinstance(value, dict):
            return self.hide(value) if isinstance(value, str) else value
        hidden = {}
        for key, item in value.items():
            spared = key in structure and not isinstance(item, dict)
            hidden[key if structure else self.hide_within(key)] = (
                item if spared else self.hide_within(item, structure)
            )
        return hidden

    def record_of(self, value: Any, depth: int = 0) -> Any:
        """A call's input, fit to keep: long values cut, and secrets masked."""
        if isinstance(value, str):
            return self.hide_in_record(value)
        if isinstance(value, int | float):
            return value if abs(value) < _LARGEST_NUMBER else "(a number out of range)"
        if value is None:
            return None
        if depth >= DEEPEST:
            return "…"
        if isinstance(value, Mapping):
            items = ((str(key)[:200], item) for key, item in islice(value.items(), MOST_ITEMS))
            return {
                key: MASK
                if isinstance(item, str) and names_a_secret(key)
                else self.record_of(item, depth + 1)
                for key, item in items
            }
        if isinstance(value, list | tuple):
            rest = [f"… {len(value) - MOST_ITEMS:,} more"] if len(value) > MOST_ITEMS else []
            return [self.record_of(item, depth + 1) for item in value[:MOST_ITEMS]] + rest
        return self.hide_in_record(repr(value))


def _masked_at(text: str, spans: list[tuple[int, int]]) -> str:
    if not spans:
        return text
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    return MASK.join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
