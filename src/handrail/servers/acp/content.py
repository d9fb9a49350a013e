"""Translates between the protocol's content and Handrail's."""

import base64
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from acp import schema

from handrail.core.changes import ChangeSet, Put, Remove
from handrail.core.errors import Failed, Invalid
from handrail.core.result import Image
from handrail.core.text import Document
from handrail.core.wording import encodable

LARGEST_WHOLE_FILE = 1024 * 1024


class FileDiff(NamedTuple):
    path: str
    old: str | None
    new: str


def read_prompt(blocks: Iterable[object]) -> tuple[str, str, list[Image]]:
    """The task, the text of what is attached, and the images."""
    words, attached, images = [], [], []
    for block in blocks:
        match block:
            case schema.TextContentBlock():
                words.append(block.text)
            case schema.ResourceContentBlock():
                words.append(_named(block.uri))
            case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents() as resource):
                words.append(_named(resource.uri))
                attached.append(f"The user attached {_named(resource.uri)}:\n{resource.text}")
            case schema.EmbeddedResourceContentBlock():
                words.append(_named(block.resource.uri))
            case schema.ImageContentBlock():
                try:
                    images.append(Image(block.mime_type, base64.b64decode(block.data)))
                except ValueError:
                    raise Invalid("An image is not in base64. Attach it again.") from None
            case _:
                raise Invalid("Only text, files and images can be sent. Remove the other attachments.")
    return " ".join(word.strip(" ") for word in words), "\n\n".join(attached), images


def _named(uri: str) -> str:
    if not uri.startswith("file:///"):
        return uri
    parts = urlsplit(uri)
    return unquote(parts.path) + (f"#{parts.fragment}" if parts.fragment else "")


def mcp_settings(servers: Iterable[object]) -> dict[str, Any]:
    """The editor's MCP servers, as the `[mcp]` table would give them. Rules go by their names."""
    table: dict[str, Any] = {}
    for server in servers:
        if isinstance(server, schema.McpServerStdio):
            entry = {"command": [server.command, *server.args], "env": {v.name: v.value for v in server.env}}
        elif isinstance(server, schema.HttpMcpServer):
            entry = {"url": server.url, "headers": {header.name: header.value for header in server.headers}}
        else:
            raise Invalid("Only MCP servers over stdio or HTTP can be used. Remove the others.")
        if server.name in table:
            raise Invalid(f"Two MCP servers are named {server.name!r}. Rename one in the editor.")
        table[server.name] = entry
    return table


def text_block(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(type="text", text=encodable(text))


def fenced(text: str) -> schema.ContentToolCallContent:
    """Editors render a call's text as Markdown, and a tool's output is none."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return schema.ContentToolCallContent(
        type="content", content=text_block(f"{fence}\n{text.rstrip()}\n{fence}")
    )


def hunks_of(diff: str) -> Iterator[FileDiff]:
    """Each hunk of a unified diff, as old and new text. Paths are as the diff has them."""
    for part in re.split(r"^(?=--- (?:a/.*|/dev/null)\n\+\+\+ (?:b/.*|/dev/null)\n)", diff, flags=re.M):
        if not (names := re.match(r"--- (.*)\n\+\+\+ (.*)\n", part)):
            continue
        old_name, new_name = names.groups()
        path = (old_name if new_name == "/dev/null" else new_name)[2:]
        for hunk in re.split(r"^@@ .*\n", part, flags=re.M)[1:]:
            lines = re.findall(r"^([-+ ])(.*)\n(\\ No newline)?", hunk, flags=re.M)
            old, new = (
                "".join(text + "\n" * (not unended) for sign, text, unended in lines if sign != other)
                for other in "+-"
            )
            yield FileDiff(path, None if old_name == "/dev/null" else old, new)


def whole_files(changes: ChangeSet) -> list[FileDiff]:
    """Nothing, if one of them is binary or large. Paths are absolute."""
    diffs = []
    for change in changes:
        if isinstance(change, Put) or (isinstance(change, Remove) and change.before is not None):
            before, after = change.before or b"", change.content if isinstance(change, Put) else b""
            if max(len(before), len(after)) > LARGEST_WHOLE_FILE:
                return []
            try:
                old, new = (encodable(Document(raw, change.target.shown).text) for raw in (before, after))
            except Failed:
                return []
            diffs.append(FileDiff(change.target.path, None if change.before is None else old, new))
    return diffs
