"""The encodings of the files that a search meets."""

from handrail.core.encodings import SAMPLE_BYTES, Encoding, detect_encoding
from handrail.core.offload import offload
from handrail.core.paths import join, tree_order
from handrail.tools.search.engines import Matcher, SearchQuery, Site
from handrail.tools.search.hits import Collector
from handrail.tools.search.walking import Scope

# What valid UTF-8 never has: a continuation byte at the start or after ASCII, or a lead byte without one.
_NOT_UTF8_FOR_RIPGREP = r"(?-u)(?:^|[\x01-\x09\x0b-\x7f])[\x80-\xc1]|[\xc2-\xff](?:[^\x80-\xbf\n]|$)"
_NOT_UTF8_FOR_MATCHER = r"[\udc80-\udcff]"


async def legacy_files(site: Site) -> dict[str, str]:
    """The files that spell non-ASCII text in other bytes than UTF-8 does, with their encodings."""
    ripgrep = site.ripgrep
    pattern = _NOT_UTF8_FOR_RIPGREP if ripgrep else _NOT_UTF8_FOR_MATCHER
    suspects = await Collector(site, ripgrep or Matcher(site)).counts(SearchQuery(pattern))

    def detect() -> dict[str, str]:
        paths = sorted(suspects, key=tree_order)
        found = ((path, encoding_of(site.scope, path)) for path in paths if site.scope.seconds_left)
        return {path: encoding.name for path, encoding in found if encoding.guessed}

    return await offload(detect)


def encoding_of(scope: Scope, path: str) -> Encoding:
    head = scope.view.peek(scope.top, join(scope.top.path, path), 16 * SAMPLE_BYTES)
    return detect_encoding(whole_lines(head)) or Encoding()


def whole_lines(head: bytes) -> bytes:
    """A sample that was cut inside a character would pass for damaged text."""
    if len(head) < SAMPLE_BYTES or b"\0" in head:
        return head
    return head[: head.rfind(b"\n") + 1] or head
