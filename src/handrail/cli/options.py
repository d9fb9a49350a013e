"""The flags that every command takes, and what can be opened with them."""

import functools
import os
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, get_args, get_type_hints

import click

from handrail.config.load import Loaded, load_settings
from handrail.core.decision import Mode
from handrail.core.settings import SandboxSettings
from handrail.files.state_dir import existing_state_dir
from handrail.pipeline.dialects.listing import DIALECTS
from handrail.service.client import Client, Declined
from handrail.session.opening import find_workspace, overrides_from
from handrail.toolbox import Toolbox

SOURCE = "the command line"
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
state_dir_option = click.option(
    "--state-dir",
    metavar="FOLDER",
    callback=lambda context, parameter, given: None if given is None else existing_state_dir(given),
    help="Use the state that a program keeps there.",
)
dialect_option = click.option(
    "--dialect", type=click.Choice(list(DIALECTS)), help="Use another agent's names for the tools."
)


@dataclass(frozen=True)
class Options:
    root: str = "."
    mode: str | None = None
    allow: tuple[str, ...] = ()
    ask: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    sandbox: str | None = None
    config: str | None = None
    state_dir: str | None = None

    @property
    def workspace(self) -> str:
        return find_workspace(self.root)

    def of(self, client: Client) -> "Options":
        """With the paths as the client means them."""
        if not client.is_remote:
            return self
        root = _from_folder(self.root, client)
        return replace(self, root=root, config=self.config and _from_folder(self.config, client))

    def load(self, variables: Mapping[str, str] = os.environ, **defaults: Any) -> Loaded:
        overrides = overrides_from(None, self.mode, self.allow, self.ask, self.deny, self.sandbox)
        return load_settings(
            self.workspace, self.config, overrides, SOURCE, variables, defaults, self.state_dir
        )

    def toolbox(self, **more: Any) -> Toolbox:
        return Toolbox(**asdict(self) | more, source=SOURCE)

    def idle_toolbox(self, settings: Mapping[str, Any] | None = None, **more: Any) -> Toolbox:
        """For a command that only looks: it keeps no history, so it copies nothing."""
        return self.toolbox(settings={"history": {"enabled": False}, **(settings or {})}, **more)


def session_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the common flags, and pass them on as `options`."""

    @functools.wraps(command)
    def with_options(*arguments: Any, **given: Any) -> Any:
        options = Options(**{each.name: given.pop(each.name, None) for each in fields(Options)})
        return command(*arguments, options=options, **given)

    for flag in reversed(_FLAGS):
        with_options = flag(with_options)
    return with_options


def _from_folder(path: str, client: Client) -> str:
    folder, of_shell = client.folder or "/", client.environment.variables.get("PWD", "")
    if of_shell != folder and of_shell.startswith("/") and os.path.realpath(of_shell) == folder:
        folder = of_shell  # It keeps the name of a link.
    path = os.path.join(folder, os.path.expanduser(path))
    # Such as `--config <(...)`, which means something else in each process.
    if os.path.normpath(path).startswith(("/dev/fd/", "/dev/stdin", "/proc/")):
        raise Declined
    return path
