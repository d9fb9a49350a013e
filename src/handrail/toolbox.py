"""The public face of a session."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, closing
from copy import copy
from pathlib import Path
from typing import Any, Self

from handrail.agent.loop import AgentLoop
from handrail.agent.model import Model
from handrail.agent.subagents import SubAgents
from handrail.agent.updates import Watcher
from handrail.config.load import load_settings
from handrail.core.approval import Answer, ApprovalRequest, Approver, Classifier
from handrail.core.changes import ChangeGuard
from handrail.core.decision import Decision, Mode
from handrail.core.environment import Environment
from handrail.core.errors import ConfigError, HandrailError
from handrail.core.events import Listener
from handrail.core.hooks import Hook
from handrail.core.offload import offload
from handrail.core.ports.agents import Agents
from handrail.core.ports.mcp import Offer
from handrail.core.ports.session import Introspection
from handrail.core.raw import Completed
from handrail.core.result import Result
from handrail.core.settings import ProfileSettings, Settings
from handrail.core.tool import Tool
from handrail.files.state_dir import claim_state_dir
from handrail.pipeline.approvals import as_answer
from handrail.pipeline.call import Call
from handrail.pipeline.catalog import schema_for
from handrail.pipeline.dialects.listing import forms_of
from handrail.pipeline.drafts import Draft
from handrail.pipeline.parts import Agent
from handrail.pipeline.prepared import Prepared
from handrail.session.kept_calls import KeptCalls
from handrail.session.opening import find_workspace, overrides_from, with_workspace_links
from handrail.session.raw_calls import RawCalls
from handrail.session.session import Additions, Session
from handrail.session.workspace import OpenWorkspace

Arguments = Mapping[str, Any] | str | None

_THIS_PROCESS = Environment()


class Toolbox:
    """A coding agent's tools on one workspace. Use it with `async with`.

    `mode`, `allow`, `ask`, `deny` and `sandbox` lie over the config files, and so does `settings`, a dict
    in the shape of such a file. Bad settings raise `ConfigError`, and a sandbox that cannot start raises
    `SandboxError`. Once it is open, every call gives a result and raises nothing.
    """

    def __init__(
        self,
        root: str | os.PathLike[str],
        *,
        mode: Mode | str | None = None,
        allow: Iterable[str] = (),
        ask: Iterable[str] = (),
        deny: Iterable[str] = (),
        approver: Approver | None = None,
        sandbox: str | None = None,
        config: str | os.PathLike[str] | None = None,
        settings: Mapping[str, Any] | None = None,
        state_dir: str | os.PathLike[str] | None = None,
        tools: Iterable[Tool] = (),
        hooks: Iterable[Hook] = (),
        model: Model | str | None = None,
        classifier: Classifier | None = None,
        dialect: str | None = None,
        on_event: Listener | None = None,
        on_progress: Callable[[int, int], None] | None = None,
        source: str = "the Toolbox's arguments",
        _environment: Environment = _THIS_PROCESS,
        _patience: float | None = None,
    ) -> None:
        forms_of(dialect)
        self._dialect = dialect
        workspace = find_workspace(root)
        self.workspace = Path(workspace)
        overrides = overrides_from(settings, mode, allow, ask, deny, sandbox)
        path = None if config is None else os.fspath(config)
        self._state_dir = claim_state_dir(state_dir, workspace)
        self._loaded = load_settings(
            workspace, path, overrides, source, _environment.variables, state_dir=self._state_dir
        )
        self._additions = Additions(
            tuple(tools), tuple(hooks), classifier, model, self._acting_as, on_progress
        )
        self._approver, self._listener = approver, on_event
        self._environment = with_workspace_links(_environment, root, workspace)
        self._patience = _patience
        self._open: list[tuple[Session, AsyncExitStack]] = []
        self._agent: Agent

    async def __aenter__(self) -> Self:
        if self._open:
            raise HandrailError("This Toolbox is open already. Make another one for another session.")
        async with AsyncExitStack() as opened:
            workspace = opened.enter_context(closing(OpenWorkspace(str(self.workspace), self._state_dir)))
            session = Session(workspace, self._loaded, self._environment, self._additions)
            opened.push_async_callback(session.close)
            await session.start(self._patience)
            self._open.append((session, opened.pop_all()))
        self._agent = session.main
        self._agent.catalog.dialect = self._dialect
        if self._approver:
            self.add_approver(self._approver)
        if self._listener:
            self.add_listener(self._listener)
        self.new_turn()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Cancel the calls under way, and end the jobs, the servers and the sandbox."""
        if self._open:
            await self._open.pop()[1].aclose()

    @property
    def is_open(self) -> bool:
        return bool(self._open)

    @property
    def settings(self) -> Settings:
        return self._loaded.settings

    @property
    def config_notices(self) -> tuple[str, ...]:
        """Sentences on settings that were left out, such as those that wait for trust."""
        return self._loaded.notices

    @property
    def session_id(self) -> str:
        return self._session.parts.id

    @property
    def mode(self) -> Mode:
        """Can be set. The next decision follows it."""
        return self._session.policy.current.mode

    @mode.setter
    def mode(self, mode: Mode | str) -> None:
        if mode not in tuple(Mode):
            raise ConfigError(f"There is no mode {mode!r}. Use one of: {', '.join(Mode)}.")
        self._session.policy.live.set_mode(Mode(mode))

    def tools(self, *, everything: bool = False) -> list[Tool]:
        """The tools to show a model now, in a stable order. `everything` adds the deferred ones."""
        return self._open_agent.catalog.shown(self._dialect, everything)

    def schemas(
        self, style: str = "openai", *, everything: bool = False, dialect: str | None = None
    ) -> list[dict[str, Any]]:
        """`tools()` in the shape of the `openai`, `anthropic` or `mcp` API. Ask again each turn.

        `dialect` lists them as another agent has them. A name then means what the latest list has said.
        """
        catalog, dialect = self._open_agent.catalog, dialect or self._dialect
        tools = catalog.shown(dialect, everything)
        catalog.dialect = dialect
        return [schema_for(tool, style, catalog.form_named(tool.name)) for tool in tools]

    async def mcp_offers(self) -> dict[str, Offer]:
        """What each MCP server lists. Early in a session, it waits for those that are still starting."""
        servers = self._session.mcp
        await servers.settled()
        return {server.name: server.offer for server in servers.all}

    async def call(
        self,
        tool: str,
        arguments: Arguments = None,
        *,
        call_id: str | None = None,
        on_event: Listener | None = None,
        approver: Approver | None = None,
    ) -> Result:
        """Run one tool call. Calls that are started together take effect in the order of starting."""
        return await self._session.pipeline.call(self._call(tool, arguments, call_id, on_event, approver))

    async def exec(
        self,
        command: str | Sequence[str | os.PathLike[str]],
        cwd: str | os.PathLike[str] | None = None,
        stdin: bytes | str | None = b"",
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> Completed:
        """Run a bash script, or a program with its arguments, as a call of `bash` with raw streams."""
        return await RawCalls(self._session, self._agent).exec(command, cwd, stdin, env, timeout)

    async def read_bytes(self, path: str | os.PathLike[str], limit: int | None = None) -> bytes:
        """A whole file, as a call of `read`. Raises `OSError`, and for a denial `PermissionError`."""
        return await RawCalls(self._session, self._agent).read_bytes(path, limit)

    async def write_bytes(self, path: str | os.PathLike[str], data: bytes) -> None:
        """Make or replace a file, and any folders above it, as a call of `write`. Raises likewise."""
        await RawCalls(self._session, self._agent).write_bytes(path, data)

    async def prepare(
        self,
        tool: str,
        arguments: Arguments = None,
        *,
        call_id: str | None = None,
        on_event: Listener | None = None,
    ) -> Prepared:
        """The first half of `call`, up to the decision, for a front end that cannot block on a prompt."""
        return await self._session.prepared.prepare(self._call(tool, arguments, call_id, on_event))

    async def attempt(
        self,
        tool: str,
        arguments: Arguments = None,
        *,
        call_id: str | None = None,
        on_event: Listener | None = None,
        approver: Approver | None = None,
    ) -> Prepared:
        """Like `prepare`, but a call that needs no approval runs at once, and so has its `result`.

        `approver` gets only the questions that come up while the call runs, such as a new host.
        """
        call = self._call(tool, arguments, call_id, on_event, approver)
        return await self._session.prepared.prepare(call, run_unless_asked=True)

    async def execute(self, prepared: Prepared, answer: Answer | str | None = None) -> Result:
        """The second half, with the answer to `prepared.request`. A second time, it gives the same result."""
        return await self._session.prepared.execute(prepared, None if answer is None else as_answer(answer))

    async def resume(self, ticket: str, answer: Answer | str) -> Result:
        """`execute` for a `prepared.ticket`, in any later session: once, and only for what was shown."""
        return await self._session.prepared.resume(ticket, as_answer(answer), self._call)

    def request_for(self, ticket: str) -> ApprovalRequest | None:
        """What is asked, for as long as the ticket is good."""
        return self._session.prepared.request_for(ticket)

    def discard(self, prepared: Prepared) -> Result:
        """Give up a prepared call, and its ticket. It is audited as cancelled."""
        return self._session.prepared.discard(prepared)

    @property
    def kept_calls(self) -> KeptCalls:
        """Not public. For the adapters."""
        return KeptCalls(self._session, self._agent)

    async def check(self, tool: str, arguments: Arguments = None) -> Decision:
        """What the policy would say. It runs nothing, not even hooks, and asks no one."""
        return await self._session.pipeline.check(self._call(tool, arguments))

    def draft(self, tool: str, *, call_id: str, on_event: Listener | None = None) -> Draft:
        """Feed it a call's arguments while a model streams them, to get title and diff events early."""
        return Draft(self._call(tool, None, call_id, on_event))

    def cancel(self, call_id: str | None = None) -> int:
        """Stop one call, or all that are under way, and give how many. Each gets a `cancelled` result."""
        return self._session.pipeline.cancel(lambda call: call_id in (None, call.id))

    async def undo(
        self, step: int | None = None, *, back_to: int | None = None, force: bool = False
    ) -> Result:
        """Reverse the last changing call, one step, or all the steps after `back_to`."""
        return await self._for_person("undo", step=step, back_to=back_to, force=force)

    async def redo(self, *, force: bool = False) -> Result:
        return await self._for_person("redo", force=force)

    async def describe(self) -> dict[str, Any]:
        """The mode, the rules, the sandbox, what it does not enforce, and the servers."""
        facts: Introspection = self._open_agent.ports[Introspection]
        return await offload(facts.describe)

    def instructions(self) -> str:
        """What a model should be told about the boundary, for a system prompt."""
        return self._session.instructions(self._open_agent)

    def new_turn(self, user_request: str = "") -> str:
        """Start a turn and give its id. The classifier of the `auto` mode is shown `user_request`."""
        agent = self._open_agent
        agent.turn_id, agent.user_request = f"turn-{next(self._session.ids)}", user_request
        return agent.turn_id

    def add_approver(self, approver: Approver) -> Callable[[], None]:
        """All approvers are asked at once, and the first answer wins. Gives a function that removes it."""
        return _subscribe(self._session.parts.approvals.approvers, approver)

    def add_listener(self, listener: Listener) -> Callable[[], None]:
        """Have it told of every call's events. Gives a function that removes it."""
        return _subscribe(self._session.parts.listeners, listener)

    def add_catalog_listener(self, listener: Callable[[], object]) -> Callable[[], None]:
        """Have it called whenever `tools()` may have changed. Gives a function that removes it."""
        return _subscribe(self._session.catalog_listeners, listener)

    def add_change_guard(self, guard: ChangeGuard) -> Callable[[], None]:
        """Have it look at what file tools are about to change. Gives a function that removes it."""
        return _subscribe(self._session.parts.change_guards, guard)

    def loop(self, *, resume: str | None = None, on_event: Watcher | None = None) -> AgentLoop:
        """The built-in agent, on these tools and `model`. `resume` is a saved thread's id, or `latest`."""
        agents: SubAgents = self._open_agent.ports[Agents]
        return agents.loop(resume, on_event)

    async def changes_of(self, loop: AgentLoop) -> Result:
        """Not public. All that its thread has changed, as `data["diff"]`."""
        result = await self._for_person("diff_sessions", sessions=loop.thread.sessions)
        if not (result.ok and loop.thread.has_unnamed_sessions):
            return result
        older = "Not shown: what the thread changed under an older Handrail. See `handrail history`.\n"
        return result.extended(diff=result.data["diff"] + older)

    def child(self, profile: ProfileSettings, label: str) -> Self:
        """The tools of a sub-agent: this session under a ceiling, with its own record of reads."""
        return self._acting_as(self._session.child(self._agent, profile, label))

    def _acting_as(self, agent: Agent) -> Self:
        box = copy(self)
        # The built-in agent's prompts name our own tools.
        box._agent, box._dialect = agent, None
        return box

    @property
    def _session(self) -> Session:
        if not self._open:
            raise HandrailError("This Toolbox is not open. Use it as `async with Toolbox(...) as box:`.")
        return self._open[0][0]

    @property
    def _open_agent(self) -> Agent:
        self._session.log.claim()
        return self._agent

    def _call(
        self,
        tool: str,
        arguments: Arguments,
        call_id: str | None = None,
        listener: Listener | None = None,
        approver: Approver | None = None,
    ) -> Call:
        return self._session.new_call(tool, arguments, self._agent, call_id, listener, approver)

    async def _for_person(self, tool: str, **arguments: Any) -> Result:
        given = {name: value for name, value in arguments.items() if value is not None}
        call = self._session.new_call(tool, given, self._agent, by_person=True)
        return await self._session.pipeline.call(call)


def _subscribe(subscribers: list[Any], subscriber: object) -> Callable[[], None]:
    subscribers.append(subscriber)
    return lambda: subscribers.remove(subscriber)
