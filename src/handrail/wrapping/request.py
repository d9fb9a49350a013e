"""Opens a session for one wrapped agent, runs it, and tells the user how it went."""

import os
import shlex
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from handrail.config.load import Loaded
from handrail.core.context import Context
from handrail.core.effects import Execute
from handrail.core.environment import Environment
from handrail.core.offload import offload
from handrail.core.plan import Plan
from handrail.core.result import Result
from handrail.core.tool import Kind, Tool
from handrail.core.wording import clipped_at_space, encodable
from handrail.session.session import Additions, Session
from handrail.session.workspace import OpenWorkspace
from handrail.tools.shell.arguments import LONGEST_TITLE
from handrail.wrapping.choosing import choose_recipe
from handrail.wrapping.dead_hooks import WatchedKeys, denials_that_need_hooks
from handrail.wrapping.read_only import held_to_reading
from handrail.wrapping.run import JobConsole, WrappedRun
from handrail.wrapping.setup import AgentSetup
from handrail.wrapping.summary import on_changes, on_refusals
from handrail.wrapping.users_files import UsersFiles


@dataclass
class WrapRequest:
    argv: tuple[str, ...]
    program: str
    """Where the first of those was found."""
    recipe: str | None
    workspace: str
    folder: str
    """Where it starts."""
    console: JobConsole
    tell: Callable[..., None]
    flags: str
    """What the user's next command needs to find the workspace."""

    async def run(self, loaded: Loaded, environment: Environment) -> Result:
        name, keys = self.recipe or os.path.basename(self.argv[0]), WatchedKeys()
        recipe = choose_recipe(name, loaded.settings, must_exist=bool(self.recipe))
        users = UsersFiles(recipe, environment.variables, self.workspace, self.folder, self.argv[1:])
        setup = AgentSetup(name, users, loaded.settings, keys)
        self.tell(*loaded.notices, *setup.notices)
        loaded = replace(loaded, settings=held_to_reading(setup.allowing_hosts(loaded.settings)), notices=())
        typed = Execute(shlex.join(self.argv), self.folder, self.argv)

        async def start(context: Context) -> Result:
            run = WrappedRun(session, typed, setup, keys, self.console)
            return await self._attend(run, session.settings.history.enabled)

        async def planner(arguments: dict[str, Any]) -> Plan:
            return Plan.running(f"wrap {clipped_at_space(typed.command, LONGEST_TITLE)}", start, typed)

        tool = Tool(
            "wrap", "", {"type": "object"}, planner, (), Kind.EXECUTE, feature="shell", for_people=True
        )
        additions = Additions([tool], lent=keys, adjust_places=partial(setup.showing.in_places, self.program))
        with closing(OpenWorkspace(self.workspace)) as workspace:
            session = Session(workspace, loaded, replace(environment, variables=setup.variables), additions)
            try:
                await self._start(session, setup)
                call = session.new_call(tool.name, {"command": encodable(typed.command)}, by_person=True)
                return await session.pipeline.call(call)
            finally:
                await session.close()
                await offload(keys.settle)
                self.tell(*keys.notices)

    async def _start(self, session: Session, setup: AgentSetup) -> None:
        for path, text in setup.showing.replaced.items():
            session.runner.secrets.show_instead(path, text)
        await offload(session.history.recover)
        await offload(session.runner.start)
        if not setup.recipe.hooks and (denials := denials_that_need_hooks(session.policy.current)):
            self.tell(
                f"{setup.name} has no recipe with hooks, so rules on commands are not in force for what it "
                f"runs, among them {denials}."
            )

    async def _attend(self, run: WrappedRun, is_recorded: bool) -> Result:
        result = await run.run()
        program, steps = os.path.basename(self.argv[0]), run.steps
        changes = "The history is off, so what it changed is not known and cannot be undone."
        if is_recorded:
            changes = on_changes(
                program, steps.changed, steps.steps, self.flags, await offload(steps.are_newest)
            )
        self.tell(*on_refusals(run.remarks, self.flags), changes)
        return result
