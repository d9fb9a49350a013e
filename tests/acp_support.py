"""An editor for the ACP tests."""

import asyncio
import socket
from contextlib import asynccontextmanager

import acp
from acp import schema

from handrail import Toolbox
from handrail.servers.acp.content import text_block
from handrail.servers.acp.server import AcpServer
from support import write_files


class Editor:
    """Chooses these options in turn, and holds `buffers` over the files. Writing saves, as in Zed."""

    def __init__(self, *choices, buffers=None):
        self.choices, self.buffers = list(choices), buffers or {}
        self.updates, self.questions, self.servers = [], [], []

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        self.questions.append((tool_call, [option.option_id for option in options]))
        if not self.choices:
            await asyncio.Event().wait()
        choice = self.choices.pop(0)
        chosen = schema.AllowedOutcome(outcome="selected", option_id=choice or "")
        return schema.RequestPermissionResponse(
            outcome=chosen if choice else schema.DeniedOutcome(outcome="cancelled")
        )

    async def read_text_file(self, session_id, path, **_):
        with open(path) as file:
            return schema.ReadTextFileResponse(content=self.buffers.get(path) or file.read())

    async def write_text_file(self, session_id, path, content, **_):
        self.buffers.pop(path, None)
        write_files("/", {path: content})

    async def start(self, agent, folder, resume=None):
        files = schema.FileSystemCapabilities(read_text_file=True, write_text_file=True)
        self.agent = agent
        await agent.initialize(protocol_version=1, client_capabilities=schema.ClientCapabilities(fs=files))
        if resume:
            await agent.load_session(cwd=str(folder), session_id=resume, mcp_servers=[])
            return
        self.session = await agent.new_session(cwd=str(folder), mcp_servers=self.servers)
        self.id = self.session.session_id

    async def say(self, *blocks):
        return (await self.agent.prompt(session_id=self.id, prompt=[text_block("Go"), *blocks])).stop_reason

    def sent(self, kind):
        return [update for update in self.updates if update.session_update == kind]

    def text(self):
        return "".join(update.content.text for update in self.sent("agent_message_chunk"))

    def endings(self):
        return [each for each in self.sent("tool_call_update") if each.status in ("completed", "failed")]


@asynccontextmanager
async def connected(editor, folder, model, mode="accept_edits", resume=None, deny=(), **agent):
    """The SDK's client and the server in this process, on the two ends of a socket."""
    server = AcpServer(
        lambda root, more: Toolbox(
            root, mode=mode, deny=list(deny), model=model, settings={"agent": agent, **more}
        )
    )
    (reader, writer), (their_reader, their_writer) = [
        await asyncio.open_connection(sock=end) for end in socket.socketpair()
    ]
    serving = asyncio.create_task(acp.run_agent(server, their_writer, their_reader))
    connection = acp.connect_to_agent(editor, writer, reader)
    try:
        await editor.start(connection, folder, resume)
        yield editor
    finally:
        await connection.close()
        writer.close()
        await serving
        await server.close()
        their_writer.close()
