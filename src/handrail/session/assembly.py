"""Puts the tools and the pipeline on top of a boundary."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING

from handrail.commands.programs import SandboxedPrograms
from handrail.commands.shell import SandboxedShell
from handrail.core.approval import Classifier
from handrail.core.errors import ConfigError
from handrail.core.hooks import Hook
from handrail.core.offload import offload
from handrail.core.ports.history import Undoer
from handrail.core.ports.programs import Programs
from handrail.core.ports.session import Introspection, Skills, ToolIndex
from handrail.core.ports.shell import Shell
from handrail.core.ports.web import Web
from handrail.core.settings import Settings
from handrail.core.settings.agent import ProfileSettings
from handrail.core.tool import Tool
from handrail.core.view import WorkspaceView
from handrail.files.skills import SkillFolders
from handrail.files.state import config_folder
from handrail.pipeline.approvals import Approvals
from handrail.pipeline.call import Call
from handrail.pipeline.catalog import Catalog, ToolSource
from handrail.pipeline.hooks.runner import Hooks
from handrail.pipeline.host_rules import PROXY
from handrail.pipeline.hosts import HostGate
from handrail.pipeline.parts import Agent, Ports, SessionParts
from handrail.pipeline.pipeline import Pipeline
from handrail.pipeline.session_policy import SessionPolicy
from handrail.policy.decide import is_hidden
from handrail.protection.installations import Installations
from handrail.session.boundary import Boundary
from handrail.session.code import add_language_servers
from handrail.session.hooks import script_hooks
from handrail.session.introspection import SessionFacts, boundary_briefing
from handrail.session.mcp import add_mcp_servers
from handrail.session.recent_log import RecentLog
from handrail.tools import files, history, search, session, shell, web
from handrail.tools.session.skill import listing
from handrail.web.client import WebClient

if TYPE_CHECKING:
    from handrail.session.mcp_servers import McpServers

BUILT_IN_TOOLS = (*files.TOOLS, *search.TOOLS, *shell.TOOLS, *history.TOOLS, *web.TOOLS, *session.TOOLS)


class Assembly:
    """All that a session's agents share. It is made on the event loop, and `start` makes it usable."""

    def __init__(
        self, boundary: Boundary, tools: Sequence[Tool], hooks: Sequence[Hook], classifier: Classifier | None
    ) -> None:
        self.boundary = boundary
        settings, folders, workspace = boundary.settings, boundary.folders, boundary.workspace
        self.tools = _with_custom(tools)
        self.sources: list[ToolSource] = []
        self.reports: dict[str, Callable[[], list[str]]] = {}
        self.briefings: list[Callable[[], str]] = [lambda: boundary_briefing(boundary)]
        self.equip: list[Callable[[Agent], None]] = []
        """Each is given every new agent, to add ports or a reviewer."""
        self.catalog_listeners: list[Callable[[], object]] = []
        self.mcp: McpServers | None = None
        self.closing = AsyncExitStack()

        self.hosts = boundary.host_judge = HostGate(boundary.host_rules, self._call_for_a_job)
        self.pipeline = Pipeline(self.hosts)
        self.programs = SandboxedPrograms(boundary.runner, workspace)
        self.installations = Installations(
            boundary.view,
            lambda path, folder: is_hidden(boundary.policy.current, boundary.policy.facts, path, folder),
        )
        self.shell = SandboxedShell(settings, boundary.runner, folders, boundary.notify, workspace)
        boundary.has_jobs = self.shell.has_jobs
        self.web = WebClient(settings, self.hosts, folders.scratch)
        self.skills = SkillFolders(boundary.view, f"{config_folder()}/skills")
        self.session = SessionParts(
            folders.id,
            workspace,
            folders.outputs,
            settings,
            boundary.audit,
            boundary.history,
            boundary.runner,
            Hooks((*script_hooks(settings, boundary.runner, self.programs, boundary.policy), *hooks)),
            Approvals(classifier),
            boundary.notices,
            self.shell.has_jobs,
        )
        self.ports = Ports()
        self.ports.provide(Settings, lambda: settings)
        self.ports.provide(Programs, lambda: self.programs)
        self.ports.provide(Shell, lambda: self.shell)
        self.ports.provide(Web, lambda: self.web)
        self.ports.provide(Undoer, lambda: boundary.history)
        self.ports.provide(Skills, lambda: self.skills)
        self.log = RecentLog()
        for part in (self.programs, self.web, self.shell):
            self.closing.push_async_callback(part.close)

    async def start(self) -> Agent:
        """Start the sandbox and the servers, and give the main agent."""
        self.log.claim()
        await offload(self.boundary.runner.start)
        self.boundary.history.start()
        self.log.note(f"The session began, with the sandbox backend `{self.boundary.runner.backend.name}`.")
        if self.boundary.settings.features.skills:
            skill = listing((await offload(self.skills.all)).values())
            self.tools = [skill if tool.name == skill.name else tool for tool in self.tools]
        add_language_servers(self)
        await add_mcp_servers(self)
        self.main = self._agent(self.boundary.policy, self.boundary.view, "")
        return self.main

    def child(self, parent: Agent, profile: ProfileSettings, label: str) -> Agent:
        policy = parent.policy.under(profile)
        view = parent.view.fork(
            policy.may_read, lambda path, is_folder: is_hidden(policy.current, policy.facts, path, is_folder)
        )
        agent = self._agent(policy, view, label)
        agent.turn_id, agent.user_request = parent.turn_id, parent.user_request
        return agent

    def introspection(self, agent: Agent) -> Introspection:
        return SessionFacts(self.boundary, agent.policy, self.log, self.reports)

    def instructions(self) -> str:
        return "\n\n".join(filter(None, (briefing() for briefing in self.briefings)))

    async def close(self) -> None:
        try:
            await self.pipeline.close()
            await self.closing.aclose()
        finally:
            self.log.close()
            await asyncio.shield(offload(self.boundary.close))

    def _agent(self, policy: SessionPolicy, view: WorkspaceView, label: str) -> Agent:
        catalog = Catalog(self.tools, self.sources, self.boundary.settings, policy, self.catalog_changed)
        ports = Ports(self.ports)
        ports.provide(ToolIndex, lambda: catalog)
        ports.provide(Introspection, lambda: self.introspection(agent))
        agent = Agent(policy, view, catalog, ports, label=label)
        for equip in self.equip:
            equip(agent)
        return agent

    def catalog_changed(self) -> None:
        for listener in self.catalog_listeners:
            listener()

    def _call_for_a_job(self) -> Call:
        return Call(self.session, self.main, PROXY, PROXY, {})


def _with_custom(custom: Sequence[Tool]) -> list[Tool]:
    tools = {tool.name: tool for tool in BUILT_IN_TOOLS}
    for tool in custom:
        if not isinstance(tool, Tool):
            raise ConfigError(f"{tool!r} is not a tool. Decorate it with @handrail.tool.")
        if tools.setdefault(tool.name, tool) is not tool:
            raise ConfigError(f"There is a tool named {tool.name} already. Give yours another name=.")
    return list(tools.values())
