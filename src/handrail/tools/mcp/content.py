"""From the content of a server's reply to a result's text and images."""

import json
from base64 import b64decode
from collections.abc import Callable
from contextlib import suppress

from handrail.core.ports.mcp import Json
from handrail.core.result import Image, Result, Status
from handrail.core.wording import size
from handrail.tools.files.formats import image_type

MOST_IMAGES = 20


class Rendering:
    """Collects the parts of one reply. What no model can be shown is named in its place."""

    def __init__(self, image_bytes: int, without_secrets: Callable[[str], str]) -> None:
        self._image_bytes = image_bytes
        self._without_secrets = without_secrets
        self._images: list[Image] = []

    def of_call(self, reply: Json) -> Result:
        parts = [self._block(block) for block in reply["content"]]
        data = {"structured": reply["structuredContent"]} if "structuredContent" in reply else {}
        if data and not any(block.get("text") for block in reply["content"]):
            parts.append(json.dumps(data["structured"], ensure_ascii=False))
        return self._result(parts, data, Status.FAILED if reply.get("isError") else Status.OK)

    def of_resource(self, reply: Json) -> Result:
        return self._result(list(map(self._resource, reply["contents"])), {"contents": reply["contents"]})

    def of_prompt(self, reply: Json) -> Result:
        parts = [f"{message['role']}: {self._block(message['content'])}" for message in reply["messages"]]
        return self._result(parts, {"messages": reply["messages"]})

    def _result(self, parts: list[str], data: Json, status: Status = Status.OK) -> Result:
        text = "\n\n".join(filter(None, parts)) or "(The server's reply is empty.)"
        return Result(text, data, status, tuple(self._images))

    def _block(self, block: Json) -> str:
        match block["type"]:
            case "text":
                return str(block["text"])
            case "resource":
                return self._resource(block["resource"])
            case "resource_link":
                return f"[Resource: {described(block)}]"
        return self._binary(block.get("data", ""), str(block.get("mimeType")))

    def _resource(self, resource: Json) -> str:
        kind = resource.get("mimeType", "data")
        body = resource["text"] if "text" in resource else self._binary(resource["blob"], kind)
        return f"[Resource: {resource['uri']}]\n{body}"

    def _binary(self, encoded: str, claimed_type: str) -> str:
        try:
            content = b64decode(encoded)
        except ValueError:
            return f"[{claimed_type}, not shown: it is not valid base64]"
        # A provider refuses the whole request over an image that is not of the type it claims.
        if kind := image_type(content[:1024]):
            if len(content) > self._image_bytes or len(self._images) >= MOST_IMAGES:
                return f"[{kind}, {size(len(content))}, not shown: it is too large, or one too many]"
            self._images.append(Image(kind, content))
            return f"[Image {len(self._images)}: {kind}, {size(len(content))}]"
        if b"\0" not in content:
            with suppress(UnicodeDecodeError):
                return self._without_secrets(content.decode())
        return f"[{claimed_type}, {size(len(content))}, not shown]"


def described(entry: Json) -> str:
    """One line on a resource, a template or a prompt."""
    address = entry.get("uri") or entry.get("uriTemplate")
    arguments = (each["name"] + "?" * (not each.get("required")) for each in entry.get("arguments", ()))
    head = f"{address} ({entry['name']})" if address else f"{entry['name']}({', '.join(arguments)})"
    return " ".join(f"{head} {entry.get('description', '')}".split())
