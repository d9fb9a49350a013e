"""One set of rules on an open workspace, with its sandbox, history, tools and pipeline."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from itertools import count

from handrail.agent.classifier import ModelClassifier
from handrail.agent.model import Model
from handrail.agent.shared import SharedByAgents, Tools
from handrail.agent.subagents import SubAgents
from handrail.commands.environment import bearing_on_commands
from handrail.commands.keys.errands import KeyErrands
from handrail.commands.programs import SandboxedPrograms
from handrail.commands.runner import Runner
from handrail.commands.shell import SandboxedShell
from handrail.config.grants import GrantStore
from handrail.config.load import Loaded
from handrail.core.approval import Approver, Classifier
from handrail.core.decision import Verdict
from handrail.core.effects import Effect, Write
from handrail.core.environment import Environment
from handrail.core.errors import ConfigError
from handrail.core.events import Listener
from handrail.core.hooks import Hook
from handrail.core.offload import offload, outlast
from handrail.core.paths import is_within
from handrail.core.places import Places
from handrail.core.ports.agents import Agents
from handrail.core.ports.code import Code
from handrail.core.ports.history import Undoer
from handrail.core.ports.programs import Programs
from handrail.core.ports.sandbox import Sandbox
from handrail.core.ports.session import Introspection, Skills, ToolIndex
from handrail.core.ports.shell import Attachment, Shell
from handrail.core.ports.web import Web
from handrail.core.settings import ProfileSettings, Settings
from handrail.core.tool import Tool
from handrail.core.view import WorkspaceView
from handrail.files.sealed import SealedRecords
from handrail.files.session_folders import SessionFolders
from handrail.files.skills import SkillFolders
from handrail.files.state import config_folder
from handrail.files.stored import note_opening
from handrail.files.view import FileView
from handrail.history.history import History
from handrail.lsp.code import ServedCode
from handrail.lsp.review import ChangeReviewer
from handrail.mcp_client.paths import server_scripts
from handrail.mcp_client.program import McpLauncher
from handrail.network.ports import NetworkPorts
from handrail.pipeline.approvals import Approvals
from handrail.pipeline.audit import AuditLog
from handrail.pipeline.call import Call
from handrail.pipeline.catalog import Catalog
from handrail.pipeline.hooks.runner import Hooks
from handrail.pipeline.hooks.scripts import script_hook
from handrail.pipeline.hosts import HostGate
from handrail.pipeline.parts import Agent, Ports, SessionParts
from handrail.pipeline.pipeline import Pipeline
from handrail.pipeline.prepared import PreparedCalls
from handrail.pipeline.session_policy import LivePolicy, SessionPolicy
from handrail.policy.compile import mask_for
from handrail.policy.connections import PROXY
from handrail.policy.decide import Query
from handrail.protection import gitconfig
from handrail.protection.code_files import code_files
from handrail.protection.facts import PlacedRules
from handrail.protection.installations import Installations, own_installation
from handrail.protection.places import find_places
from handrail.protection.toolchains import Toolchains
from handrail.secrets.known import SessionSecrets
from handrail.secrets.lent import LentKeys
from handrail.session.injection import injector_for
from handrail.session.introspection import SessionFacts, boundary_briefing
from handrail.session.language_servers import language_servers
from handrail.session.mcp_servers import McpServers
from handrail.session.recent_log import RecentLog
from handrail.session.tools import tools_of_session
from handrail.session.workspace import OpenWorkspace
from handrail.tools.files.patch.parsing import parse_patch
from handrail.tools.session.skill import listing
from handrail.web.client import WebClient

MOST_NOTICES = 50


@dataclass(frozen=True)
class Additions:
    """What a program gives a session, beside its settings."""

    tools: Sequence[Tool] = ()
    hooks: Sequence[Hook] = ()
    classifier: Classifier | None = None
    model: Model | str | None = None
    tools_of: Callable[[Agent], Tools] | None = None
    """The tools as an agent's loop calls them. Without it the session uses no model."""
    progress: Callable[[int, int], None] | None = None
    lent: LentKeys | None = None
    adjust_places: Callable[[Places], Places] = lambda places: places


class Session:
    """Every front end is a caller of this. Make it on an event loop.

    The sandbox and the history start when they are first used. `start` starts them early, with the servers.
    """

    runner: Runner
    policy: SessionPolicy

    def __init__(
        self, workspace: OpenWorkspace, loaded: Loaded, environment: Environment, additions: Additions
    ) -> None:
        self.workspace = workspace.path
        self.settings = loaded.settings
        self.notices: deque[str] = deque(loaded.notices, MOST_NOTICES)
        self.catalog_listeners: list[Callable[[], object]] = []
        self.ids = count(1)
        self._starting: asyncio.Task[None] | None = None
        self._environment = environment
        self._adjust_places = additions.adjust_places
        self._command_environment = self._for_commands(environment)
        self.secrets = SessionSecrets(self.settings.secrets, environment.variables, additions.lent)
        self._toolchains = Toolchains(self.workspace, environment.variables)
        with ExitStack() as opened:
            self.log = opened.enter_context(closing(RecentLog()))
            self._open_storage(opened, workspace)
            self._open_boundary(opened, workspace, loaded, additions)
            self._open_services(workspace, additions)
            self._open_pipeline(additions)
            self._closing = opened.pop_all()

    async def start(self, patience: float | None = None) -> None:
        """After `patience` seconds the sandbox goes on starting by itself, and calls wait for it."""
        self.log.claim()
        self._starting = asyncio.create_task(self._start_parts())
        # What MCP servers offer is part of the instructions.
        await asyncio.wait([self._starting], timeout=None if self.mcp.all else patience)
        if self._starting.done():
            self._starting.result()
        if self.settings.features.skills:
            skill = listing((await offload(self._skills.all)).values())
            self._tools[skill.name] = skill

    def new_call(
        self,
        tool: str,
        arguments: object,
        agent: Agent | None = None,
        call_id: str | None = None,
        listener: Listener | None = None,
        approver: Approver | None = None,
        *,
        by_person: bool = False,
        attachment: Attachment | None = None,
    ) -> Call:
        self.log.claim()
        call_id = call_id or f"call-{next(self.ids)}"
        return Call(
            self.parts,
            agent or self.main,
            call_id,
            tool,
            arguments,
            listener,
            approver,
            by_person,
            attachment,
        )

    def child(self, parent: Agent, profile: ProfileSettings, label: str) -> Agent:
        policy = parent.policy.under(profile)
        view = parent.view.fork(policy.may_read, policy.is_hidden)
        agent = self._agent(policy, view, label)
        agent.turn_id, agent.user_request = parent.turn_id, parent.user_request
        return agent

    def instructions(self, agent: Agent) -> str:
        briefings = [boundary_briefing(self.policy.current)]
        if all(profile.mcp_servers for profile in agent.policy.profiles):
            briefings.append(self.mcp.briefing())
        return "\n\n".join(filter(None, briefings))

    def is_as_new(self, loaded: Loaded, environment: Environment) -> bool:
        """Whether a session that opened now, with these, would run a command just as this one does."""
        places = self.policy.current.places
        return (
            loaded.settings == self.settings
            and self._for_commands(environment) == self._command_environment
            and self._grants.load() == self._granted
            and self._find_places(loaded, environment) == places
            and not self._rules.have_moved()
            and self._keys.is_current()
            and gitconfig.user_state(places) == self._git_state
            # A session that opens does the sweep that a killed one owes.
            and not self.folders.busy_neighbours(alive=False)
            and self.runner.is_as_new()
        )

    async def close(self) -> None:
        try:
            self.prepared.close()
            await self.pipeline.close()
            if self._starting:
                self._starting.cancel()
                await outlast(self._starting)
            for part in (self.mcp, self._code, self._agents, self.shell, self._web, self.programs):
                if part:
                    await part.close()
        finally:
            await asyncio.shield(offload(self._closing.close))

    async def _start_parts(self) -> None:
        await offload(self.history.recover)
        await offload(self.runner.start)
        await offload(self.runner.require_secrets, slow=bool(self.settings.secrets))
        self.log.note(f"The session began, with the sandbox backend `{self.runner.backend.name}`.")
        await self.mcp.start()

    async def _await_tool(self, name: str, may_start: bool) -> None:
        if self._starting and self._starting.done() and self._starting.exception():
            self._starting = asyncio.create_task(self._start_parts())  # Its cause may have passed.
        if self._starting and not self._starting.done():
            await asyncio.shield(self._starting)
        await self.mcp.await_tool(name, may_start)

    def _open_storage(self, opened: ExitStack, workspace: OpenWorkspace) -> None:
        state_dir = workspace.state_dir
        self.folders = opened.enter_context(closing(SessionFolders(self.workspace, workspace.tmp, state_dir)))
        self._grants = opened.enter_context(closing(GrantStore(self.workspace, state_dir)))
        audit = AuditLog(self.workspace, self.settings.audit, lambda: self.secrets.masker, state_dir)
        self._audit = opened.enter_context(closing(audit))
        self._records = opened.enter_context(closing(SealedRecords(self.workspace, state_dir)))
        note_opening(self.workspace, self.settings.history.keep_days, state_dir)

    def _open_boundary(
        self, opened: ExitStack, workspace: OpenWorkspace, loaded: Loaded, additions: Additions
    ) -> None:
        settings, notify = self.settings, self.notices.append
        places = self._find_places(loaded, self._environment)
        self._granted, self._git_state = self._grants.load(), gitconfig.user_state(places)
        self._keys = KeyErrands(
            places, self._command_environment.variables, self.folders.scratch, self._writable
        )
        self._rules = PlacedRules(settings, places, self._granted)
        live = LivePolicy(self._rules.policy, self._grants.add)
        self._view = FileView(
            self.workspace,
            settings.limits,
            self._may_read,
            self._private_tmp,
            self._is_hidden,
            lambda folder: self.runner.facts.hidden_under(folder),
        )
        self.history = History(
            self.workspace,
            settings.history,
            workspace.watcher,
            notify,
            additions.progress,
            self._is_guarded,
            self._guarded_under,
            workspace.state_dir,
        )
        self.runner = Runner(
            settings,
            self._command_environment,
            self.folders,
            lambda: live.current,
            workspace.watcher,
            self._network,
            notify,
            self._view.resolve,
            self.history,
            self._refusal_of,
            self.secrets,
        )
        self.shell = SandboxedShell(
            settings, self.runner, self.folders, notify, self._person_may, lambda: self._hosts.withdraw()
        )
        opened.callback(self.history.close)
        opened.callback(self.runner.close)
        self.policy = SessionPolicy(live, self.runner.facts)

    def _open_services(self, workspace: OpenWorkspace, additions: Additions) -> None:
        """What tools work through."""
        settings, variables = self.settings, self._environment.variables
        self._hosts = HostGate(self.policy, self._audit, self.folders.id, lambda: self.new_call(PROXY, {}))
        self.programs = SandboxedPrograms(self.runner, self.workspace)
        self._web = WebClient(settings, self._hosts, self.folders.scratch, environ=variables)
        self._skills = SkillFolders(self._view, f"{config_folder()}/skills", self.folders.id)
        self.installations = installations = Installations(self._view, self._is_hidden)
        self._code = language_servers(
            self.policy, self.runner, self.programs, self._view, installations, workspace.watcher
        )
        launcher = McpLauncher(
            self.programs,
            installations,
            self.workspace,
            variables,
            lambda: self.runner.backend.confines,
            self._writable,
        )
        self.mcp = McpServers(self.policy, launcher, self.notices.append, self._catalog_changed)
        model = additions.model or settings.agent.model
        if not (model is None or isinstance(model, str) or hasattr(model, "reply")):
            raise ConfigError(
                f"{model!r} is not a model. Give a name such as openai:NAME, or a handrail.Model."
            )
        self._agents = additions.tools_of and SharedByAgents(
            self.workspace,
            self.history.session,
            settings,
            model,
            additions.tools_of,
            self.child,
            workspace.state_dir,
        )

    def _open_pipeline(self, additions: Additions) -> None:
        settings, agents, classifier = self.settings, self._agents, additions.classifier
        if agents and not classifier and (agents.given_model or settings.agent.classifier_model):
            classifier = ModelClassifier(lambda: agents.model(settings.agent.classifier_model))
        scripts = [
            script_hook(hook, self.programs, self.policy, lambda: self.runner.pristine, parse_patch)
            for hook in settings.hooks
        ]
        sandboxed = [script for script, hook in zip(scripts, settings.hooks, strict=True) if hook.sandbox]
        self.parts = SessionParts(
            self.folders.id,
            self.workspace,
            self.folders.outputs,
            settings,
            self._audit,
            self._records,
            self.history,
            self.runner,
            self.secrets,
            Hooks((*scripts, *additions.hooks), sandboxed),
            Approvals(classifier),
            self.notices,
        )
        self.pipeline = Pipeline(self._hosts, self._await_tool)
        self.prepared = PreparedCalls(self.pipeline, self._records)
        self._tools = tools_of_session(additions.tools, with_agents=bool(agents and agents.given_model))
        self.main = self._agent(self.policy, self._view, "")

    def _agent(self, policy: SessionPolicy, view: WorkspaceView, label: str) -> Agent:
        catalog = Catalog(self._tools, self.mcp.tools, self.settings, policy, self._catalog_changed)
        reports = {"language_servers": self._code.report} if self._code else {}
        reports |= {"mcp_servers": self.mcp.report} if self.mcp.all else {}
        ports: Ports = {
            Settings: self.settings,
            Programs: self.programs,
            Shell: self.shell,
            Web: self._web,
            Undoer: self.history,
            Skills: self._skills,
            ToolIndex: catalog,
            Introspection: SessionFacts(policy, self.runner, self.log, reports),
        }
        agent = Agent(policy, view, catalog, ports, label=label)
        if self._code and all(profile.code for profile in policy.profiles):
            ports[Code], agent.reviewer = ServedCode(self._code, view), ChangeReviewer(self._code, view)
        if self._agents:
            ports[Agents] = SubAgents(self._agents, agent)
        return agent

    def _catalog_changed(self) -> None:
        for listener in self.catalog_listeners:
            listener()

    def _for_commands(self, environment: Environment) -> Environment:
        return replace(environment, variables=bearing_on_commands(environment.variables, self.settings))

    def _find_places(self, loaded: Loaded, environment: Environment) -> Places:
        settings, workspace, variables = self.settings, self.workspace, environment.variables
        places = find_places(self.folders, variables, self._toolchains, loaded.files)
        scripts = tuple(path for hook in settings.hooks for path in code_files(hook.runs, workspace))
        scripts += server_scripts(settings.mcp.values(), workspace, variables)
        return self._adjust_places(replace(places, protected=places.protected + scripts + own_installation()))

    def _network(self, sandbox: Sandbox, host_ports: tuple[int, ...]) -> NetworkPorts:
        settings, variables = self.settings.network, self.runner.variables
        self._web.own_servers.sandbox = sandbox
        self._keys.install()
        return NetworkPorts(
            sandbox,
            host_ports,
            settings,
            self._hosts,
            self.notices.append,
            environ=variables,
            errands=self._keys,
            injector=injector_for(self.secrets, self.policy.current.places, self.folders, variables),
        )

    def _writable(self) -> tuple[str, ...]:
        policy = self.policy.current
        return (*self.policy.reach().writable, policy.places.private_home, policy.places.private_tmp)

    def _refusal_of(self, query: Query, title: str, diff: str) -> str | None:
        ruling = self._hosts.rule_on(query, title, diff)
        return ruling.refusal if ruling else None

    def _person_may(self, effect: Effect) -> bool:
        """A preview is applied as a whole, which is no yes to a protected file among its changes."""
        if isinstance(effect, Write) and self.runner.protected.among([effect.target.path]):
            return False
        return (
            self.policy.decide(Query("apply_preview", {}, (effect,), by_person=True)).verdict is Verdict.ALLOW
        )

    def _is_guarded(self, path: str) -> bool:
        return (
            self.policy.facts.settle(lambda facts: mask_for(self.policy.current, facts, path, False))
            is not None
        )

    def _guarded_under(self, folder: str) -> list[str]:
        masks = self.runner.masks()
        return [
            path
            for path in (*masks.hidden, *masks.read_only)
            if is_within(path, folder) and "/.git/" not in path
        ]

    def _may_read(self, path: str, is_folder: bool = False) -> bool:
        return self.policy.may_read(path, is_folder)

    def _is_hidden(self, path: str, is_folder: bool) -> bool:
        return self.policy.is_hidden(path, is_folder)

    def _private_tmp(self, path: str) -> str | None:
        shared = self.runner.backend.private_tmp and not self.policy.current.names_path(path)
        return self.folders.tmp if shared else None
