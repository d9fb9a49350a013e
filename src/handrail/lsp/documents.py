"""The files that a server has open, kept the same as those on disk."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import count

from handrail.lsp.capabilities import Capabilities
from handrail.lsp.connection import RpcConnection
from handrail.lsp.framing import Json
from handrail.lsp.known import language_of
from handrail.lsp.positions import Source, uri_of

MOST_OPEN = 100


@dataclass
class OpenFile:
    source: Source
    version: int
    pushed: list[Json] | None = None
    """What the server has published about this very version."""


class Documents:
    def __init__(self, connection: RpcConnection, capabilities: Capabilities, language: str | None) -> None:
        self.open: dict[str, OpenFile] = {}
        """The least recently used comes first."""
        self.closings = 0
        self._connection = connection
        self._capabilities = capabilities
        self._language = language
        # No number comes twice, so that a late report on a file that was reopened is known for what it is.
        self._versions = count(1)

    def use(self, path: str) -> OpenFile | None:
        if file := self.open.pop(path, None):
            self.open[path] = file
        return file

    def add(self, path: str, source: Source) -> OpenFile:
        if len(self.open) >= MOST_OPEN:
            self.close([next(iter(self.open))])
        file = self.open[path] = OpenFile(source, next(self._versions))
        language = self._language or language_of(path)
        item = {"uri": uri_of(path), "languageId": language, "version": file.version, "text": source.text}
        self._connection.notify("textDocument/didOpen", {"textDocument": item})
        return file

    def change(self, path: str, source: Source) -> None:
        file = self.open[path] = OpenFile(source, next(self._versions))
        item = {"uri": uri_of(path)}
        self._connection.notify(
            "textDocument/didChange",
            {
                "textDocument": {**item, "version": file.version},
                "contentChanges": [{"text": source.text}],
                "wantDiagnostics": True,  # Keeps clangd from waiting for further keystrokes.
            },
        )
        if (save := self._capabilities.save) is not None:
            text = {"text": source.text} if save.get("includeText") else {}
            self._connection.notify("textDocument/didSave", {"textDocument": item, **text})

    def close(self, paths: Collection[str]) -> None:
        for path in paths:
            del self.open[path]
            self.closings += 1
            self._connection.notify("textDocument/didClose", {"textDocument": {"uri": uri_of(path)}})
