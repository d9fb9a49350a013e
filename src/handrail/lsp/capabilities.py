"""What Handrail offers a server, and what the server offers, at the start or by registering later."""

from collections.abc import Mapping
from typing import Any

from handrail.lsp.framing import Json

_DYNAMIC = {"dynamicRegistration": True}
_ACTION_KINDS = ["", "quickfix", "refactor", "source", "source.organizeImports", "source.fixAll"]

OURS = {
    "general": {"positionEncodings": ["utf-16"]},
    "window": {"workDoneProgress": True},
    "experimental": {"serverStatusNotification": True},
    "workspace": {
        "applyEdit": True,
        "configuration": True,
        "workspaceFolders": True,
        "didChangeWatchedFiles": _DYNAMIC,
        "executeCommand": _DYNAMIC,
        "workspaceEdit": {
            "documentChanges": True,
            "resourceOperations": ["create", "rename", "delete"],
            "failureHandling": "transactional",
        },
    },
    "textDocument": {
        "synchronization": {"didSave": True},
        "publishDiagnostics": {
            "versionSupport": True,
            "dataSupport": True,
            "tagSupport": {"valueSet": [1, 2]},
        },
        "diagnostic": _DYNAMIC,
        "definition": {**_DYNAMIC, "linkSupport": True},
        "references": _DYNAMIC,
        "rename": _DYNAMIC,
        "codeAction": {
            **_DYNAMIC,
            "codeActionLiteralSupport": {"codeActionKind": {"valueSet": _ACTION_KINDS}},
            "dataSupport": True,
            "resolveSupport": {"properties": ["edit"]},
        },
    },
}

_PROVIDERS = {
    "textDocument/diagnostic": "diagnosticProvider",
    "textDocument/definition": "definitionProvider",
    "textDocument/references": "referencesProvider",
    "textDocument/rename": "renameProvider",
    "textDocument/codeAction": "codeActionProvider",
    "workspace/executeCommand": "executeCommandProvider",
}


class Capabilities:
    def __init__(self) -> None:
        self.declared: Json = {}
        self._registered: dict[str, tuple[str, Json]] = {}

    def register(self, params: Json) -> None:
        for each in params["registrations"]:
            self._registered[each["id"]] = each["method"], dict(each.get("registerOptions") or {})

    def unregister(self, params: Json) -> None:
        # The misspelling is the protocol's.
        for each in params.get("unregisterations") or params["unregistrations"]:
            self._registered.pop(each["id"], None)

    def offers(self, method: str) -> list[Json]:
        """The options of each way in which it offers the method."""
        found = [options for registered, options in self._registered.values() if registered == method]
        declared = self.declared.get(_PROVIDERS[method])
        if isinstance(declared, dict):
            return [declared, *found]
        return [{}, *found] if declared else found

    def has_command(self, name: str) -> bool:
        return any(name in (offer.get("commands") or ()) for offer in self.offers("workspace/executeCommand"))

    @property
    def save(self) -> Json | None:
        """The options of `didSave`, if it wants to be told."""
        sync = self.declared.get("textDocumentSync")
        save = sync.get("save") if isinstance(sync, dict) else None
        return save if isinstance(save, dict) else {} if save else None


def section_of(settings: Mapping[str, Any], section: str | None) -> object:
    found: Any = dict(settings)
    for key in section.split(".") if section else ():
        found = found.get(key) if isinstance(found, Mapping) else None
    return found
