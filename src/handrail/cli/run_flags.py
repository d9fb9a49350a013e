"""The flags for the model and the limits, which `run` and `acp` share."""

import functools
from collections.abc import Callable
from typing import Any

import click

from handrail.core.settings import AgentSettings

_DEFAULTS = AgentSettings()
_count = functools.partial(click.option, type=click.IntRange(min=1), metavar="N")
_FLAGS = (
    click.option("--model", metavar="NAME", help="anthropic:NAME, openai:NAME, or a name at --base-url."),
    click.option(
        "--base-url", metavar="URL", help="A server with OpenAI's chat completions, such as Ollama."
    ),
    click.option(
        "--api-key-env", metavar="VARIABLE", help="Holds the key. Without it, --base-url gets none."
    ),
    click.option("--classifier-model", metavar="NAME", help="A small model for the auto mode."),
    _count("--context-tokens", help="The model's window, if it is not known."),
    _count("--max-turns", help=f"Requests to the model ({_DEFAULTS.max_turns})."),
    _count("--max-calls", help="Tool calls."),
    _count("--max-tokens", help="Tokens, in and out."),
    click.option("--max-seconds", type=click.FloatRange(min=0, min_open=True), metavar="N", help="Time."),
    _count("--max-failures", help=f"Failures in a row ({_DEFAULTS.max_failures})."),
    click.option(
        "--fail-fast", is_flag=True, default=None, help="Stop at the first call or command that fails."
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
