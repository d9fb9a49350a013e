"""The flags that every command takes, for click."""

import functools
from collections.abc import Callable
from typing import Any, get_args, get_type_hints

import click

from handrail.cli.flags import Options
from handrail.core.decision import Mode
from handrail.core.settings.sandbox import SandboxSettings

_BACKENDS = get_args(get_type_hints(SandboxSettings)["backend"])
_FLAGS = (
    click.option(
        "--workspace", "root", type=click.Path(file_okay=False), default=".", help="The folder to work in."
    ),
    click.option(
        "--mode", type=click.Choice([mode.value for mode in Mode]), help="What runs without a prompt."
    ),
    click.option("--allow", metavar="RULE", multiple=True, help="Allow, such as 'bash(npm test *)'."),
    click.option("--ask", metavar="RULE", multiple=True, help="Ask first, such as 'write(migrations/**)'."),
    click.option("--deny", metavar="RULE", multiple=True, help="Deny, such as 'read(secrets/**)'."),
    click.option("--sandbox", type=click.Choice(_BACKENDS), help="The sandbox backend."),
    click.option("--config", type=click.Path(dir_okay=False), help="A further config file."),
)

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def session_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the common flags, and pass them on as `options`."""

    @functools.wraps(command)
    def with_options(*arguments: Any, **given: Any) -> Any:
        options = Options(**{name: given.pop(name) for name in Options._fields})
        return command(*arguments, options=options, **given)

    for flag in reversed(_FLAGS):
        with_options = flag(with_options)
    return with_options
