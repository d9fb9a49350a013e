"""Every setting, with its default. The names are the keys of the config file.

Times are seconds and sizes are bytes. Pydantic checks a file against these annotations.
"""

from dataclasses import dataclass, field
from typing import Literal

from pydantic import StrictBool

from handrail.core.decision import Mode
from handrail.core.settings.agent import AgentSettings, ProfileSettings
from handrail.core.settings.history import HistorySettings
from handrail.core.settings.limits import Limits
from handrail.core.settings.lsp import DiagnosticsSettings, LspServerSettings
from handrail.core.settings.mcp import McpServerSettings
from handrail.core.settings.pipeline import AuditSettings, Features, HookSettings, RuleText
from handrail.core.settings.sandbox import SandboxSettings
from handrail.core.settings.shell import ShellSettings
from handrail.core.settings.values import Table, empty_table
from handrail.core.settings.web import NetworkSettings, SourcegraphSettings, WebSearchSettings, WebSettings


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
    sandbox: SandboxSettings = field(default_factory=SandboxSettings)
    shell: ShellSettings = ShellSettings()
    history: HistorySettings = HistorySettings()
    network: NetworkSettings = NetworkSettings()
    web: WebSettings = WebSettings()
    web_search: WebSearchSettings = WebSearchSettings()
    sourcegraph: SourcegraphSettings = SourcegraphSettings()
    diagnostics: DiagnosticsSettings = DiagnosticsSettings()
    lsp: Table[LspServerSettings] = empty_table()
    mcp: Table[McpServerSettings] = empty_table()
    agent: AgentSettings = AgentSettings()
    profiles: Table[ProfileSettings] = empty_table()
