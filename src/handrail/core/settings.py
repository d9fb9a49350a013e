"""Every setting, with its default. The names are the keys of the config file.

Times are seconds and sizes are bytes. Pydantic checks a file against these annotations, and converts
nothing: `"5"` is no number, and `1` is not true.
"""

import re
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Self

from pydantic import StrictBool, StrictFloat, StrictInt, model_validator

from handrail.core.decision import Mode, Verdict
from handrail.core.recipes import RecipeSettings
from handrail.core.setting_types import Table, Text, empty_table, must_be

MIB = 1024 * 1024
_LARGEST = 2**63 - 1


_NOT_NEGATIVE = must_be("a finite number, 0 or more", lambda number: 0 <= number <= _LARGEST)
_POSITIVE = must_be("a finite number above 0", lambda number: 0 < number <= _LARGEST)

Count = Annotated[StrictInt, _NOT_NEGATIVE]
Limit = Annotated[StrictInt, _POSITIVE]
Duration = Annotated[StrictFloat, _NOT_NEGATIVE]
Timeout = Annotated[StrictFloat, _POSITIVE]
Port = Annotated[StrictInt, must_be("a port from 1 to 65535", lambda number: 0 < number < 65536)]
Address = Annotated[
    Text,
    must_be(
        "an address that starts with http:// or https://",
        lambda text: text.lower().startswith(("http://", "https://", "$")),
    ),
]
HookEvent = Literal["pre_tool", "post_tool", "post_decision"]


@dataclass(frozen=True)
class RuleText:
    """A rule as written. A config file gives them as `[rules]` with `allow`, `ask` and `deny` lists."""

    verdict: Verdict
    text: str
    source: str
    """The file that it came from, or words such as `the command line`."""


@dataclass(frozen=True)
class HookSettings:
    event: HookEvent
    command: Text
    match: Text = "*"
    """Globs on the tool's name, separated by `|`."""
    timeout: Timeout = 30
    sandbox: StrictBool = True
    sub_agents: StrictBool = True
    on_error: Literal["block", "continue"] | None = None
    """Unset: as is usual in its dialect."""
    dialect: Literal["handrail", "claude"] = "handrail"
    """With `claude`, tools and fields have Claude Code's names, and `match` is its matcher."""
    args: tuple[Text, ...] | None = None
    """If set, `command` is a program, which is started with these arguments and no shell."""
    when: Text | None = None
    """Claude Code's `if`: a rule in its syntax, which a call must match as well."""

    @property
    def runs(self) -> str | tuple[str, ...]:
        """A line of bash, or a program and its arguments."""
        return self.command if self.args is None else (self.command, *self.args)

    @property
    def shown(self) -> str:
        return " ".join((self.command, *(self.args or ())))

    @property
    def blocks_on_error(self) -> bool:
        return self.on_error == "block" if self.on_error else self.dialect != "claude"

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not self.command.strip():
            raise ValueError("needs a `command` that is not empty.")
        if self.when is not None and self.dialect != "claude":
            raise ValueError('has a `when`, which needs `dialect = "claude"`.')
        if self.dialect == "claude" and self.match != "*":
            try:
                re.compile(self.match)
            except re.error as error:
                raise ValueError(f"has a `match` that is not a regular expression: {error}.") from None
        return self


@dataclass(frozen=True)
class Features:
    """Switches for whole families of tools."""

    shell: StrictBool = True
    code: StrictBool = True
    web: StrictBool = True
    mcp: StrictBool = True
    skills: StrictBool = True
    todos: StrictBool = True
    agents: StrictBool = True
    threads: StrictBool = False
    deferred_tools: StrictBool = True
    """If off, every tool is listed from the start, and there is no `tool_search`."""


@dataclass(frozen=True)
class AuditSettings:
    max_bytes: Limit = 64 * MIB


@dataclass(frozen=True)
class TracingSettings:
    content: StrictBool = False


@dataclass(frozen=True)
class Limits:
    argument_bytes: Limit = 32 * MIB
    argument_depth: Limit = 64
    argument_values: Limit = 200_000
    command_bytes: Limit = MIB
    edit_bytes: Limit = 64 * MIB
    read_lines: Limit = 2000
    line_characters: Limit = 2000
    image_bytes: Limit = 5 * MIB
    search_hits: Limit = 100
    search_hits_most: Limit = 2000
    search_seconds: Timeout = 20
    result_characters: Limit = 50_000
    output_bytes: Limit = 256 * MIB
    """How much of a command's output is kept on disk."""
    todos: Limit = 50


@dataclass(frozen=True)
class SandboxSettings:
    backend: Literal["auto", "native", "bubblewrap", "landlock", "seatbelt", "off"] = "auto"
    auto_allow: StrictBool | None = None
    """Whether a sandboxed command runs without a prompt. Unset: in `accept_edits` and `auto`."""
    accept_weaker: StrictBool = False
    """Lift prompts even where the backend cannot mask a file that exists."""
    pass_env: tuple[Text, ...] = ()
    """Globs on the names of further variables that commands inherit."""
    env: Table[Text] = empty_table()
    max_processes: Limit | None = 4096
    max_memory: Limit | None = None


@dataclass(frozen=True)
class ShellSettings:
    background_after: Duration = 60
    """A command with no timeout of its own becomes a job after this long."""
    max_jobs: Count = 64
    """While this many jobs run, `background` is refused."""
    build_command: Text | None = None
    test_command: Text | None = None


@dataclass(frozen=True)
class HistorySettings:
    enabled: StrictBool = True
    max_bytes: Limit = 2048 * MIB
    """For all steps together, and so also the most that one step can save."""
    keep_days: Duration = 30


@dataclass(frozen=True)
class NetworkSettings:
    publish: tuple[Port, ...] = ()
    """Ports of the sandbox that are offered on the host's loopback."""
    max_connections: Count = 256
    """How many connections are served at once. Further ones wait."""


@dataclass(frozen=True)
class SecretSettings:
    """Its value is in Handrail's environment, or else in the workspace's `.env` files."""

    hosts: tuple[Text, ...] = ()
    """Commands get a stand-in, and the proxy sends the real value to these."""
    visible: StrictBool = False
    """Commands get the real value."""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if bool(self.hosts) == self.visible:
            raise ValueError("needs either `hosts` or `visible = true`, and not both.")
        return self


@dataclass(frozen=True)
class WebSettings:
    timeout: Timeout = 30
    """One deadline over a fetch or search: redirects, download and conversion. Prompts do not count."""
    max_bytes: Limit = 10 * MIB
    """How much of a page is read, after decompression."""
    max_redirects: Count = 10
    download_timeout: Timeout = 600
    download_bytes: Limit = 1024 * MIB


@dataclass(frozen=True)
class WebSearchSettings:
    provider: Literal["searxng", "brave"] | None = None
    """Unset: SearXNG if it has a URL, else Brave if it has a key."""
    searxng_url: Address | None = None
    brave_key: Text | None = field(default=None, repr=False)
    """Unset: BRAVE_API_KEY in the environment."""
    brave_url: Address = "https://api.search.brave.com"


@dataclass(frozen=True)
class SourcegraphSettings:
    url: Address | None = None
    """Unset: SRC_ENDPOINT in the environment, or sourcegraph.com if there is a token."""
    token: Text | None = field(default=None, repr=False)
    """Unset: SRC_ACCESS_TOKEN in the environment."""


@dataclass(frozen=True)
class LspServerSettings:
    command: tuple[Text, ...] = ()
    extensions: tuple[Text, ...] = ()
    """May be left out for a program that Handrail knows."""
    enabled: StrictBool = True
    language: Text | None = None
    """The protocol's name for the language. By default it follows from the extension."""
    env: Table[Text] = empty_table()
    read: tuple[Text, ...] = ()
    """Further paths that this server alone may read."""
    options: Table[Any] = empty_table()
    """Sent as `initializationOptions`."""
    settings: Table[Any] = empty_table()
    """What `workspace/configuration` is answered from."""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.enabled and not self.command:
            raise ValueError("needs a `command` that is not empty.")
        return self


@dataclass(frozen=True)
class DiagnosticsSettings:
    wait: Duration = 5
    """The longest that a change waits for diagnostics. With 0, changes get none."""
    timeout: Timeout = 20
    """The longest that a code tool waits for a server, and that a server may stay silent."""


@dataclass(frozen=True)
class McpServerSettings:
    command: tuple[Text, ...] = ()
    url: Address | None = None
    env: Table[Text] | None = None
    headers: Table[Text] | None = None
    cwd: Text | None = None
    sandbox: StrictBool = False
    read: tuple[Text, ...] = ()
    """Further paths that this server alone may read in the sandbox."""
    start_timeout: Timeout = 20
    timeout: Timeout = 120

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("needs either `command` or `url`, and not both.")
        return self


@dataclass(frozen=True)
class AgentSettings:
    """The limits hold for one request of the user's, together with its sub-agents."""

    model: Text | None = None
    base_url: Address | None = None
    api_key_env: Text | None = None
    """The variable that holds the key. Without it, `base_url` is sent none."""
    classifier_model: Text | None = None
    """For the `auto` mode. By default, `model`."""
    context_tokens: Count | None = None
    """The model's window, where its provider does not tell."""
    max_turns: Count = 200
    max_calls: Count | None = None
    max_tokens: Count | None = None
    max_seconds: Duration | None = None
    max_failures: Count = 5
    """Turns in a row in which no call succeeded."""
    fail_fast: StrictBool = False
    retries: Count = 5
    retry_seconds: Duration = 0.5
    """The first wait before a retry. Each later one is twice as long."""
    max_depth: Count = 1
    max_parallel: Count = 8
    keep_days: Duration = 30
    """How long a saved thread is kept after its last message."""


DEFAULT_PROFILE = "default"


@dataclass(frozen=True)
class ProfileSettings:
    """The most that an agent may do. A child never has more than its parent."""

    description: Text = ""
    prompt: Text = ""
    model: Text | None = None
    read_only: StrictBool = True
    prompts: StrictBool = False
    """Whether it may ask the approver. If not, every ask is a no."""
    tools: tuple[Text, ...] = ("*",)
    """Globs on the names of the built-in and custom tools that it may call."""
    mcp_servers: tuple[Text, ...] = ()
    """Globs on the names of the servers whose tools it may call."""
    code: StrictBool = False
    """Whether it has the language servers."""
    search: StrictBool = True
    """Whether it has `tool_search`."""
    deferred_tools: StrictBool = True


@dataclass(frozen=True)
class Settings:
    mode: Mode = Mode.DEFAULT
    preset: Literal["standard", "strict"] = "standard"
    allow_changes: StrictBool | None = None
    """If set, file changes in the workspace are allowed or denied without a prompt."""
    allow_execution: StrictBool | None = None
    """If set, commands are allowed or denied without a prompt."""
    restricted: StrictBool = False
    """For a workspace that is not trusted: whatever executes is removed."""
    rules: tuple[RuleText, ...] = ()
    hooks: tuple[HookSettings, ...] = ()
    features: Features = Features()
    limits: Limits = Limits()
    audit: AuditSettings = AuditSettings()
    tracing: TracingSettings = TracingSettings()
    sandbox: SandboxSettings = field(default_factory=SandboxSettings)
    shell: ShellSettings = ShellSettings()
    history: HistorySettings = HistorySettings()
    network: NetworkSettings = NetworkSettings()
    secrets: Table[SecretSettings] = empty_table()
    web: WebSettings = WebSettings()
    web_search: WebSearchSettings = WebSearchSettings()
    sourcegraph: SourcegraphSettings = SourcegraphSettings()
    diagnostics: DiagnosticsSettings = DiagnosticsSettings()
    lsp: Table[LspServerSettings] = empty_table()
    mcp: Table[McpServerSettings] = empty_table()
    agent: AgentSettings = AgentSettings()
    profiles: Table[ProfileSettings] = empty_table()
    recipes: Table[RecipeSettings] = empty_table()
