"""Makes hooks of the scripts that the settings name."""

import asyncio
from collections.abc import Mapping
from typing import Any

from handrail.commands.programs import SandboxedPrograms
from handrail.commands.runner import Runner
from handrail.core.decision import Finding
from handrail.core.errors import Denied
from handrail.core.hooks import Hook, HookInput
from handrail.core.ports.programs import Programs
from handrail.core.settings import Settings
from handrail.pipeline.hooks.runner import Hooks, run_before
from handrail.pipeline.hooks.scripts import script_hook
from handrail.pipeline.session_policy import SessionPolicy


def script_hooks(settings: Settings, runner: Runner, programs: Programs, policy: SessionPolicy) -> list[Hook]:
    return [script_hook(hook, programs, policy.may_read, lambda: runner.pristine) for hook in settings.hooks]


def ask_pre_hooks(
    settings: Settings,
    runner: Runner,
    policy: SessionPolicy,
    session_id: str,
    call_id: str,
    arguments: Mapping[str, Any],
) -> Finding | None:
    """For a command that a person typed, outside any event loop. A hook may block it, but not change it."""
    workspace = policy.current.places.workspace

    def keep(rewritten: Mapping[str, Any]) -> Mapping[str, Any]:
        if rewritten.get("command") != arguments["command"]:
            raise Denied(f"A hook wants this command run as `{rewritten.get('command')}`. Run that instead.")
        return arguments

    async def ask() -> Finding | None:
        programs = SandboxedPrograms(runner, workspace)
        hooks = Hooks(script_hooks(settings, runner, programs, policy)).matching("pre_tool", "bash", 0)
        given = HookInput("pre_tool", "bash", arguments, workspace, policy.current.mode, session_id, call_id)
        try:
            return (await run_before(hooks, given, keep)).finding
        finally:
            await programs.close()

    return asyncio.run(ask())
