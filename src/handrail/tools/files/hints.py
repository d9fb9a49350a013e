"""Shows the text that a missed match was probably meant for. Nothing is ever changed on a hint."""

import unicodedata
from collections.abc import Sequence

from rapidfuzz import fuzz, process

from handrail.core.cutting import start_of
from handrail.core.text import with_line_feeds
from handrail.core.wording import clipped, encodable, listed

_SEARCHED_CHARACTERS = 2_000_000
_SEARCHED_LINES = 50_000
_SHOWN_LINES = 12
_WIDTH = 200
MOST_PLACES = 20


def places(name: str, line_numbers: Sequence[int]) -> str:
    """Such as `2 places in app.py (lines 14 and 52)`."""
    number = f"more than {MOST_PLACES}" if len(line_numbers) > MOST_PLACES else len(line_numbers)
    lines = [str(line) for line in dict.fromkeys(line_numbers[:MOST_PLACES])]
    return f"{number} places in {name} (line{'s' * (len(lines) > 1)} {listed(lines, MOST_PLACES)})"


def why_missed(text: str, wanted: str, unit: str = "character") -> str:
    """Lines to append to the refusal. `unit` is what a match may not split."""
    text = with_line_feeds(start_of(text, _SEARCHED_CHARACTERS))
    wanted = with_line_feeds(wanted[:_SEARCHED_CHARACTERS])
    return _invisible_cause(text, wanted, unit) + _closest(text.split("\n")[:_SEARCHED_LINES], wanted)


def _invisible_cause(text: str, wanted: str, unit: str) -> str:
    if "\ufffd" in wanted and "\ufffd" not in text:
        return "\nU+FFFD stands for a byte that is not valid text. Match the text on one side of it."
    if wanted in text:
        return f"\nThe text is there, but begins or ends inside a {unit}. Include the whole {unit}."
    if unicodedata.normalize("NFC", wanted) in unicodedata.normalize("NFC", text):
        return "\nThe file composes its accents differently (NFC or NFD). Match the text beside them."
    if all(line.partition("\t")[0].strip().isdigit() and "\t" in line for line in wanted.splitlines()):
        return "\nLeave out the line numbers that read shows."
    return ""


def _closest(lines: list[str], wanted: str) -> str:
    given = [line.strip()[:_WIDTH] for line in wanted.strip().split("\n")[:_SHOWN_LINES]]
    bare = [line.strip()[:_WIDTH] for line in lines]
    longest = max(given, key=len)
    alike = process.extract(longest, bare, scorer=fuzz.ratio, limit=20, score_cutoff=50)
    starts = [max(index - given.index(longest), 0) for _, _, index in alike]
    if not starts:
        return ""
    start = max(starts, key=lambda at: fuzz.ratio("\n".join(given), "\n".join(bare[at : at + len(given)])))
    shown = enumerate(lines[start : start + len(given)], start + 1)
    return encodable("\nThe closest text:" + "".join(f"\n{n}\t{clipped(line, _WIDTH)}" for n, line in shown))
