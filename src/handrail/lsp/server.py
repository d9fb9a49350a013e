"""One running server: the handshake, what it may ask of us, and keeping it up to date."""

import asyncio
import logging
import os
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from handrail.core.paths import is_within
from handrail.core.ports.programs import Child
from handrail.core.settings import LspServerSettings
from handrail.core.version import VERSION
from handrail.core.wording import one_line
from handrail.lsp.capabilities import OURS, Capabilities, section_of
from handrail.lsp.connection import Refused, RpcConnection, understanding
from handrail.lsp.documents import Documents, OpenFile
from handrail.lsp.framing import Json
from handrail.lsp.known import TRANSLATION_UNITS, extension_of, options_for
from handrail.lsp.positions import path_of, uri_of
from handrail.lsp.project import Inbox, ProjectFiles

log = logging.getLogger(__name__)

TSSERVER = "typescript.tsserverRequest"

_NEVER_CODE = (".md", ".rst", ".log", ".o", ".pyc")
_PING_SECONDS = 0.3
_TROUBLE = (1, 2)
"""The message types Error and Warning."""


class LanguageServer:
    def __init__(
        self, name: str, spec: LspServerSettings, child: Child, project: ProjectFiles, inbox: Inbox
    ) -> None:
        self.name = name
        self.spec = spec
        self.project = project
        self.capabilities = Capabilities()
        self.versions_pushes = False
        """Whether what it publishes says which version of a file it is about."""
        self._inbox = inbox
        self._folders = [{"uri": uri_of(project.root), "name": os.path.basename(project.root)}]
        self._options = options_for(spec, project.files)
        self._loading = False
        self._closings_seen = 0
        self._offered_edits: list[Json] | None = None
        self._commanding = asyncio.Lock()
        handlers = {
            "client/registerCapability": self.capabilities.register,
            "client/unregisterCapability": self.capabilities.unregister,
            "experimental/serverStatus": self._on_status,
            "textDocument/publishDiagnostics": self._on_diagnostics,
            "window/showMessage": self._on_message,
            "window/showMessageRequest": self._on_message,
            "window/workDoneProgress/create": lambda params: None,
            "workspace/applyEdit": self._on_edit,
            "workspace/configuration": self._on_configuration,
            "workspace/diagnostic/refresh": lambda params: None,
            "workspace/workspaceFolders": lambda params: self._folders,
        }
        self.connection = RpcConnection(name, child, handlers)
        self.documents = Documents(self.connection, self.capabilities, spec.language)

    @property
    def pulls(self) -> bool:
        return bool(self.capabilities.offers("textDocument/diagnostic")) or self.capabilities.has_command(
            TSSERVER
        )

    @property
    def checks_project(self) -> bool:
        offers = self.capabilities.offers("textDocument/diagnostic")
        return any(offer.get("workspaceDiagnostics") for offer in offers)

    @property
    def follows_imports(self) -> bool:
        """Whether a change to one file can bear on its diagnostics for another."""
        offers = self.capabilities.offers("textDocument/diagnostic")
        return not offers or any(offer.get("interFileDependencies", True) for offer in offers)

    @property
    def is_outdated(self) -> bool:
        """Whether the project has changed so that it needs other options."""
        return options_for(self.spec, self.project.files) != self._options

    async def initialize(self) -> None:
        reply = await self.connection.request(
            "initialize",
            {
                # Our process does not exist in the sandbox, and a server that looked for it would exit.
                "processId": None,
                "clientInfo": {"name": "handrail", "version": VERSION},
                "rootPath": self.project.root,
                "rootUri": uri_of(self.project.root),
                "workspaceFolders": self._folders,
                "capabilities": OURS,
                "initializationOptions": self._options,
            },
        )
        with understanding(self.name):
            self.capabilities.declared = dict(reply["capabilities"])
            # rust-analyzer answers with nothing, not with an error, until it has loaded the project.
            self._loading = (reply.get("serverInfo") or {}).get("name") == "rust-analyzer"
        self.connection.notify("initialized", {})
        if self.spec.settings:
            self.connection.notify("workspace/didChangeConfiguration", {"settings": dict(self.spec.settings)})

    async def catch_up(self) -> None:
        """Tell it of all that has changed on disk."""
        await self.project.refresh()
        news = self._inbox.take()
        if news:
            changes = [{"uri": uri_of(path), "type": what} for path, what in news.items()]
            self.connection.notify("workspace/didChangeWatchedFiles", {"changes": changes})
        if not self.pulls:
            # A server need not publish again when a file's imports change, but it must when a file opens.
            self.documents.close([path for path in self.documents.open if self._may_depend(path, news)])
        root, view = self.project.root, self.project.view
        for path in list(self.documents.open):
            if path in news or not is_within(path, root) or not view.may_read(path):
                self._reload(path)

    async def loaded(self) -> None:
        while self._loading:
            await self.connection.news()

    async def open(self, path: str) -> OpenFile:
        while not (self.pulls or self.versions_pushes) and self._closings_seen != self.documents.closings:
            # Closing a file clears its diagnostics. That empty list must not pass for a report on what opens.
            closings = self.documents.closings
            with suppress(TimeoutError):
                await asyncio.wait_for(self.connection.ping(), _PING_SECONDS)
            self._closings_seen = closings
        return self.documents.use(path) or self.documents.add(path, self.project.source(path))

    async def open_current(self, path: str) -> OpenFile:
        """Like `open`, and right even for a file whose changes go unnoticed."""
        if path in self.documents.open:
            self._reload(path)
        return await self.open(path)

    async def edits_of(self, command: Json) -> list[Json]:
        """Run a command for the edits that it asks us to apply. None of them is applied here."""
        async with self._commanding:
            edits: list[Json] = []
            self._offered_edits = edits
            try:
                params = {"command": command["command"], "arguments": command.get("arguments") or []}
                await self.connection.request("workspace/executeCommand", params)
            except Refused:
                if not edits:
                    raise
            finally:
                self._offered_edits = None
            return edits

    def _reload(self, path: str) -> None:
        source = self.project.source_or_none(path)
        if source and source.document.raw == self.documents.open[path].source.document.raw:
            return
        if source and (self.pulls or self.versions_pushes):
            self.documents.change(path, source)
        else:
            self.documents.close([path])

    def _may_depend(self, path: str, changed: Collection[str]) -> bool:
        text = self.documents.open[path].source.text
        return any(
            os.path.basename(other) in text
            if (extension := extension_of(other)) in TRANSLATION_UNITS
            else extension in self.spec.extensions or extension not in _NEVER_CODE
            for other in changed
            if other != path
        )

    def _on_diagnostics(self, params: Json) -> None:
        version = params.get("version")
        self.versions_pushes |= version is not None
        file = self.documents.open.get(path_of(params["uri"]) or "")
        if file and (version == file.version or not self.versions_pushes):
            file.pushed = list(params["diagnostics"])

    def _on_edit(self, params: Json) -> Json:
        if self._offered_edits is not None:
            self._offered_edits.append(params["edit"])
        return {"applied": False, "failureReason": "Handrail applies an edit only once it is approved."}

    def _on_configuration(self, params: Json) -> list[Any]:
        return [section_of(self.spec.settings, item.get("section")) for item in params["items"]]

    def _on_status(self, params: Json) -> None:
        self._loading = not params["quiescent"]

    def _on_message(self, params: Json) -> None:
        level = logging.WARNING if params.get("type") in _TROUBLE else logging.INFO
        log.log(level, "The language server %s says: %s", self.name, one_line(params["message"]))
