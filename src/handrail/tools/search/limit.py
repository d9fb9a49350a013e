"""How many hits a search shows."""

from handrail.core.errors import Invalid
from handrail.core.settings import Limits


def hit_limit(asked: int | None, limits: Limits) -> int:
    if asked and asked > limits.search_hits_most:
        raise Invalid(
            f"limit is {asked:,}, and can be {limits.search_hits_most:,} at most (limits.search_hits_most). "
            "Lower it, and narrow the search."
        )
    return asked or limits.search_hits


def cut_short(shown: int, total: int, limit: int, noun: str) -> list[str]:
    """The note for a list that is not whole, if it is not."""
    advice = (
        "No more fit in a result (limits.result_characters). Narrow the search."
        if shown < limit
        else "Narrow the search, or raise limit."
    )
    return [f"The first {shown:,} of {total:,} {noun}. {advice}"] * (shown < total)
