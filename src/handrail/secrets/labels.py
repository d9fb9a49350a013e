"""Finds the secrets that the text around them gives away, as in `--password x` or `TOKEN=x`."""

import re
from collections.abc import Callable, Iterable, Iterator

from handrail.secrets.signs import NAME_CLUES, SWITCHES, looks_random, mentions_a_secret, names_a_secret

_NAME = r"(?<![\w-])(?P<name>[\w-]{1,64})"
_VALUE = r"""(?P<secret>"[^"\n]*"?|'[^'\n]*'?|[^\s"'&;]+)"""
_SCHEME = r"(?i:bearer|basic|token)"
_CLUE = re.compile("|".join((*NAME_CLUES, "bearer", "://", " -u", "--user", "eyj")))
_ASSIGNMENT = re.compile(r"([\w-]{1,64})(?:=|: )([^&]+)")


def _is_assigned(found: re.Match[str]) -> bool:
    name, value = found["name"], found["secret"].strip("\"'")
    is_code = value[:1] in ("", "$", "=", "{", "<", "%") or re.match(r"[\w.]+[(\[]", found["secret"])
    if is_code or value.lower() in SWITCHES or not mentions_a_secret(name):
        return False
    if not names_a_secret(name):
        return looks_random(value) and not re.search("[/.]", value)
    return looks_random(value, 6) if name.strip("-") in ("key", "keys") else True


def _is_assigned_in_code(found: re.Match[str]) -> bool:
    """With spaces around the sign, a value without quotes is mostly a variable."""
    is_literal = found["secret"][0] in "\"'" or (
        looks_random(found["secret"], 6) and "." not in found["secret"]
    )
    return is_literal and _is_assigned(found)


def _follows_a_colon(found: re.Match[str]) -> bool:
    """A sentence may have a colon after such a word too."""
    text, name, value = found.string, found["name"], found["secret"]
    line = text[text.rfind("\n", 0, found.start()) + 1 :].partition("\n")[0]
    is_setting = value[0] in "\"'" or re.search("[_-]", name) or line.strip() == found[0] + value
    return _is_assigned(found) and bool(is_setting or looks_random(value, 6))


def _is_random(found: re.Match[str]) -> bool:
    return looks_random(found["secret"], 6)


def _is_literal(found: re.Match[str]) -> bool:
    return not found["secret"].startswith("$")


# A value is only looked ahead at, since it may hold another label.
_SHAPES: dict[str, Callable[[re.Match[str]], bool]] = {
    r"(?s)-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----(?P<secret>.+?)(?=-----END|\Z)": bool,
    rf"""(?i:authorization)["']?: *["']?{_SCHEME} +(?P<secret>[^\s"']+)""": _is_literal,
    r"""(?i:\bbearer) +(?P<secret>[^\s"']+)""": _is_random,
    rf"{_NAME}=(?={_VALUE})": _is_assigned,
    rf"{_NAME} += +(?={_VALUE})": _is_assigned_in_code,
    rf"""{_NAME}["']?: *(?!["']?{_SCHEME} )(?={_VALUE})""": _follows_a_colon,
    rf"(?<![\w-])(?P<name>--[\w-]{{1,64}}) +(?!-){_VALUE}": _is_assigned,
    r""" (?:-u|--user)[ =]["']?[^\s:"'/]*[^\s\d:"'/]:(?!//)(?P<secret>[^\s"']+)""": _is_literal,
    r"://[^\s/:@]*:(?P<secret>[^\s/]+)@": _is_literal,
    r"://(?P<secret>[^\s/:@]{16,})[:@](?!\d+\b)": _is_random,
    r"\b(?P<secret>eyJ[\w-]{8,}\.[\w.-]{8,})": bool,
}
_COMPILED = {re.compile(shape): holds for shape, holds in _SHAPES.items()}


def labelled_secrets(text: str) -> list[tuple[int, int]]:
    """Where they start and end, in order and apart."""
    if not _CLUE.search(text.lower()):
        return []
    found = (each for shape, holds in _COMPILED.items() for each in shape.finditer(text) if holds(each))
    spans: list[tuple[int, int]] = []
    for start, end in sorted(each.span("secret") for each in found):
        if spans and start <= spans[-1][1]:
            start, end = spans[-1][0], max(end, spans.pop()[1])
        spans.append((start, end))
    return spans


def logins_in(setting: str) -> Iterator[str]:
    """Those in URLs and headers. A password that is a mere word counts only with its user's name."""
    yield from re.findall(rf"(?i:authorization): *{_SCHEME} +(\S+)", setting)
    for user, password in re.findall(r"://([^\s/:@]*)(?::([^\s/]+))?@", setting):
        yield from [user] * looks_random(user, 16)
        if password:
            yield password if looks_random(password) else f"{user}:{password}"


def secrets_among(named: Iterable[tuple[str, str]], texts: Iterable[str]) -> Iterator[str]:
    """The secrets in settings. A bare token does not count: a package's name can look like one."""
    pairs = list(named)
    found: list[str] = []
    for text in texts:
        pairs += _ASSIGNMENT.findall(text)
        found += (text[start:end].strip("\"'\n") for start, end in labelled_secrets(text))
    found += (value for name, value in pairs if names_a_secret(name))
    return (re.sub(rf"^{_SCHEME}(?: +|$)", "", value) for value in found if value.lower() not in SWITCHES)
