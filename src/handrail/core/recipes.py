"""The settings under `[recipes]`, which say how `wrap` runs an agent."""

import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import StrictBool

from handrail.core.logins import LoginSettings
from handrail.core.setting_types import Table, Text, empty_table, must_be


def _compiles(text: str) -> bool:
    try:
        return bool(re.compile(text))
    except re.error:
        return False


Expression = Annotated[Text, must_be("a regular expression", _compiles)]
_IN_THE_HOME = must_be(
    "a table of plain paths from the home folder, such as `.helper/settings.json`",
    lambda files: not any({"", ".", ".."} & {*name.split("/")} for name in files),
)


@dataclass(frozen=True)
class ProviderSettings:
    """A service that a wrapped agent gets its model from.

    A place is `$VARIABLE`, or a path into the agent's settings such as `providers.*.url`.
    """

    hosts: tuple[Text, ...] = ()
    urls: tuple[Text, ...] = ()
    """Places of an address that takes the place of `hosts`."""
    keys: tuple[Text, ...] = ()
    """Places of its keys."""
    key_names: tuple[Text, ...] = ()
    """Places that name the variable with its key."""
    each: Text | None = None
    """A path with a `*` for the name of each of several such providers. Those above have `{name}` for it."""
    login: LoginSettings | None = None


@dataclass(frozen=True)
class AgentFileSettings:
    """One of the agent's settings files, of which it gets a copy. Each path may have wildcards."""

    set: Table[Any] = empty_table()
    """Laid over the user's settings."""
    flag: Text | None = None
    """`set` is also given after this flag, as JSON, where that outranks the workspace's settings.

    It is laid over what the user gives after that flag.
    """
    drop: tuple[Text, ...] = ()
    keep: tuple[Text, ...] = ()
    """What the agent may store in its copy for later runs in this workspace."""
    by_project: Text | None = None
    """A table whose keys are the folders of projects. Other projects are left out."""
    variables: Text | None = None
    """A table of variables."""
    servers: tuple[Text, ...] = ()
    """Tables of MCP servers."""


@dataclass(frozen=True)
class ProjectFileSettings:
    """A settings file in the workspace. The agent is shown a copy if it has a key or a switch."""

    variables: Text | None = None
    switches: tuple[Text, ...] = ()
    """The settings that could turn its hooks off."""


@dataclass(frozen=True)
class TranscriptSettings:
    """Earlier conversations, of which the agent gets those about this workspace."""

    files: Text
    """A glob on files or folders, or the name of a database."""
    owner_file: Text = ""
    owner: Expression = ""
    """A regular expression that the start of each, or of its `owner_file`, has to hold."""
    rows: Table[Text] = empty_table()
    """For a SQLite database, the tables to copy, each with a condition."""


@dataclass(frozen=True)
class NoticeSettings:
    """What the user is told of a setting of theirs that cannot work in the sandbox."""

    when: tuple[Text, ...]
    """Flags, or places in the agent's settings, each as `NAME=VALUE`."""
    text: Text


@dataclass(frozen=True)
class RecipeSettings:
    """How to run an agent in the sandbox. Paths start at the home folder."""

    arguments: tuple[Text, ...] = ()
    """They come before the user's."""
    env: Table[Text] = empty_table()
    pass_env: tuple[Text, ...] = ()
    """Globs on the names of variables that it inherits, unless they hold a secret."""
    env_files: tuple[Text, ...] = ()
    """The first that sets a variable counts."""
    project_env: tuple[Text, ...] = ()
    """The variables that it takes from the project's dotenv files, beside keys."""
    setting_flags: tuple[Text, ...] = ()
    """The flags that take one setting as `KEY=VALUE`."""
    providers: tuple[ProviderSettings, ...] = ()
    moved: Table[Text] = empty_table()
    """Where the user's folders and files are if a variable is set, such as `$AGENT_HOME/config`."""
    files: Annotated[Table[AgentFileSettings], _IN_THE_HOME] = empty_table()
    includes_files: StrictBool = False
    """Whether `{file:PATH}` in its settings stands for that file's text."""
    project_files: Table[ProjectFileSettings] = empty_table()
    closed: tuple[Text, ...] = ()
    """Globs on further files with its secrets, which it may not read even in the workspace."""
    read: tuple[Text, ...] = ()
    """Globs on what it may read and not change, such as skills. With `./`, above the workspace."""
    transcripts: tuple[TranscriptSettings, ...] = ()
    server_entry: Table[Any] = empty_table()
    """The settings of an MCP server that `$HANDRAIL_HOOK server NAME` stands for."""
    hooks: Literal["claude", "codex", "gemini"] | None = None
    """Whose answers its hooks take. Unset: it has none, and its whole run is one step."""
    tools: Table[Text] = empty_table()
    """Our names for those of its tools that no dialect has."""
    unattended: tuple[Text, ...] = ()
    """The flags with which it asks the user nothing."""
    starts_silent: StrictBool = False
    """Whether on a terminal its first hook comes only with the first prompt."""
    unannounced: Table[tuple[Text, ...]] = empty_table()
    """Tools that no hook tells of, each with the arguments that switch it off unless a rule allows it."""
    notices: tuple[NoticeSettings, ...] = ()
