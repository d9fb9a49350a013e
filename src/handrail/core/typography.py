"""The characters that a model takes for plain ones, and sends back as those."""

ODD_SPACES = "\u00a0\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u205f\u3000"
PLAIN_FORMS = dict.fromkeys("‘’‚‛", "'") | dict.fromkeys("“”„‟", '"') | dict.fromkeys(ODD_SPACES, " ")


def plain(text: str) -> str:
    """With plain quotes and spaces. Each character keeps its position."""
    if not text.isascii():
        for typographic, usual in PLAIN_FORMS.items():
            text = text.replace(typographic, usual)
    return text


def is_plain(text: str) -> bool:
    return text.isascii() or not any(character in text for character in PLAIN_FORMS)


def has_odd_spaces(text: str) -> bool:
    return not text.isascii() and any(space in text for space in ODD_SPACES)
