"""Text patterns whose only special character is `*`. Matching never backtracks."""

from collections.abc import Sequence


def fits(pieces: Sequence[str], text: str) -> bool:
    """Whether `text` is these pieces, in order, with anything between them."""
    if len(pieces) == 1:
        return text == pieces[0]
    position, end = len(pieces[0]), len(text) - len(pieces[-1])
    if position > end or not text.startswith(pieces[0]) or not text.endswith(pieces[-1]):
        return False
    for piece in pieces[1:-1]:
        position = text.find(piece, position, end)
        if position < 0:
            return False
        position += len(piece)
    return True


def matches(pattern: str, text: str) -> bool:
    return fits(pattern.split("*"), text)
