"""What the server says of itself, and its answers to the opening requests, before the SDK is loaded."""

from dataclasses import dataclass

from handrail.core.ports.mcp import Json
from handrail.core.version import VERSION
from handrail.toolbox import Toolbox

IDENTITY = {"name": "handrail", "version": VERSION}
HANDSHAKE_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
MODERN_VERSION = "2026-07-28"
_VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
_CAPABILITIES_KEY = "io.modelcontextprotocol/clientCapabilities"
_MODERN_ENVELOPE = {
    "resultType": "complete",
    "ttlMs": 0,
    "cacheScope": "private",
    "_meta": {"io.modelcontextprotocol/serverInfo": IDENTITY},
}


@dataclass(frozen=True)
class Introduction:
    box: Toolbox
    deferring: bool

    @property
    def is_gateway(self) -> bool:
        return bool(self.box.settings.mcp) and self.box.settings.features.mcp

    def capabilities(self, is_modern: bool) -> Json:
        changing = {"listChanged": True}
        passed_on = {"prompts": changing, "resources": changing | {"subscribe": is_modern}}
        return {"tools": changing} | (passed_on if self.is_gateway else {})

    def tools(self) -> list[Json]:
        return self.box.schemas("mcp", everything=not self.deferring)


class Opening:
    """Answers as the SDK would, but gives no errors: what is unusual in any way is left to the SDK."""

    def __init__(self, introduction: Introduction) -> None:
        self._introduction = introduction
        self._version = ""
        self.has_listed = False

    def result(self, request: Json) -> Json | None:
        params = request.get("params", {})
        if not isinstance(params, dict) or not isinstance(meta := params.get("_meta", {}), dict):
            return None
        method = request.get("method")
        if _VERSION_KEY in meta:
            return self._modern(method, params, meta)
        if self._version in HANDSHAKE_VERSIONS:
            return self._list(method, params)
        return self._initialize(params) if method == "initialize" and not self._version else None

    def _initialize(self, params: Json) -> Json | None:
        match params:
            case {"protocolVersion": version, "clientInfo": {"name": str(), "version": str()}}:
                if version in HANDSHAKE_VERSIONS and _are_capabilities(params.get("capabilities")):
                    self._version = version
                    return self._greeting() | {"protocolVersion": version, "serverInfo": IDENTITY}
        return None

    def _modern(self, method: object, params: Json, meta: Json) -> Json | None:
        """There is no handshake: each request names its version."""
        self._version = self._version or MODERN_VERSION
        is_served = meta[_VERSION_KEY] == self._version == MODERN_VERSION
        if not is_served or not _are_capabilities(meta.get(_CAPABILITIES_KEY)):
            return None
        if method == "server/discover":
            return self._greeting() | {"supportedVersions": [MODERN_VERSION]} | _MODERN_ENVELOPE
        listed = self._list(method, params)
        return listed and listed | _MODERN_ENVELOPE

    def _greeting(self) -> Json:
        return {
            "capabilities": self._introduction.capabilities(self._version == MODERN_VERSION),
            "instructions": self._introduction.box.instructions(),
        }

    def _list(self, method: object, params: Json) -> Json | None:
        # A gateway's list waits for its servers, and they are reached through the SDK.
        if method != "tools/list" or params.get("cursor") is not None or self._introduction.is_gateway:
            return None
        self.has_listed = True
        return {"tools": self._introduction.tools()}


def _are_capabilities(value: object) -> bool:
    return isinstance(value, dict) and all(isinstance(each, dict | None) for each in value.values())
