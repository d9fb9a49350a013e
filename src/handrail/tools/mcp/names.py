"""Names that every provider takes. Each depends on the real names alone, so it never changes."""

import re
from hashlib import sha256

LONGEST_NAME = 64
_PLAIN_SERVER = re.compile(r"(?=.{1,40}\Z)[A-Za-z0-9-]+(_[A-Za-z0-9-]+)*")
_UNSAFE = re.compile(r"[^A-Za-z0-9_-]")


def prefix_of(server: str) -> str:
    """No server's prefix begins with another's, since its own part holds no `__` and ends in no `_`."""
    if not _PLAIN_SERVER.fullmatch(server):
        server = f"{re.sub('[^A-Za-z0-9]', '-', server)[:20]}-{_digest(server)}"
    return f"mcp__{server}__"


def name_for(server: str, tool: str) -> str:
    name = prefix_of(server) + tool
    if len(name) <= LONGEST_NAME and not _UNSAFE.search(name):
        return name
    return made_distinct(_UNSAFE.sub("_", name), tool)


def made_distinct(name: str, original: str) -> str:
    mark = f"_{_digest(original)}"
    return name[: LONGEST_NAME - len(mark)] + mark


def _digest(text: str) -> str:
    return sha256(text.encode(errors="surrogatepass")).hexdigest()[:8]
