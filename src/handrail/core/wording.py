"""Small pieces of the sentences that Handrail writes."""

from collections.abc import Iterable, Sequence

from rapidfuzz import fuzz, process

from handrail.core.cutting import start_of


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listed(items: Sequence[str], most: int = 10) -> str:
    """`a, b and c`, or `a, b and 7 more`."""
    shown = list(items[:most]) + ([f"{len(items) - most:,} more"] if len(items) > most else [])
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))


def size(byte_count: float) -> str:
    for unit in ("bytes", "KiB", "MiB"):
        if byte_count < 1024:
            return f"{round(byte_count, 1):g} {unit}"
        byte_count /= 1024
    return f"{round(byte_count, 1):g} GiB"


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{start_of(text, most - 1)}…"


def clipped_at_space(text: str, most: int) -> str:
    """For titles, where tokens and labelled values are masked too, which `clipped` does not know."""
    if len(text) <= most:
        return text
    return "".join(start_of(text, most - 1).rpartition(" ")[:2]) + "…"


def nearest(name: str, choices: Iterable[str]) -> str | None:
    """The choice that `name` is most likely a slip for."""
    found = process.extractOne(
        name[:200], list(choices), scorer=fuzz.ratio, processor=str.lower, score_cutoff=50
    )
    return found[0] if found else None


def did_you_mean(name: str, choices: Iterable[str]) -> str:
    """A sentence to append, with its leading space, or nothing."""
    guess = nearest(name, choices)
    return f" Did you mean `{guess}`?" if guess else ""


def how_to_install(extras: str) -> str:
    """Handrail is on no index, so its extras are installed from its source."""
    return f'In the folder that you installed Handrail from, run: pip install ".[{extras}]"'


def visible(text: str) -> str:
    """Text that is safe to print: what a terminal would obey or hide is spelled out instead."""
    if text.replace("\n", "").replace("\t", "").isprintable():
        return text
    return "".join(c if c.isprintable() or c in "\n\t" else c.encode("unicode_escape").decode() for c in text)


def one_line(text: object, most: int = 300) -> str:
    """Someone else's words, fit to show: each run of white space becomes one space."""
    return visible(clipped(" ".join(str(text).split()), most))


def on_one_line(text: str) -> str:
    """As `visible`, for a name or a sentence that must not pass for further lines."""
    return visible(text).replace("\n", "\\n")


def encodable(text: str) -> str:
    """Text without the lone surrogates that stand for stray bytes, which no API accepts."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
