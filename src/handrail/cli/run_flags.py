"""The flags for the model and the limits, which `run` and `acp` share."""

import functools
from collections.abc import Callable
from typing import Any

import click

from handrail.core.settings import AgentSettings

_COUNT = click.IntRange(min=1)
_DEFAULTS = AgentSettings()
_FLAGS = (
    click.option("--model", metavar="NAME", help="anthropic:NAME, openai:NAME, or a name at --base-url."),
    click.option(
        "--base-url", metavar="URL", help="A server with OpenAI's chat completions, such as Ollama."
    ),
    click.option(
        "--api-key-env", metavar="VARIABLE", help="Holds the key. Without it, --base-url gets none."
    ),
    click.option("--classifier-model", metavar="NAME", help="A small model for the auto mode."),
    click.option(
        "--context-tokens", type=_COUNT, metavar="N", help="The model's window, if it is not known."
    ),
    click.option(
        "--max-turns", type=_COUNT, metavar="N", help=f"Requests to the model ({_DEFAULTS.max_turns})."
    ),
    click.option("--max-calls", type=_COUNT, metavar="N", help="Tool calls."),
    click.option("--max-tokens", type=_COUNT, metavar="N", help="Tokens, in and out."),
    click.option("--max-seconds", type=click.FloatRange(min=0, min_open=True), metavar="N", help="Time."),
    click.option(
        "--max-failures", type=_COUNT, metavar="N", help=f"Failures in a row ({_DEFAULTS.max_failures})."
    ),
    click.option(
        "--fail-fast", is_flag=True, default=None, help="Stop at a denied, failed or timed-out call."
    ),
)


def agent_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the flags, and pass those that were given as `agent`, in the shape of the `[agent]` table."""

    @functools.wraps(command)
    def with_flags(*arguments: Any, **given: Any) -> Any:
        values = {name: given.pop(name, None) for name in vars(_DEFAULTS)}
        agent = {name: value for name, value in values.items() if value is not None}
        return command(*arguments, agent=agent, **given)

    for flag in reversed(_FLAGS):
        with_flags = flag(with_flags)
    return with_flags
