"""Makes an agent's loop, and starts its sub-agents and independent threads."""

import asyncio
import contextvars
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from fnmatch import fnmatchcase

from handrail.agent import prompt
from handrail.agent.budget import Budget, Run, current_run
from handrail.agent.calls import HALTED
from handrail.agent.loop import AgentLoop
from handrail.agent.model import Model, UserMessage
from handrail.agent.provider import ProviderModel
from handrail.agent.shared import SharedByAgents
from handrail.agent.threads import Thread
from handrail.agent.updates import Outcome, Stop, UpdateKind, Watcher
from handrail.core.context import Context
from handrail.core.effects import Spawn
from handrail.core.errors import Failed, Invalid
from handrail.core.offload import offload
from handrail.core.ports.session import Skills
from handrail.core.result import Result, Status
from handrail.core.settings import DEFAULT_PROFILE, ProfileSettings
from handrail.core.tool import Kind
from handrail.core.wording import clipped, did_you_mean, listed
from handrail.pipeline.parts import Agent

BUILT_IN_PROFILES = {DEFAULT_PROFILE: ProfileSettings("Reads, searches and runs commands, and reports back.")}


class SubAgents:
    """One agent's view of the others. Implements `Agents`."""

    def __init__(self, shared: SharedByAgents, agent: Agent) -> None:
        self._shared = shared
        self._agent = agent
        self._limits = shared.settings.agent
        self._profiles = {**BUILT_IN_PROFILES, **shared.settings.profiles}
        self._places = asyncio.Semaphore(max(self._limits.max_parallel, 1))

    def loop(self, resume: str | None, watcher: Watcher | None) -> AgentLoop:
        """The loop for a person's conversation with this agent."""
        store, model = self._shared.store, self._model()
        thread = store.open(store.find(resume)) if resume else self._new_thread(model, None)
        self._shared.conversations.append(thread)
        return self._loop(self._agent, model, thread, watcher)

    def profiles(self) -> Mapping[str, ProfileSettings]:
        inherited = self._model().name
        return {name: replace(each, model=each.model or inherited) for name, each in self._profiles.items()}

    def spawn(self, profile: str) -> Spawn:
        if profile not in self._profiles:
            raise Invalid(
                f"There is no profile `{clipped(profile, 80)}`.{did_you_mean(profile, self._profiles)} "
                f"The profiles are {listed(list(self._profiles), 30)}."
            )
        line = (*self._agent.policy.profiles, self._profiles[profile])
        return Spawn(profile, any(each.read_only for each in line))

    async def delegate(
        self, context: Context, spawn: Spawn, prompt: str, label: str, thread: str | None
    ) -> Result:
        context.ensure(spawn)
        parent = current_run.get() or Run(Budget(self._limits))
        async with self._places:
            with self._shared.label(label) as label, closing(self._thread_for(spawn, thread)) as opened:
                run = Run(parent.budget, parent.watcher, label, parent)
                return _report(await self._child(spawn, label, opened).work(run, UserMessage(prompt)))

    def start_thread(self, context: Context, spawn: Spawn, prompt: str, label: str) -> str:
        context.ensure(spawn)
        running = self._shared.independent
        if len(running) >= self._limits.max_parallel:
            raise Failed(f"{len(running)} threads are running already (agent.max_parallel). Try again later.")
        thread = self._thread_for(spawn, None)
        watcher = parent.watcher if (parent := current_run.get()) else None

        async def work() -> None:
            with self._shared.label(label) as own, closing(thread):
                run = Run(Budget(self._limits), watcher, own)
                outcome = await self._child(spawn, own, thread).work(run, UserMessage(prompt))
                said = outcome.reason or outcome.text
                run.tell(UpdateKind.NOTICE, f"The thread {thread.id} has ended. {said}")

        # A context of its own, so that it is no part of the call that started it.
        running.add(task := asyncio.create_task(work(), context=contextvars.Context()))
        task.add_done_callback(running.discard)
        return thread.id

    def _model(self, profile: str | None = None) -> Model:
        """That of the nearest profile that names one."""
        line = (*self._agent.policy.profiles, *([self._profiles[profile]] if profile else []))
        return self._shared.model(next((each.model for each in reversed(line) if each.model), None))

    def _new_thread(self, model: Model, profile: str | None) -> Thread:
        if not isinstance(model, ProviderModel):
            return self._shared.store.new(profile=profile)
        return self._shared.store.new(
            profile=profile, model=model.name, base_url=model.base_url, api_key_env=model.api_key_env
        )

    def _thread_for(self, spawn: Spawn, earlier: str | None) -> Thread:
        if not earlier:
            return self._new_thread(self._model(spawn.profile), spawn.profile)
        try:
            header = self._shared.store.find(earlier)
        except Failed:  # Its message names the user's own threads, which are not the model's business.
            header = None
        if not header or header.profile != spawn.profile:
            raise Failed(
                f"No sub-agent with the profile {spawn.profile} had the thread `{clipped(earlier, 40)}`. "
                "Name its profile, or leave out `thread`."
            )
        return self._shared.store.open(header)

    def _child(self, spawn: Spawn, label: str, thread: Thread) -> AgentLoop:
        profile = self._profiles[spawn.profile]
        if self._agent.depth + 1 >= self._limits.max_depth:
            kept = [tool.name for tool in self._agent.catalog.usable() if tool.kind is not Kind.AGENT]
            tools = tuple(name for name in kept if any(fnmatchcase(name, glob) for glob in profile.tools))
            profile = replace(profile, tools=tools)
        child = self._shared.child_of(self._agent, profile, label)
        return self._loop(child, self._model(spawn.profile), thread, None)

    def _loop(self, agent: Agent, model: Model, thread: Thread, watcher: Watcher | None) -> AgentLoop:
        tools, profiles = self._shared.tools_of(agent), agent.policy.profiles
        read_only = prompt.READ_ONLY * any(each.read_only for each in profiles)
        role = [prompt.SUB_AGENT, read_only, profiles[-1].prompt] if profiles else [prompt.MAIN]

        async def system_prompt() -> str:
            await tools.mcp_offers()  # A server that is still starting has not given its instructions.
            boundary = tools.instructions()
            has_skills = any(tool.name == "skill" for tool in agent.catalog.usable())
            skills = (await offload(agent.ports[Skills].all)).values() if has_skills else ()
            return await offload(lambda: prompt.system_prompt(role, boundary, skills, agent.view))

        return AgentLoop(tools, model, thread, system_prompt, watcher, self._shared.independent)


def _report(outcome: Outcome) -> Result:
    data = {"thread": outcome.thread, "stop": outcome.stop.value, "usage": outcome.usage._asdict()}
    if outcome.stop is Stop.HALTED:
        data["halt"] = outcome.reason.removeprefix(HALTED)
    ending = "" if outcome.ok else f"The sub-agent did not finish. {outcome.reason}"
    text = "\n\n".join(filter(None, (ending, outcome.text))) or "The sub-agent gave no conclusion."
    return Result(f"{text}\n\n(Thread {outcome.thread})", data, Status.OK if outcome.ok else Status.FAILED)
