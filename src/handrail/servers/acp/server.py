"""The protocol's methods. Each of the editor's sessions is one `Toolbox` and one thread."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from operator import itemgetter
from typing import Any, cast

import acp
from acp import RequestError, schema

from handrail.agent.threads import threads_of
from handrail.core.decision import Mode
from handrail.core.errors import HandrailError
from handrail.core.version import VERSION
from handrail.core.wording import encodable
from handrail.files.stored import stored_workspaces
from handrail.servers.acp.content import mcp_settings
from handrail.servers.acp.session import EditorSession
from handrail.toolbox import Toolbox

OpenToolbox = Callable[[str, dict[str, Any]], Toolbox]
"""From a workspace, and further settings in the shape of a config file."""

INTERNAL_ERROR, INVALID_PARAMS = -32603, -32602

_MODES = {
    Mode.PLAN: "Reads, and changes nothing",
    Mode.DEFAULT: "Asks before changes and commands",
    Mode.ACCEPT_EDITS: "Edits the workspace and runs sandboxed commands",
    Mode.AUTO: "As accept edits, and a model answers the remaining prompts where it is sure",
    Mode.DONT_ASK: "Denies whatever would be asked",
    Mode.BYPASS: "No default prompts. Your rules and the sandbox still hold",
}


async def serve(open_toolbox: OpenToolbox) -> None:
    """Until the editor closes stdin."""
    server = AcpServer(open_toolbox)
    try:
        await acp.run_agent(cast(acp.Agent, server))
    finally:
        await server.close()


class AcpServer:
    def __init__(self, open_toolbox: OpenToolbox) -> None:
        self._open_toolbox = open_toolbox
        self._sessions: dict[str, EditorSession] = {}
        self._files = schema.FileSystemCapabilities()

    def on_connect(self, conn: acp.Client) -> None:
        self._client = conn

    async def initialize(
        self, protocol_version: int, client_capabilities: schema.ClientCapabilities | None = None, **_: Any
    ) -> schema.InitializeResponse:
        self._files = (client_capabilities and client_capabilities.fs) or self._files
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_info=schema.Implementation(name="handrail", title="Handrail", version=VERSION),
            agent_capabilities=schema.AgentCapabilities(
                load_session=True,
                prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
                mcp_capabilities=schema.McpCapabilities(http=True),
                session_capabilities=schema.SessionCapabilities(
                    list=schema.SessionListCapabilities(), close=schema.SessionCloseCapabilities()
                ),
            ),
        )

    async def new_session(
        self, cwd: str, mcp_servers: Sequence[object] | None = None, **_: Any
    ) -> schema.NewSessionResponse:
        session = await self._open(cwd, mcp_servers, None)
        return schema.NewSessionResponse(session_id=session.id, modes=_modes(session.box.mode))

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[object] | None = None, **_: Any
    ) -> schema.LoadSessionResponse:
        session = self._sessions.get(session_id) or await self._open(cwd, mcp_servers, session_id)
        await session.replay()
        return schema.LoadSessionResponse(modes=_modes(session.box.mode))

    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: Any
    ) -> schema.ListSessionsResponse:
        if cursor:
            raise RequestError(INVALID_PARAMS, "The list has only one page. Ask for it without a cursor.")
        with _as_protocol_errors():
            folders = [_absolute(cwd)] if cwd else _known_folders()
            found = [
                (changed, header, folder)
                for folder in folders
                for header, changed in threads_of(os.path.realpath(folder))
                if header.profile is None
            ]
        sessions = [
            schema.SessionInfo(
                session_id=header.id,
                cwd=folder,
                title=encodable(header.title),
                updated_at=datetime.fromtimestamp(changed, UTC).isoformat(),
            )
            for changed, header, folder in sorted(found, key=itemgetter(0), reverse=True)
        ]
        return schema.ListSessionsResponse(sessions=sessions)

    async def set_session_mode(
        self, session_id: str, mode_id: str, **_: Any
    ) -> schema.SetSessionModeResponse:
        with _as_protocol_errors(INVALID_PARAMS):
            self._session(session_id).box.mode = mode_id
        return schema.SetSessionModeResponse()

    async def prompt(self, session_id: str, prompt: Sequence[object], **_: Any) -> schema.PromptResponse:
        with _as_protocol_errors():
            return await self._session(session_id).prompt(prompt)

    async def cancel(self, session_id: str, **_: Any) -> None:
        if session := self._sessions.get(session_id):
            session.loop.cancel()

    async def close_session(self, session_id: str, **_: Any) -> schema.CloseSessionResponse:
        await self._sessions.pop(self._session(session_id).id).close()
        return schema.CloseSessionResponse()

    async def close(self) -> None:
        while self._sessions:
            await self._sessions.popitem()[1].close()

    async def _open(self, cwd: str, servers: Sequence[object] | None, resume: str | None) -> EditorSession:
        with _as_protocol_errors():
            box = await self._open_toolbox(_absolute(cwd), {"mcp": mcp_settings(servers or ())}).__aenter__()
            try:
                session = EditorSession(box, resume, self._client, self._files, cwd)
            except BaseException:
                await box.close()
                raise
        self._sessions[session.id] = session
        return session

    def _session(self, session_id: str) -> EditorSession:
        if session_id not in self._sessions:
            raise RequestError(
                INVALID_PARAMS, f"There is no open session {session_id!r}. Load it, or start one."
            )
        return self._sessions[session_id]


def _absolute(cwd: str) -> str:
    if not os.path.isabs(cwd):
        raise RequestError(INVALID_PARAMS, f"The workspace {cwd!r} is not an absolute path.")
    return cwd


def _known_folders() -> list[str]:
    """Those in which an editor could load a session: they exist, under that name, and JSON can name them."""
    folders = {stored.workspace for stored in stored_workspaces() if stored.workspace}
    return [
        folder
        for folder in sorted(folders)
        if os.path.isdir(folder) and folder == os.path.realpath(folder) == encodable(folder)
    ]


def _modes(current: Mode) -> schema.SessionModeState:
    modes = [
        schema.SessionMode(
            id=mode.value, name=mode.replace("dont", "don't").replace("_", " ").capitalize(), description=said
        )
        for mode, said in _MODES.items()
    ]
    return schema.SessionModeState(current_mode_id=current.value, available_modes=modes)


@contextmanager
def _as_protocol_errors(code: int = INTERNAL_ERROR) -> Iterator[None]:
    """An editor shows an error's message, which the SDK would replace with `Internal error`."""
    try:
        yield
    except HandrailError as error:
        raise RequestError(code, str(error)) from None
