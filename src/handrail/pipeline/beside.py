"""Runs a program's command beside other calls. It is alone only while it starts.

From then on the history follows it as it does a job, so its step holds just what its own processes did.
"""

from contextlib import AsyncExitStack

from handrail.core.offload import offload
from handrail.core.result import Result
from handrail.history.following import FollowedCommand
from handrail.pipeline.call import Call
from handrail.pipeline.running import changes_by_itself, run_keeping_real_values
from handrail.pipeline.schedule import Turn
from handrail.pipeline.steps import checkpointed


def may_run_beside_others(call: Call) -> bool:
    """A scan could not tell its changes from theirs, and a sub-agent's profile judges its hosts."""
    if not (call.variant and call.runs_commands) or call.agent.depth:
        return False
    # What these hooks change, and what is put back of an opened file, belongs in its step.
    if call.confinement.widen or call.session.hooks.matching("post_tool", call.name, call.agent.depth):
        return False
    return call.session.runner.is_listened(call.confinement)


async def run_beside_others(call: Call, turn: Turn) -> Result:
    history, commands = call.session.history, list[FollowedCommand]()
    try:
        async with AsyncExitStack() as alone:
            step = checkpointed(call, list_changes=False)
            checkpoint = await alone.enter_async_context(step) if changes_by_itself(call) else None

            async def step_aside() -> None:
                commands.extend(history.keep_as_call(checkpoint) if checkpoint else ())
                await alone.aclose()
                turn.leave()

            call.step_aside = step_aside
            return await run_keeping_real_values(call, turn)
    finally:
        if commands and (step_id := await offload(lambda: history.end_call(commands))):
            call.data["step"] = step_id
