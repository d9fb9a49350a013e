"""Whether a file whose name allows it does hold a credential."""

import re

from handrail.secrets.labels import labelled_secrets
from handrail.secrets.signs import TOKEN, looks_random, names_a_secret

_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY|PuTTY-User-Key-File-|AGE-SECRET-KEY-1")
_BARE_KEY = re.compile(r"\s*[\w+/=-]{32,}\s*", re.ASCII)
_SETTING = re.compile(
    r"""(?<![\w-])([\w-]{1,64})["']?[ \t]*[=:][ \t]*(?=["']?([^\s"',;]{1,200}))|\b(password)[ \t]+(\S+)"""
)
_PLACEHOLDER = re.compile(r"(?i)^[$<{%(\[`]|^\w+://|^arn:|^ENC\[|your|example|change.?me|x{5}|^[\w.]+[(\[]")
_ALWAYS_SECRET = re.compile(r"(?i)_auth(?:token)?|_?password|npmAuthToken|aws_secret_access_key")


def holds_key(text: str) -> bool:
    return bool(_PRIVATE_KEY.search(text) or _BARE_KEY.fullmatch(text))


def holds_login(text: str) -> bool:
    """A reference such as `${NPM_TOKEN}` is none. One in a comment still is."""
    if _PRIVATE_KEY.search(text) or TOKEN.search(text):
        return True
    for found in _SETTING.finditer(text):
        name, value = found[1] or found[3], found[2] or found[4]
        # A file of translations has "password": "Password".
        is_likely = looks_random(value, 6) or (_ALWAYS_SECRET.fullmatch(name) and not value.istitle())
        if is_likely and names_a_secret(name) and not _PLACEHOLDER.search(value):
            return True
    urls = re.findall(r"://[^\s/@]{1,500}@", text)
    return any(
        not _PLACEHOLDER.search(url[start:end]) for url in urls for start, end in labelled_secrets(url)
    )
