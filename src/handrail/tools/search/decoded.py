"""Searches the files that ripgrep cannot take as they are: in a legacy encoding, or with lone CRs."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from handrail.core.encodings import decode
from handrail.core.errors import Invalid
from handrail.core.offload import offload
from handrail.core.paths import join
from handrail.core.ports.programs import Finished
from handrail.tools.search.engines import Engine, Matcher, Ripgrep, SearchQuery, Site
from handrail.tools.search.hits import Collector, Hits

# Python takes these too, but for something else: set operations, a class in a class, a word's edges.
_MISREAD = re.compile(r"\[(?:[^\]]|(?<=:)\])*?(?:&&|--|~~|\[[^:])|\\[<>]|\\b\{")
_STDIN = re.compile(rb"^<stdin>(?=\0)", re.MULTILINE)


async def decoded_hits(
    site: Site, encodings: Mapping[str, str | None], query: SearchQuery, limit: int
) -> Hits:
    """The matcher takes all the files in one run. ripgrep needs one each, so it is for its own syntax."""
    ripgrep = site.ripgrep
    matcher = Matcher(site, encodings)
    engines: list[Engine] = [matcher, _Fed(site, ripgrep, encodings)] if ripgrep else [matcher]
    if not query.literal and _MISREAD.search(query.pattern):
        engines.reverse()
    for engine in engines[:-1]:
        with suppress(Invalid):
            return await Collector(site, engine).hits(query, limit)
    return await Collector(site, engines[-1]).hits(query, limit)


class _Fed:
    """ripgrep, given each file's text on its stdin."""

    def __init__(self, site: Site, ripgrep: Ripgrep, encodings: Mapping[str, str | None]) -> None:
        self._site = site
        self._ripgrep = ripgrep
        self._encodings = encodings

    async def search(self, query: SearchQuery, files: Sequence[str] | None, max_output: int) -> Finished:
        site, output, last = self._site, bytearray(), Finished(1, b"", b"")
        for file in site.scope.in_time(self._encodings if files is None else files):
            text = await offload(partial(self._text, file))
            last = await site.run([*self._ripgrep.argv(query), "--text", "-"], text, max_output - len(output))
            output += os.fsencode(site.named(file)).join(_STDIN.split(last.stdout))
            if last.truncated or len(output) >= max_output:
                return replace(last, stdout=bytes(output), truncated=True)
            if last.code not in (0, 1):
                break
        return replace(last, stdout=bytes(output))

    def _text(self, file: str) -> bytes:
        scope = self._site.scope
        most = scope.view.limits.edit_bytes
        if file:
            content = scope.view.peek(scope.top, join(scope.top.path, file), most + 1)
        else:
            with scope.view.open(scope.top) as named:
                content = named.read(most + 1)
        if len(content) > most:
            scope.unreadable.add(file)
            return b""
        text = decode(content, self._encodings[file])
        if file and "\0" in text:
            return b""
        return (text if "\n" in text else text.replace("\r", "\r\n")).encode()
